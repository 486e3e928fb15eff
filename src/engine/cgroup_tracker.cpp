#include "engine/cgroup_tracker.h"

#include <algorithm>
#include <utility>

namespace rdt {

CgroupTracker::CgroupTracker(const EngineTime& time, Machine& machine, CostMeter& cost,
                             MonitorTable& monitors, Schedule& schedule, Labels& labels,
                             PatternMatcher& patterns)
    : time_(time),
      machine_(machine),
      cost_(cost),
      monitors_(monitors),
      schedule_(schedule),
      labels_(labels),
      patterns_(patterns) {}

void CgroupTracker::follow() {
    const uint32_t lost = machine_.ledger->lost_cgroup_changes() - lost_changes_;
    const std::vector<CgroupChange> changes = machine_.ledger->take_cgroup_changes();
    std::vector<Identity> born;
    for (const CgroupChange& change : changes)
        if (change.born) born.push_back(identify(change.path));
    if (!born.empty()) machine_.host->look_up_names(born);
    for (size_t births = 0; const CgroupChange& change : changes) {
        if (change.born)
            follow_birth(change, born[births++]);
        else if (const auto path = labels_.path_of_cgroup(change.id))
            detach_cgroup(*path, change.time_ns);
    }
    if (lost == 0 || !recover()) return;
    lost_changes_ += lost;
    cost_.count_lost_records(lost);
    schedule_.plan_soon(PlanFor::kMisplacedTask);
    monitors_.notify_all(
        {.kind = EventKind::kRecordsLost,
         .detail = fmt::format("{} births and removals of cgroups were not read in time; "
                               "a cgroup that lived only meanwhile has no monitor",
                               lost)});
}

void CgroupTracker::follow_birth(const CgroupChange& birth, const Identity& identity) {
    labels_.add_newborn(birth);
    schedule_.await_names(true);
    for (const auto& [id, run] : monitors_.runs())
        std::ignore = patterns_.match_cgroup(id, identity, birth.time_ns);
    const auto path = labels_.paths().find(birth.path);
    if (path == labels_.paths().end()) return;
    // Ids only grow. So a larger one means that a listing has already found this cgroup's
    // successor.
    if (path->second.cgroup > birth.id) return;
    labels_.replace_newborn(birth.scope);
    attach_cgroup(birth.path, birth.id);
}

// A service that restarts gets a new cgroup under the old path, and keeps its monitor.
void CgroupTracker::attach_cgroup(const std::string& path, uint64_t cgroup) {
    const bool bound = labels_.bind_path(path, cgroup).has_value();
    for (const MonitorId id : labels_.paths().at(path).monitors) {
        Monitor& monitor = monitors_[id];
        monitor.end_ns = 0;
        if (!bound) monitor.doubt.raise_for_good();
    }
}

void CgroupTracker::detach_cgroup(const std::string& path, uint64_t time_ns) {
    std::ignore = labels_.bind_path(path, 0);
    for (const MonitorId id : labels_.paths().at(path).monitors) {
        Monitor& monitor = monitors_[id];
        if (const auto left = labels_.live_paths(monitor); !left.empty()) {
            monitor.target.path = left.back();
            labels_.reconsider(monitor);
        } else if (monitor.origin && (!monitor.origin->outlives_cgroup || monitor.hidden())) {
            monitor.end_ns = time_ns;
            if (!monitors_.run(monitor.run).abridged) schedule_.read_after_end(time_ns);
        }
    }
}

// Some births and removals were not reported, so the hierarchy is compared with what is known. Only
// the monitors of a cgroup that existed throughout keep their upper bounds.
Result<> CgroupTracker::recover() {
    for (Monitor* monitor : monitors_.all()) {
        // A new monitor's path may be bound already, to a later cgroup whose birth was lost.
        const bool is_new = monitor->origin && monitor->start_ns > time_.round_ns();
        if (is_new || (monitor->is_other && names_cgroups(monitors_.run(monitor->run).request)))
            monitor->doubt.raise_until_next_scan();
    }
    for (const auto& [name, path] : labels_.paths()) {
        const Result<uint64_t> cgroup = machine_.host->cgroup_id(name);
        if (cgroup == path.cgroup) continue;
        if (cgroup) attach_cgroup(name, *cgroup);
        if (!cgroup && path.cgroup != 0) detach_cgroup(name, time_.now_ns());
        for (const MonitorId id : path.monitors) monitors_[id].doubt.raise_until_next_scan();
    }
    for (const auto& [id, run] : monitors_.runs())
        TRY(patterns_.match_all(id, [&](Monitor& monitor) {
            monitor.end_ns = 0;
            monitor.doubt.raise_until_next_scan();
        }));
    return {};
}

}  // namespace rdt
