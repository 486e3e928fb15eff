#include "engine/cells.h"

#include <algorithm>

#include "base/clock.h"

namespace rdt {

HomeId Cells::home_of(const Group* control, HomeId origin) const {
    if (control == nullptr) return 0;
    const Group* group = groups_.with_inode(origin);
    return group != nullptr && group->parent == control->inode ? origin : control->inode;
}

CellId Cells::of_thread(uint16_t tag, uint16_t scope, uint16_t closid) {
    if (tag == 0 && scope == 0) return kNoCell;
    if (std::exchange(labels_version_, labels_.version()) != labels_.version()) by_label_.clear();
    const auto [place, added] =
        by_label_.try_emplace(uint64_t{tag} << 32 | uint64_t{scope} << 16 | closid);
    if (added)
        place->second = intern({labels_.monitors(tag, scope),
                                home_of(groups_.control(closid), labels_.tag(tag).origin)});
    return place->second;
}

CellId Cells::intern(CellKey key) {
    if (key.monitors.empty()) return kNoCell;
    const auto [place, added] = by_key_.try_emplace(key, last_ + 1);
    if (added) {
        membership_.cells[++last_].monitors = key.monitors;
        cells_[last_] = {.active_ns = now_ns(), .seen_round = round_};
        static_cast<CellKey&>(cells_[last_]) = std::move(key);
    }
    return place->second;
}

const Monitors& Cells::monitors(CellId id) const {
    const auto found = cells_.find(id);
    return found == cells_.end() ? none_ : found->second.monitors;
}

void Cells::drop(CellId id) {
    by_key_.erase(cells_.at(id));
    cells_.erase(id);
    membership_.cells.erase(id);
    by_label_.clear();
}

void Cells::forget(const Monitors& monitors) {
    const auto gone = [&](MonitorId monitor) {
        return std::ranges::binary_search(monitors, monitor);
    };
    for (Monitors& of_cpu : membership_.of_cpu) std::erase_if(of_cpu, gone);
    std::map<CellId, CellId> successors;
    for (const auto& [id, cell] : cells_)
        if (std::ranges::any_of(cell.monitors, gone)) successors[id] = kNoCell;
    for (auto& [id, successor] : successors) {
        Cell cell = cells_.at(id);
        drop(id);
        std::erase_if(cell.monitors, gone);
        const bool merges = by_key_.contains(cell);
        successor = intern(cell);
        if (successor != kNoCell && !merges) cells_[successor] = cell;
    }
    for (const Slot& slot : groups_.slots())
        if (successors.contains(slot.cell))
            groups_.give_slot(slot.rmid, successors[slot.cell], false);
    for (CellId& cell : of_cpu_)
        if (successors.contains(cell)) cell = successors[cell];
}

void Cells::collect(uint64_t round) {
    round_ = round;
    for (const Slot& slot : groups_.slots())
        if (slot.cell != kNoCell) cells_.at(slot.cell).seen_round = round;
    std::vector<CellId> unused;
    for (const auto& [id, cell] : cells_)
        if (round > cell.seen_round + 2) unused.push_back(id);
    for (const CellId id : unused) drop(id);
}

}  // namespace rdt
