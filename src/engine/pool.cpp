#include "engine/pool.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "machine/linux/lease.h"

namespace rdt {

Pool::Pool(Groups& groups, std::string engine, size_t cpus)
    : groups_(groups),
      engine_(std::move(engine)),
      tracks_few_(tracks_few_rmids()),
      group_of_(cpus) {}

bool Pool::few_tracked() const {
    return tracks_few_ && groups_.resctrl() != nullptr && !groups_.features().assignable;
}

// A dropped RMID is tracked again at its next read, which the kernel makes within a second.
bool Pool::untracked(uint64_t since_ns) const {
    return few_tracked() && groups_.crowded_ns() != 0 &&
           groups_.crowded_ns() + (2 * kSecond) > since_ns;
}

size_t Pool::capacity(std::optional<uint32_t> cap) const {
    const ResctrlFeatures& features = groups_.features();
    const size_t ours = groups_.slots().size();
    const size_t rmids =
        few_tracked() ? std::min<size_t>(features.rmids, kTrackedRmids) : features.rmids;
    const size_t reserve = cap ? 0 : std::clamp<size_t>(rmids / 8, 1, 4);
    size_t capacity = saturating_sub(rmids, groups_.all().size() - ours + reserve);
    if (features.assignable) {
        const size_t per_slot = features.total && features.local ? 2 : 1;
        const size_t spare = groups_.resctrl()->free_counters() / per_slot;
        capacity = std::min(capacity, saturating_sub(ours + spare, cap ? 0 : 1));
    }
    return std::min<size_t>(capacity, cap.value_or(UINT32_MAX));
}

Result<Rmid> Pool::create(HomeId home) {
    const Group* group = groups_.with_inode(home);
    const Group* control = group == nullptr ? nullptr : groups_.with_inode(group->parent);
    if (control == nullptr) return fail(ENOENT, "the control group has been removed");
    const SlotName name{engine_, ++slots_made_, group == control ? 0 : home};
    return groups_.create_slot(*control, name.text(), home);
}

Result<> Pool::remove(Rmid slot) {
    const Group* home = home_of(slot);
    std::ranges::replace(group_of_, slot, home == nullptr ? 0 : home->rmid);
    return groups_.remove_slot(slot);
}

// From what is known, so that it works even if no file can be opened.
void Pool::each_slot(SlotAction action) {
    std::vector<GroupEntry> entries;
    for (const auto& [rmid, group] : groups_.all())
        entries.emplace_back(static_cast<const GroupEntry&>(group));
    for (const Slot& slot : groups_.slots())
        std::ignore = action(*groups_.resctrl(), *groups_.at(slot.rmid), entries);
}

// A control group's mask includes its monitoring groups'.
void Pool::read_masks(const std::vector<Rmid>& cpu_slots) {
    std::ranges::fill(group_of_, 0);
    for (const bool controls : {true, false})
        for (const auto& [rmid, group] : groups_.all()) {
            if (rmid == 0 || (group.kind == GroupKind::kControl) != controls) continue;
            if (group.kind == GroupKind::kSlot && !std::ranges::binary_search(cpu_slots, rmid))
                continue;
            if (const auto cpus = groups_.resctrl()->cpus(group.path))
                for (const int cpu : *cpus) group_of_.at(cpu) = rmid;
        }
}

const Group* Pool::home_of(Rmid slot) const {
    const Group* group = groups_.at(slot);
    if (group == nullptr) return nullptr;
    const Group* home = groups_.with_inode(group->home);
    return home != nullptr && home->parent == group->parent ? home
                                                            : groups_.with_inode(group->parent);
}

// A thread that has exited or changed class, or a group that has gone, shows in the next census.
Result<> Pool::move_threads(std::vector<Move> moves) {
    const auto path = [](const Move& move) {
        return std::pair(move.to, move.to == kNoSlot ? move.from : kNoSlot);
    };
    std::ranges::stable_sort(moves, {}, path);
    const auto tasks_of = [&](const Group* group) {
        auto file = group == nullptr ? Result<Fd>() : groups_.resctrl()->open_tasks(group->path);
        return file ? std::move(*file) : Fd();
    };
    Fd slot;
    Fd home;
    for (size_t i = 0; i < moves.size(); i++) {
        const Move& move = moves[i];
        const bool parks = move.to == kNoSlot;
        if (i == 0 || path(move) != path(moves[i - 1])) {
            slot = tasks_of(groups_.at(parks ? move.from : move.to));
            if (parks) home = tasks_of(home_of(move.from));
        }
        const int error = parks ? send_home(slot, home, move.id) : move_thread(slot, move.id);
        if (error == EPERM || error == EACCES)
            return fail(
                error,
                "cannot move thread {} to a resctrl group: not permitted; run as the host's root",
                move.id);
    }
    return {};
}

void Pool::move_cpus(std::span<const Move> moves) {
    // Adding a CPU to a monitoring group takes it from a sibling, so it is never in neither.
    std::set<Rmid> gaining;
    std::set<Rmid> losing;
    for (const Move& move : moves) {
        const Group* to = move.to == kNoSlot ? home_of(move.from) : groups_.at(move.to);
        if (to == nullptr) continue;
        group_of_[move.id] = to->rmid;
        if (to->kind == GroupKind::kControl)
            losing.insert(move.from);
        else
            gaining.insert(to->rmid);
    }
    for (const std::set<Rmid>& changed : {gaining, losing})
        for (const Rmid rmid : changed) {
            std::vector<int> cpus;
            for (int cpu = 0; const Rmid owner : group_of_) {
                if (owner == rmid) cpus.push_back(cpu);
                cpu++;
            }
            // If a CPU has just gone offline or changed class, the ledger shows the mismatch.
            std::ignore = groups_.resctrl()->set_cpus(groups_.at(rmid)->path, cpus);
        }
}

}  // namespace rdt
