// Carries a plan out in resctrl: makes and removes slots, and moves threads and CPUs.
//
// Every change is made under resctrl's lock, and only to a member that is still where the plan
// found it. A change that fails shows in the next scan of tasks, and is tried again. Only a lack of
// permission is an error.
#pragma once

#include "engine/allocator.h"
#include "engine/counter_reads.h"
#include "engine/ledger_reader.h"
#include "machine/resctrl_lock.h"

namespace rdt {

class Mover {
public:
    Mover(Machine& machine, const MonitorTable& monitors, Schedule& schedule, const CpuTable& cpus,
          Groups& groups, const Cells& cells, GroupTracker& tracker, CounterReads& reads,
          LossTracker& losses, const LedgerReader& ledger_reader, Allocator& allocator);

    // If resctrl refuses a slot, this notes why in the plan's `shortage`.
    Result<> create_slots(Plan& plan, ResctrlLock& lock);
    Result<> move(std::span<const Move> moves, ResctrlLock& lock);
    Result<> remove_slots(const Plan& plan, ResctrlLock& lock);
    // Shows each slot's owner to `status` and bpftool.
    void publish_slots();
    // BPF learns of a CPU's new default RMID only when that is loaded, so this interrupts each CPU
    // that it has wrong.
    void refresh_default_rmids();

private:
    Result<Group*> create_slot(HomeId home);
    Result<std::map<int, Rmid>> read_masks(const std::set<Rmid>& changing);
    Result<> move_cpus(std::span<const Move> moves);
    [[nodiscard]] std::vector<int> cpus_with_slots() const;
    void refresh_if_on_cpu_of_slot(const Move& move, std::span<const int> cpus_in_slots);
    [[nodiscard]] bool still_in_use(const Plan& plan, Rmid rmid) const;

    Machine& machine_;
    const MonitorTable& monitors_;
    Schedule& schedule_;
    const CpuTable& cpus_;
    Groups& groups_;
    const Cells& cells_;
    GroupTracker& tracker_;
    CounterReads& reads_;
    LossTracker& losses_;
    const LedgerReader& ledger_reader_;
    Allocator& allocator_;
    std::map<Rmid, std::string> published_;
};

}  // namespace rdt
