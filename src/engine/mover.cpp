#include "engine/mover.h"

#include <algorithm>
#include <utility>

#include "machine/names.h"

namespace rdt {
namespace {

Result<> fail_if_forbidden(const Error& error) {
    if (!error.is(ErrorKind::kDenied) && !error.is(ErrorKind::kReadOnly)) return {};
    return fail(error.code, "{}; resctrl must be writable, by the host's root", error.message);
}

}  // namespace

Mover::Mover(Machine& machine, const MonitorTable& monitors, Schedule& schedule,
             const CpuTable& cpus, Groups& groups, const Cells& cells, GroupTracker& tracker,
             CounterReads& reads, LossTracker& losses, const LedgerReader& ledger_reader,
             Allocator& allocator)
    : machine_(machine),
      monitors_(monitors),
      schedule_(schedule),
      cpus_(cpus),
      groups_(groups),
      cells_(cells),
      tracker_(tracker),
      reads_(reads),
      losses_(losses),
      ledger_reader_(ledger_reader),
      allocator_(allocator) {}

Result<Group*> Mover::create_slot(HomeId home_id) {
    Resctrl& resctrl = *machine_.resctrl;
    const Group* home = groups_.with_inode(home_id);
    if (home == nullptr) return fail(ErrorKind::kNotFound, "the control group has been removed");
    const GroupEntry entry =
        TRY(resctrl.create(*groups_.at(home->control), tracker_.next_slot_name(*home)));
    // mkdir succeeds even if it finds no counters to assign.
    Result<Group*> slot = fail(EDQUOT, "every bandwidth counter is assigned to another group");
    if (!tracker_.features().assignable || resctrl.assign_counters(entry))
        slot = tracker_.add_slot(entry);
    if (!slot) {
        std::ignore = resctrl.remove(entry);
        return slot;
    }
    // A group that came and went unseen may have had the same RMID.
    if (const Rmid rmid = (*slot)->id.rmid; ledger_reader_.has_unread_time(rmid))
        groups_.removed.try_emplace(rmid, Reason::kGroupRemoved);
    return slot;
}

Result<> Mover::create_slots(Plan& plan, ResctrlLock& lock) {
    ensure(lock.exclusive(), "slots are made under the lock");
    // A domain that returns from being offline has lost its assignments of counters.
    for (Group* group : groups_.all())
        if (std::exchange(group->lacks_counters, false))
            std::ignore = machine_.resctrl->assign_counters(*group);

    for (const HomeId home : plan.resize.create) {
        if (!lock.share_time()) break;
        const Result<Group*> slot = create_slot(home);
        if (slot) reads_.start_counting(**slot, lock);
        if (slot || slot.failed_with(ErrorKind::kNotFound)) continue;
        TRY(fail_if_forbidden(slot.error()));
        plan.shortage = slot.error().message;
        if (slot.failed_with(ErrorKind::kExhausted)) plan.shortage = kEveryRmidTaken;
        if (slot.failed_with(ErrorKind::kBusy))
            plan.shortage =
                "the free RMIDs are in limbo (EBUSY) until their cache lines are evicted";
        break;
    }
    return {};
}

// Returns the group of each CPU. It does not read the slots that no move touches.
Result<std::map<int, Rmid>> Mover::read_masks(const std::set<Rmid>& changing) {
    Resctrl& resctrl = *machine_.resctrl;
    for (const GroupEntry& entry : TRY(resctrl.groups()))
        if (groups_.with_inode(entry.inode) == nullptr)
            return fail(ESTALE, "a new group may have CPUs");
    std::map<int, Rmid> group_of;
    for (auto group = groups_.all().rbegin(); group != groups_.all().rend(); ++group) {
        const Rmid rmid = (*group)->id.rmid;
        if (is(*group, GroupKind::kSlot) && !changing.contains(rmid)) continue;
        for (const int cpu : TRY(resctrl.cpus(**group))) group_of[cpu] = rmid;
    }
    return group_of;
}

// A write replaces a group's whole mask, and takes its CPUs from whoever has them. So the masks are
// read afresh, and a CPU that someone else has taken since the scan is left alone.
Result<> Mover::move_cpus(std::span<const Move> moves) {
    std::set<Rmid> changing;
    for (const Move& move : moves)
        if (move.cpu) changing.insert({move.from, move.to});
    if (changing.empty()) return {};
    std::map<int, Rmid> group_of = TRY(read_masks(changing));

    // Adding a CPU to a monitoring group takes it from that group's sibling in the same step. So
    // only a CPU that goes back to its control group needs a write to the group that it leaves.
    std::set<Rmid> gaining;
    std::set<Rmid> losing;
    for (const Move& move : moves) {
        const Group* to = groups_.at(move.to);
        const auto now = group_of.find(static_cast<int>(move.id));
        if (!move.cpu || to == nullptr || now == group_of.end() || now->second != move.from)
            continue;
        now->second = move.to;
        if (to->is_control())
            losing.insert(move.from);
        else
            gaining.insert(move.to);
    }
    for (const std::set<Rmid>& changed : {gaining, losing})
        for (const Rmid rmid : changed) {
            std::vector<int> cpus;
            for (const auto& [cpu, owner] : group_of)
                if (owner == rmid) cpus.push_back(cpu);
            TRY(machine_.resctrl->set_cpus(*groups_.at(rmid), cpus));
        }
    for (const Move& move : moves)
        if (const auto now = group_of.find(static_cast<int>(move.id));
            move.cpu && now != group_of.end())
            tracker_.set_group_of_cpu(now->first, now->second, /*online=*/true);
    return {};
}

void Mover::refresh_default_rmids() {
    if (!tracker_.mounted()) return;
    Ledger& ledger = *machine_.ledger;
    for (int cpu = 0; cpu < cpus_.size(); cpu++)
        if (cpus_[cpu].online && ledger.cpus()[cpu].default_rmid != tracker_.of_cpu(cpu).group)
            ledger.refresh(cpu);
}

std::vector<int> Mover::cpus_with_slots() const {
    std::vector<int> found;
    for (int cpu = 0; cpu < cpus_.size(); cpu++)
        if (cpus_[cpu].online && tracker_.of_cpu(cpu).slot_inode != 0) found.push_back(cpu);
    return found;
}

// A thread that enters or leaves the slot of the CPU that it runs on keeps the same RMID loaded. So
// no write to the register tells BPF whose RMID that is now.
void Mover::refresh_if_on_cpu_of_slot(const Move& move, std::span<const int> cpus_in_slots) {
    Ledger& ledger = *machine_.ledger;
    for (const int cpu : cpus_in_slots)
        if (const Rmid slot = tracker_.of_cpu(cpu).group;
            (move.from == slot || move.to == slot) && ledger.cpus()[cpu].running.tid == move.id)
            ledger.refresh(cpu);
}

Result<> Mover::move(std::span<const Move> moves, ResctrlLock& lock) {
    if (moves.empty()) return {};
    // The RMID loads that these moves cause would hide one that BPF has missed, so look first.
    losses_.check_skipped_programs();
    Result<> done = lock.exclusive() ? move_cpus(moves) : fail(ErrorKind::kBusy, "locked out");
    if (!done) TRY(fail_if_forbidden(done.error()));
    bool complete = done.has_value();
    refresh_default_rmids();
    const std::vector<int> cpus_in_slots = cpus_with_slots();
    for (const Move& move : moves) {
        const Group* from = groups_.at(move.from);
        const Group* to = groups_.at(move.to);
        if (move.cpu || from == nullptr || to == nullptr) continue;
        if (!lock.share_time() || !lock.exclusive()) {
            complete = false;
            break;
        }
        done = machine_.resctrl->move_thread(move.id, *from, *to);
        if (done) refresh_if_on_cpu_of_slot(move, cpus_in_slots);
        if (done || done.failed_with(ErrorKind::kNoSuchTask)) continue;
        TRY(fail_if_forbidden(done.error()));
        complete = false;
    }
    losses_.excuse_rmid_loads();
    if (!complete) schedule_.plan_soon(PlanFor::kRetry);
    return {};
}

// A slot's bytes since its last reading are lost when it is removed. So one plan empties it, and
// the next removes it, once a scan has shown that no one was left in it.
bool Mover::still_in_use(const Plan& plan, Rmid rmid) const {
    return std::ranges::count(plan.members, rmid, &Member::group) > 0 ||
           std::ranges::any_of(groups_.at(rmid)->domains, &Counters::skipped) ||
           ledger_reader_.has_undigested_time(rmid);
}

Result<> Mover::remove_slots(const Plan& plan, ResctrlLock& lock) {
    for (const Rmid rmid : plan.resize.remove) {
        const Group* slot = groups_.at(rmid);
        if (!is(slot, GroupKind::kSlot)) continue;
        Result<> removed = fail(ErrorKind::kBusy, "in use");
        if (!still_in_use(plan, rmid) && lock.share_time() && lock.exclusive())
            removed = machine_.resctrl->remove(*slot);
        if (!removed) {
            TRY(fail_if_forbidden(removed.error()));
            schedule_.plan_soon(PlanFor::kRetry);
            continue;
        }
        groups_.remove(rmid, Reason::kUntagged);
        groups_.removed.erase(rmid);  // It was read after its last member left, so nothing is lost.
        allocator_.note_slot_removed();
    }
    return {};
}

void Mover::publish_slots() {
    Ledger& ledger = *machine_.ledger;
    std::map<Rmid, std::string> owners;
    for (const Group* group : groups_.all())
        if (group->kind == GroupKind::kSlot)
            owners[group->id.rmid] = group->shared
                                         ? "(waiting)"
                                         : monitors_.owner(cells_.monitors_of(group->cell)).text();
    for (const auto& [rmid, owner] : published_)
        if (!owners.contains(rmid)) ledger.publish_slot(rmid, std::nullopt);
    for (const auto& [rmid, owner] : owners) {
        const auto old = published_.find(rmid);
        if (old != published_.end() && old->second == owner) continue;
        ledger_slot slot{};
        copy_name(owner, slot.owner);
        ledger.publish_slot(rmid, slot);
    }
    published_ = std::move(owners);
}

}  // namespace rdt
