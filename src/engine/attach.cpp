// Taking hold of resctrl, and leaving it as it was found.
#include <algorithm>

#include "engine/steps.h"
#include "machine/slot_name.h"

namespace rdt {
namespace {

using Entries = std::vector<GroupEntry>;

// Nothing if it has gone or moved to another class; the slot's parent is then the right place.
const GroupEntry* origin_of(const GroupEntry& slot, const Entries& groups) {
    const uint64_t inode = SlotName::parse(slot.path).value_or(SlotName()).origin;
    const auto origin = std::ranges::find(groups, inode, &GroupEntry::inode);
    return origin != groups.end() && origin->parent == slot.parent ? &*origin : nullptr;
}

// Moves a slot's members to where they came from.
Result<> vacate(Resctrl& resctrl, const GroupEntry& slot, const Entries& groups, Lock& lock) {
    const GroupEntry* origin = origin_of(slot, groups);
    if (std::vector<int> cpus = TRY(resctrl.cpus(slot)); !cpus.empty() && origin == nullptr) {
        TRY(resctrl.set_cpus(slot, {}));
    } else if (!cpus.empty()) {
        for (const int cpu : TRY(resctrl.cpus(*origin))) cpus.push_back(cpu);
        std::ranges::sort(cpus);
        TRY(resctrl.set_cpus(*origin, cpus));
    }
    const auto parent = std::ranges::find(groups, slot.parent, &GroupEntry::inode);
    // A thread that has yet to move may fork meanwhile, but not for ever.
    for (int pass = 0; pass < 100 && parent != groups.end(); pass++) {
        // The kernel walks every thread of the machine for this list.
        const std::vector<int> tids = TRY(lock.without([&] { return resctrl.tasks(slot); }));
        if (tids.empty()) break;
        for (const int tid : tids) {
            lock.share_time();
            std::ignore = resctrl.move_thread(tid, slot, origin != nullptr ? *origin : *parent);
        }
    }
    return {};
}

// Removing a group sends its members to its parent in one step, which no other write can upset.
Result<> dissolve(Resctrl& resctrl, const GroupEntry& slot, const Entries& groups, Lock& lock) {
    constexpr int kAttempts = 3;
    for (int attempt = 0; attempt < kAttempts && origin_of(slot, groups) != nullptr; attempt++)
        if (vacate(resctrl, slot, groups, lock)) break;
    Result<> removed = resctrl.remove(slot);
    return !removed && removed.error().code == ENOENT ? Result<>() : removed;
}

Result<> sweep_dead_engines(Resctrl& resctrl, Lock& lock) {
    const Entries groups = TRY(lock.without([&] { return resctrl.groups(); }));
    Entries dead;
    for (const GroupEntry& group : groups)
        if (const auto slot = group.is_control() ? std::nullopt : SlotName::parse(group.path))
            if (!resctrl.leased_by_others(lease_of(slot->engine).value_or(0)))
                dead.push_back(group);
    // Newest first: one dead engine may have stolen from another.
    std::ranges::sort(dead, std::greater(), &GroupEntry::inode);
    for (const GroupEntry& slot : dead) {
        lock.share_time();
        TRY(dissolve(resctrl, slot, groups, lock));
    }
    return {};
}

// From what is known, if need be, so that it works even if no file can be opened.
void for_each_slot(State& state, Machine& machine, decltype(&dissolve) action) {
    Lock lock(machine);
    // The lock is advisory, and leaving groups behind would be worse than ignoring it.
    std::ignore = lock.await_exclusive(nullptr);
    Entries known;
    for (const Group* group : state.groups.all())
        known.emplace_back(static_cast<const GroupEntry&>(*group));
    const Entries groups = lock.without([&] { return machine.resctrl->groups(); }).value_or(known);
    for (const GroupEntry& group : groups) {
        const auto name = group.is_control() ? std::nullopt : SlotName::parse(group.path);
        if (!is(state.groups.with_inode(group.inode), GroupKind::kSlot) &&
            (!name || name->engine != state.name))
            continue;
        lock.share_time();
        std::ignore = action(*machine.resctrl, group, groups, lock);
    }
}

void give_up_slots(State& state, Machine& machine) {
    Resctrl& resctrl = *machine.resctrl;
    Clock& clock = *machine.clock;
    if (state.groups.slots() > 0 && resctrl.leased_by_others(kReadingLease)) {
        for_each_slot(state, machine, vacate);
        resctrl.hold_lease(kReadingLease, false);
        resctrl.hold_lease(kLeavingLease, true);
        for (const uint64_t end_ns = clock.now_ns() + (2 * kSecond);
             resctrl.leased_by_others(kReadingLease) && clock.now_ns() < end_ns;)
            clock.sleep(2 * kMillisecond);
    }
    for_each_slot(state, machine, dissolve);
}

}  // namespace

Result<> attach(State& state, Machine& machine, Lock& lock) {
    Resctrl& resctrl = *machine.resctrl;
    if (!resctrl.hold_lease(lease_of(state.name).value_or(0), true) ||
        !resctrl.hold_lease(kReadingLease, true))
        return fail(ENOLCK, "cannot lock {}/tasks, which marks this engine's groups as live",
                    resctrl.mount());
    TRY(sweep_dead_engines(resctrl, lock));
    lock.take(LockMode::kNone);  // what follows only looks, and is slow with many groups
    state.features = resctrl.features();
    std::map<int, uint64_t> inodes = TRY(resctrl.domains());
    for (Domain& domain : state.domains) domain.inode = inodes[domain.l3];
    state.mount = resctrl.mount();
    // A group that is found later is taken to be new, and to count from zero. So if one is removed
    // during the scan, which ends it with ENOENT, the scan is repeated.
    constexpr int kScans = 20;
    Result<> scanned = scan_groups(state, resctrl);
    for (int scans = 1; !scanned && scanned.error().code == ENOENT && scans < kScans; scans++)
        scanned = scan_groups(state, resctrl);
    TRY(scanned);
    for (Group* group : state.groups.all()) start_counting(state, machine, lock, *group);
    return {};
}

void detach(State& state, Machine& machine) {
    if (!state.mount) return;
    if (state.supply.slots_made > 0) give_up_slots(state, machine);
    for (const Group* group : std::vector(state.groups.all()))
        state.groups.remove(group->id.rmid, Reason::kUnmounted);
    for (Cpu& cpu : state.cpus) cpu.group = 0;
    machine.resctrl->detach();
    state.mount.reset();
    state.supply.locked_out_ns = 0;
    state.cell_of_labels.clear();
    plan_soon(state, Why::kMisplaced);
}

}  // namespace rdt
