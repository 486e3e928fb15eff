// The engine's parts, and the order in which it calls them.
//
// engine.cpp opens, samples and closes runs. tick.cpp is what the engine does each time it wakes.
#pragma once

#include "engine/mover.h"
#include "engine/name_tracker.h"
#include "engine/resctrl_hold.h"
#include "engine/sampler.h"

namespace rdt {

class LocalEngine final : public Engine {
public:
    LocalEngine(Machine machine, EngineOptions options)
        : machine_(std::move(machine)), options_(std::move(options)) {}
    ~LocalEngine() override { hold_.detach(); }

    Result<> start();

    Result<RunId> open(const Request& request, Trust trust) override;
    void abridge(RunId id, uint64_t longest_interval_ns) override;
    [[nodiscard]] int fd() const override { return machine_.clock->fd(); }
    Result<> work() override;
    Result<> sample(RunId id) override;
    Records take(RunId id) override;
    [[nodiscard]] bool exhausted(RunId id) const override;
    Result<Records> close(RunId id) override;

private:
    class Call;

    Result<> add_monitors(RunId id);
    Result<> place_members();
    Result<> begin_run(RunId id);
    void drop_run(RunId id);
    void tell_ledger_what_to_record();
    Result<> read_now(Agenda agenda);

    Result<> tick(Agenda asked);
    Result<> follow_topology();
    Observation observe();
    Result<Plan> make_plan(ResctrlLock& lock);
    Result<> plan_and_read(const Agenda& agenda);
    void report(const Agenda& agenda);
    void verify() const;

    Machine machine_;
    EngineOptions options_;
    std::string name_ = machine_.host->new_engine_name();
    Result<> last_scan_;          // How the last scan of tasks went.
    bool had_newcomers_ = false;  // As in the last Plan.

    // Each part is given only the parts that it uses, all of which come before it.
    EngineTime time_;
    CostMeter cost_{*machine_.clock};
    MonitorTable monitors_{time_};
    Schedule schedule_{time_, monitors_};
    CpuTable cpus_{*machine_.host, *machine_.ledger, monitors_};
    CoreEvents core_events_{time_, *machine_.ledger, monitors_, cpus_};
    Labels labels_{time_, monitors_, *machine_.ledger};
    Groups groups_;
    Cells cells_{time_, labels_, groups_, cpus_.size()};

    // resctrl.
    GroupTracker tracker_{name_,     time_, *machine_.resctrl, monitors_,
                          schedule_, cpus_, groups_,           cells_};
    CounterReads reads_{machine_, cost_, schedule_, cpus_, tracker_};
    ResctrlHold hold_{name_, time_, machine_, monitors_, schedule_, groups_, tracker_, reads_};
    ClassLimits limits_{time_, *machine_.resctrl, monitors_, cpus_, groups_, tracker_};

    // Monitors.
    MonitorFactory factory_{time_,   machine_, monitors_, schedule_, cpus_,
                            labels_, groups_,  cells_,    tracker_};
    PatternMatcher patterns_{time_, *machine_.host, monitors_, labels_, factory_};
    CgroupTracker cgroups_{time_, machine_, cost_, monitors_, schedule_, labels_, patterns_};

    // The ledger.
    LossTracker losses_{*machine_.ledger, cost_, monitors_, schedule_, cpus_, labels_};
    ConflictLog conflicts_{time_, monitors_, groups_, cells_, tracker_};
    WaitLog waits_{time_, machine_, cost_, monitors_, labels_};
    LedgerReader ledger_reader_{time_,   *machine_.ledger, monitors_, schedule_,   cpus_,
                                labels_, groups_,          cells_,    tracker_,    cgroups_,
                                losses_, conflicts_,       waits_,    core_events_};

    // Giving out RMIDs.
    Classifier classifier_{time_,   *machine_.ledger, monitors_, schedule_, cpus_,
                           labels_, groups_,          cells_,    tracker_};
    RmidReserve reserve_{time_,   !options_.max_rmids, *machine_.resctrl, schedule_, groups_,
                         tracker_};
    Allocator allocator_{time_,  options_.max_rmids, monitors_, schedule_, cpus_, labels_, groups_,
                         cells_, tracker_,           reserve_};
    Mover mover_{machine_, monitors_, schedule_, cpus_,          groups_,   cells_,
                 tracker_, reads_,    losses_,   ledger_reader_, allocator_};

    // Figures.
    Accountant accountant_{time_,   monitors_, cpus_,    labels_,
                           groups_, cells_,    tracker_, core_events_};
    Sampler sampler_{time_,       *machine_.resctrl, monitors_, schedule_, cpus_,          groups_,
                     cells_,      tracker_,          reads_,    losses_,   ledger_reader_, limits_,
                     accountant_, core_events_};
    Reporter reporter_{time_,    cost_,  monitors_, schedule_,  cpus_,   groups_, cells_,
                       tracker_, reads_, patterns_, allocator_, limits_, waits_};
    NameTracker names_{time_, *machine_.host, monitors_, labels_, factory_, patterns_, reporter_};
};

}  // namespace rdt
