#include "engine/cells.h"

#include <algorithm>

#include "model/estimate.h"

namespace rdt {

Cells::Cells(const EngineTime& time, const Labels& labels, Groups& groups, int cpus)
    : time_(time), labels_(labels), groups_(groups), of_cpu_(cpus, kNoCell) {
    membership_.of_cpu.resize(cpus);
}

Cells::Versions Cells::versions() const {
    return {labels_.version(), groups_.next_serial(), groups_.all().size()};
}

CellKey Cells::key_of_task(TaskLabels labels, uint16_t closid) const {
    return {labels_.monitors_of(labels),
            home_of(groups_.control(closid), labels_.tag(labels.tag).stolen_from)};
}

CellId Cells::of_task(TaskLabels labels, uint16_t closid) {
    if (labels == TaskLabels()) return kNoCell;
    if (cached_at_ != versions()) {
        epoch_++;
        cached_at_ = versions();
    }
    Lookup& lookup = cache_[labels.bits() << 16 | closid];
    if (lookup.epoch == epoch_) return lookup.cell;
    CellKey key = key_of_task(labels, closid);
    const CellKey* before = membership_.cell(lookup.cell);
    const bool same = before != nullptr && *before == key;
    lookup = {labels, closid, same ? lookup.cell : find_or_add(std::move(key)), epoch_};
    return lookup.cell;
}

CellId Cells::place_cpu(int cpu, HomeId home) {
    return of_cpu_[cpu] = find_or_add({monitors_of_cpu(cpu), home, true});
}

CellId Cells::find_or_add(CellKey key) {
    if (key.monitors.empty()) return kNoCell;
    const auto [place, added] = ids_.try_emplace(key, last_id_ + 1);
    if (added) {
        Cell& cell = membership_.cells[++last_id_] = {std::move(key)};
        cell.active_ns = cell.assignment.since_ns = time_.now_ns();
        cell.seen_round = time_.round();
    }
    return place->second;
}

Cell Cells::drop(CellId id) {
    Cell cell = std::move(membership_.cells.extract(id).mapped());
    ids_.erase(cell);
    cached_at_.reset();
    return cell;
}

HomeId Cells::home_of(const Group* control, HomeId stolen_from) const {
    if (control == nullptr) return 0;
    const Group* group = groups_.with_inode(stolen_from);
    return group != nullptr && group->parent == control->inode ? stolen_from : control->inode;
}

const Group& Cells::home_of(const Group& slot) const {
    const Group* home = groups_.with_inode(home_of(groups_.at(slot.control), slot.home));
    ensure(home != nullptr, "a slot's control group exists");
    return *home;
}

void Cells::add_monitor(const Monitor& monitor, const Request& request) {
    membership_.monitors.resize(std::max<size_t>(membership_.monitors.size(), monitor.id + 1));
    membership_.monitors[monitor.id] = {
        .run = monitor.run,
        .by_cgroup = monitor.is_other ? names_cgroups(request) : monitor.is(TargetKind::kCgroup),
        .itemized = request.cpu_times || !request.events.core.empty()};
    if (monitor.is_other) insert(membership_.remainders, monitor.id);
    if (monitor.is(TargetKind::kCpu))
        for (const int cpu : monitor.target.ids) insert(membership_.of_cpu[cpu], monitor.id);
}

void Cells::remove_monitors(const Monitors& ids) {
    const auto gone = [&](MonitorId id) { return contains(ids, id); };
    std::erase_if(membership_.remainders, gone);
    std::erase_if(membership_.of_groups, [&](const auto& group) { return gone(group.monitor); });
    for (Monitors& monitors : membership_.of_cpu) std::erase_if(monitors, gone);

    std::map<CellId, CellId> successors;
    for (const auto& [id, cell] : membership_.cells)
        if (std::ranges::any_of(cell.monitors, gone)) successors[id] = kNoCell;
    for (auto& [id, successor] : successors) {
        Cell cell = drop(id);
        std::erase_if(cell.monitors, gone);
        const bool merges = ids_.contains(cell);
        successor = find_or_add(cell);
        if (successor != kNoCell && !merges) membership_.cells[successor] = std::move(cell);
    }
    for (Group* group : groups_.all()) {
        if (successors.contains(group->cell)) group->cell = successors[group->cell];
        for (Counters& counters : group->domains)
            if (counters.step_owners)
                std::erase_if(*counters.step_owners,
                              [&](auto& owner) { return gone(owner.first); });
    }
    for (CellId& cell : of_cpu_)
        if (successors.contains(cell)) cell = successors[cell];
}

void Cells::set_group_monitors(std::vector<Membership::OfGroup> monitors) {
    membership_.of_groups = std::move(monitors);
}

void Cells::learn_rates(const Interval& interval, uint64_t step_bytes) {
    membership_.step_bytes = step_bytes;
    rdt::learn_rates(interval, membership_, time_.now_ns());
}

// A cell that still has a slot is kept, because the slot's cache lines are still its own.
void Cells::expire() {
    for (const Group* group : groups_.all())
        if (group->cell != kNoCell) (*this)[group->cell].seen_round = time_.round();
    std::vector<CellId> expired;
    for (const auto& [id, cell] : membership_.cells)
        if (!cell.listed && time_.has_drained(cell.seen_round)) expired.push_back(id);
    for (const CellId id : expired) drop(id);
    // Most results are then for labels that have gone.
    if (cache_.size() > 4 * (membership_.cells.size() + 1)) cache_.clear();
}

void Cells::verify(const MonitorTable& monitors) const {
    const auto exists = [&](CellId id) { return id == kNoCell || membership_.cells.contains(id); };
    ensure(ids_.size() == membership_.cells.size(), "no two cells have the same members");
    for (const auto& [key, id] : ids_) {
        ensure(membership_.cells.at(id) == key, "a cell and its id lead to each other");
        for (const MonitorId monitor : key.monitors)
            ensure(monitors.contains(monitor), "a cell has only monitors that exist");
    }
    ensure(std::ranges::all_of(of_cpu_, exists), "a CPU's cell exists");
    ensure(std::ranges::all_of(groups_.all(), exists, &Group::cell), "a slot's cell exists");
    if (cached_at_ != versions()) return;
    for (const auto& [bits, lookup] : cache_) {
        if (lookup.epoch != epoch_) continue;
        const auto found = ids_.find(key_of_task(lookup.labels, lookup.closid));
        ensure(lookup.cell == (found == ids_.end() ? kNoCell : found->second),
               "a task's cached cell is the one that its labels lead to");
    }
}

}  // namespace rdt
