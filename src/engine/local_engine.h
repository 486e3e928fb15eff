// The engine: it decides when to do what. The parts it holds do the work.
#pragma once

#include "engine/alarm.h"
#include "engine/engine.h"
#include "engine/placement.h"
#include "engine/reporter.h"
#include "engine/targets.h"
#include "machine/linux/lease.h"

namespace rdt {

class LocalEngine final : public Engine {
public:
    LocalEngine(EngineOptions options, std::unique_ptr<BpfLedger> ledger, Alarm alarm,
                Domains domains);
    ~LocalEngine() override;
    Result<> start(std::optional<ResctrlFs> resctrl);

    Result<RunId> open(const Request& request, Trust trust) override;
    [[nodiscard]] int fd() const override { return alarm_.fd(); }
    Result<> work() override;
    Result<> sample(RunId id) override;
    Records take(RunId id) override;
    [[nodiscard]] bool exhausted(RunId id) const override;
    Result<Records> close(RunId id) override;

private:
    struct Step {
        bool read = false;
        bool levels = false;
        bool thorough = false;
        std::optional<ResctrlLock> lock;  // exclusive, if the caller has waited for it
    };

    Result<> step(Step step);
    Result<> regroup_and_read(Step step, uint64_t now);
    Result<> follow_machine();
    Result<> follow_mount();
    Result<> follow_hotplug();
    Result<> scan(bool fresh);
    Result<> attach(ResctrlFs resctrl, const ResctrlLock& lock);
    void detach();
    void give_up_slots(SlotLease& lease);
    Result<ResctrlLock> await_lock(const ResctrlFs& resctrl, const Patience& patience);
    Result<> begin(Run& run);
    void note_lock(bool held, uint64_t now);
    void start_monitors();
    void end_monitors();
    void advance_schedule(Run& run, uint64_t now);
    void drop(RunId id);
    void set_alarm();
    [[nodiscard]] Cost cost() const;

    EngineOptions options_;
    std::string name_ = new_engine_name();
    std::unique_ptr<BpfLedger> ledger_;
    Alarm alarm_;
    std::optional<PinDirectory> pins_;
    std::optional<SlotLease> lease_;
    Domains domains_;
    Roster roster_;
    Groups groups_{*ledger_, domains_};
    Labels labels_{*ledger_, roster_};
    Cells cells_{labels_, groups_, ledger_->cpus().size()};
    Pool pool_{groups_, name_, ledger_->cpus().size()};
    Survey survey_{*ledger_, roster_, labels_, cells_, groups_, domains_, pool_};
    Placement placement_{*ledger_, roster_, cells_, groups_, pool_, survey_, options_.max_rmids};
    Journal journal_{*ledger_, roster_, cells_, groups_, domains_};
    Targets targets_{*ledger_, roster_, labels_, cells_, groups_, domains_};
    Rounds rounds_{roster_, cells_, groups_, domains_, journal_, pool_};
    Reporter reporter_{roster_, cells_, groups_, domains_, rounds_, name_};

    ledger_signals signals_{};
    Monitors ending_;  // their cgroups have gone
    RunId last_run_ = 0;
    bool regroup_ = false;  // a survey is called for
    bool exits_ = false;    // one may find that targets have ended
    bool cgroups_changed_ = false;
    bool remount_ = false;  // resctrl is back, but locked
    uint64_t regroup_after_ns_ = 0;
    uint64_t exits_after_ns_ = 0;
    uint64_t hotplug_due_ns_ = UINT64_MAX;
    uint64_t locked_out_ns_ = 0;
    bool lock_reported_ = false;
    uint64_t stepped_ns_ = 0;
    uint64_t levels_ns_ = 0;
    uint64_t thorough_ns_ = 0;
    uint64_t cpu_ns_ = 0;
    uint64_t cpu_clock_ns_ = 0;  // the calling thread's, when the call in progress began
};

}  // namespace rdt
