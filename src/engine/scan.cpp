// Keeping the table of groups in step with resctrl.
#include <algorithm>
#include <bit>

#include "engine/steps.h"
#include "machine/slot_name.h"

namespace rdt {
namespace {

bool unchanged(const State& state, const GroupEntry& entry) {
    const GroupEntry* known = state.groups.with_inode(entry.inode);
    return known != nullptr && *known == entry;
}

// A slot is known by its name, so that none is ever left behind as another's.
Result<Group*> add_group(State& state, Resctrl& resctrl, const GroupEntry& entry) {
    const GroupId id = TRY(resctrl.identify(entry));
    if (state.groups.at(id.rmid) != nullptr ||
        (!entry.is_control() && state.groups.with_inode(entry.parent) == nullptr))
        return fail(ENOENT, "the resctrl group {} has just been replaced", entry.path);
    const auto name = entry.is_control() ? std::nullopt : SlotName::parse(entry.path);
    GroupKind kind = entry.is_control() ? GroupKind::kControl : GroupKind::kForeign;
    if (name && name->engine == state.name) kind = GroupKind::kSlot;
    Group& group = state.groups.add(entry, id, kind, state.domains.size());
    if (kind == GroupKind::kSlot) group.home = name->origin != 0 ? name->origin : entry.parent;
    if (kind == GroupKind::kControl) {
        state.class_names[id.closid] = group.name();
        state.allowed_ns = 0;  // so that the next round reads its limits
    }
    state.cell_of_labels.clear();
    return &group;
}

// It brings counts along that were never read: into its own first reading, and its parent's sum.
void distrust(State& state, Group& group, Reason reason) {
    Groups::interrupt(group, reason);
    Groups::interrupt(*state.groups.at(group.control), reason);
}

Result<> add_new(State& state, Resctrl& resctrl, std::span<const GroupEntry> entries,
                 const std::set<uint64_t>& reparented) {
    if (entries.size() > kTrackedRmids) state.supply.crowded_ns = state.now_ns;
    for (const GroupEntry& entry : entries) {
        if (Group* known = state.groups.with_inode(entry.inode)) {
            known->path = entry.path;
            continue;
        }
        plan_soon(state, Why::kMisplaced);
        Group& group = *TRY(add_group(state, resctrl, entry));
        count_from_zero(group, state.features.counters_on_demand);
        // It may have been made before a domain went offline, and lost its count there.
        for (DomainId id = 0; id < state.domains.size(); id++)
            for (Track& track : group.domains[id].tracks)
                if (state.domains[id].renewed_round >= state.round)
                    track.pending = Reason::kDomainOffline;
        if (reparented.contains(entry.inode)) distrust(state, group, Reason::kCounterJumped);
        if (state.unlisted.first >= state.round) distrust(state, group, state.unlisted.second);
    }
    return {};
}

}  // namespace

Result<> scan_groups(State& state, Resctrl& resctrl) {
    const std::vector<GroupEntry> entries = TRY(resctrl.groups());
    if (entries.size() == state.groups.all().size() && entries.size() <= kTrackedRmids &&
        std::ranges::all_of(entries, [&](const GroupEntry& it) { return unchanged(state, it); }))
        return {};
    if (state.groups.all().size() > kTrackedRmids) state.supply.crowded_ns = state.now_ns;

    std::map<uint64_t, uint64_t> parents;
    for (const GroupEntry& entry : entries) parents[entry.inode] = entry.parent;
    std::set<uint64_t> reparented;
    for (const Group* group : std::vector(state.groups.all())) {
        if (parents[group->inode] == group->parent) continue;
        if (parents[group->inode] != 0) reparented.insert(group->inode);
        if (group->kind == GroupKind::kSlot)
            tell(
                state, state.membership.monitors_of(group->cell),
                {.kind = EventKind::kGroupRemoved,
                 .detail = fmt::format("its group {} was removed; making another", group->name())});
        state.groups.remove(group->id.rmid, Reason::kGroupRemoved);
        state.cell_of_labels.clear();
        plan_soon(state, Why::kMisplaced);
    }
    return add_new(state, resctrl, entries, reparented);
}

Reason admit_new_groups(State& state, Resctrl& resctrl) {
    const auto entries = resctrl.groups();
    const auto known = [&](const GroupEntry& entry) { return unchanged(state, entry); };
    if (entries && std::cmp_less(std::ranges::count_if(*entries, known), state.groups.all().size()))
        return Reason::kGroupRemoved;
    const Result<> added =
        entries ? add_new(state, resctrl, *entries, {}) : Failure(entries.error());
    if (added) return Reason::kNone;
    return added.error().code == ENOENT ? Reason::kGroupRemoved : Reason::kCounterError;
}

Result<Group*> add_slot(State& state, Resctrl& resctrl, const GroupEntry& entry) {
    Group* slot = TRY(add_group(state, resctrl, entry));
    slot->made_ns = state.now_ns;
    // A group that came and went unseen may have had its RMID.
    for (const auto& [place, time] : state.unread)
        if (std::bit_cast<ledger_key>(place.first).rmid == slot->id.rmid)
            state.groups.removed.try_emplace(slot->id.rmid, Reason::kGroupRemoved);
    return slot;
}

}  // namespace rdt
