// Takes snapshots of the ledger, and keeps their CPU time until a round matches it with bytes.
//
// No time is dropped or counted twice: each charge is digested once, and leaves as a slice once.
// Digesting also notices a task that ran under the wrong RMID, and asks for a plan.
#pragma once

#include <vector>

#include "engine/cgroup_tracker.h"
#include "engine/conflict_log.h"
#include "engine/core_events.h"
#include "engine/loss_tracker.h"
#include "engine/unread_time.h"
#include "engine/wait_log.h"
#include "model/round.h"

namespace rdt {

class LedgerReader {
public:
    // What BPF has signalled since it was last asked.
    struct Signals {
        bool hotplug = false;
        bool group_exit = false;  // The first process of some resctrl group has exited.
    };

    LedgerReader(EngineTime& time, Ledger& ledger, MonitorTable& monitors, Schedule& schedule,
                 const CpuTable& cpus, Labels& labels, Groups& groups, Cells& cells,
                 GroupTracker& tracker, CgroupTracker& cgroups, LossTracker& losses,
                 ConflictLog& conflicts, WaitLog& waits, const CoreEvents& core_events);

    Signals take_signals();
    [[nodiscard]] uint32_t exits() const { return signals_.exits; }
    // Whether a CPU has come or gone since the signals were taken.
    [[nodiscard]] bool hotplug_pending() const;
    // Notes which RMID each CPU gives to the tasks that have none.
    void follow_default_rmids();

    void snapshot();
    // Works through the charges of the snapshots so far, and adds their time to the unread time.
    // A charge that only repeats an earlier one is summed, and left for catch_up().
    void digest();
    // Brings the activity of cells and monitors up to the last digest(). A plan needs that.
    void catch_up();
    // Takes the unread time: all of it, or only that of the slots that are changing hands. The
    // slices' core counts and times by CPU are appended to `details`.
    std::vector<Slice> take_slices(const ReadPlan& plan, SliceDetails& details);
    // The time of the last snapshot, which was taken just after the counters were read.
    std::vector<Slice> slices_during_reads();

    // Time is "undigested" from its snapshot until digest(), and then "unread" until a round takes
    // it.
    [[nodiscard]] bool has_undigested_time(Rmid rmid) const;
    [[nodiscard]] bool has_unread_time(Rmid rmid) const;

    void verify() const;

private:
    [[nodiscard]] std::vector<int> stand_ins() const;
    void follow_epoch();
    void add(const Charge& charge, uint32_t index);
    void digest(const Charge& charge);
    [[nodiscard]] bool has_right_rmid(const ledger_key& key, CellId id, const Cell* cell) const;
    void note_activity(Cell& cell, const Charge& charge);
    void defend_pinned_cpu(const Charge& charge, CellId id);
    std::optional<Slice> slice_of(int cpu, const ledger_key& key, uint64_t ns,
                                  std::span<const core_sum> sums);

    EngineTime& time_;
    Ledger& ledger_;
    MonitorTable& monitors_;
    Schedule& schedule_;
    const CpuTable& cpus_;
    Labels& labels_;
    Groups& groups_;
    Cells& cells_;
    GroupTracker& tracker_;
    CgroupTracker& cgroups_;
    LossTracker& losses_;
    ConflictLog& conflicts_;
    WaitLog& waits_;
    const CoreEvents& core_events_;

    ledger_signals signals_{};
    std::optional<uint32_t> misses_;  // The number of that event in this round.
    std::vector<Charge> charges_;     // These have yet to be digested.
    UnreadTime unread_{cpus_.size()};

    // Within an epoch, a second charge under the same key cannot ask for anything new. An epoch
    // ends with a plan, or with a change of labels or groups.
    uint64_t epoch_ = 1;
    uint64_t epoch_planned_ns_ = 0;
    Cells::Versions epoch_versions_;
};

}  // namespace rdt
