// Cgroups as they come and go. BPF reports each birth with a scope of its own, so a cgroup is
// accounted from its birth however late this runs.
#include <algorithm>

#include "engine/steps.h"

namespace rdt {
namespace {

// A service that restarts gets a new cgroup under the old path.
void begin_life(State& state, Machine& machine, const std::string& path, uint64_t cgroup,
                uint64_t born_ns) {
    const bool bound = bind_path(state, path, cgroup).has_value();
    for (const MonitorId id : state.labels.paths.at(path).monitors) {
        Monitor& monitor = state.monitor(id);
        monitor.end_ns = 0;
        if (!bound) monitor.unseen_until = UINT64_MAX;
        // Its last life may have ended before its counters could be opened, or be looked at.
        if (monitor.core.opened_ns > state.round_ns) monitor.core.missed = true;
        monitor.core.born_ns = std::max(born_ns, monitor.start_ns);
        std::ignore = open_core_counters(state, machine, monitor);
    }
}

void end_life(State& state, Machine& machine, const std::string& path, uint64_t time_ns) {
    constexpr uint64_t kTogetherNs = 100 * kMillisecond;  // many share one last round
    std::ignore = bind_path(state, path, 0);
    for (const MonitorId id : state.labels.paths.at(path).monitors) {
        Monitor& monitor = state.monitor(id);
        if (const auto left = live_paths(state, monitor); !left.empty()) {
            // Core counters follow one cgroup at a time.
            monitor.core.missed = true;
            if (std::exchange(monitor.target.path, left.back()) != left.back())
                std::ignore = open_core_counters(state, machine, monitor);
        } else if (monitor.found && (!monitor.found->lasts || monitor.hidden())) {
            monitor.end_ns = time_ns;
            state.schedule.read_ns =
                std::min(state.schedule.read_ns, std::max(time_ns, state.round_ns + kTogetherNs));
        }
    }
}

void follow_birth(State& state, Machine& machine, const CgroupChange& birth,
                  const Identity& identity) {
    Labels& labels = state.labels;
    if (!labels.scopes
             .insert_or_assign(birth.scope, Labels::Scope{birth.path, birth.id, state.round})
             .second)
        state.cell_of_labels.clear();
    for (const auto& [id, run] : state.runs)
        std::ignore = add_matches(state, machine, id, identity, birth.time_ns);
    // A look at the hierarchy may have found this cgroup already, or its successor.
    const auto path = labels.paths.find(birth.path);
    if (path == labels.paths.end()) return;
    if (path->second.cgroup > birth.id) {
        for (const MonitorId id : path->second.monitors) state.monitor(id).core.missed = true;
        return;
    }
    labels.scopes[birth.scope].cgroup = 0;
    begin_life(state, machine, birth.path, birth.id, birth.time_ns);
}

// Births and removals have gone unreported. Only a cgroup that lived through it all is unharmed.
Result<> recover(State& state, Machine& machine) {
    const auto unsure = [&](const Labels::Path& path) {
        for (const MonitorId id : path.monitors) {
            Monitor& monitor = state.monitor(id);
            monitor.unseen_until = std::max(monitor.unseen_until, kUntilCensus);
            monitor.core.missed = true;
        }
    };
    for (const MonitorId id : state.membership.remainders)
        if (state.membership.monitors[id].by_cgroup) state.monitor(id).unseen_until = kUntilCensus;
    for (const auto& [name, path] : state.labels.paths) {
        const Result<uint64_t> cgroup = machine.host->cgroup_id(name);
        if (cgroup == path.cgroup) continue;
        if (cgroup) begin_life(state, machine, name, *cgroup, 0);
        if (!cgroup && path.cgroup != 0) end_life(state, machine, name, state.now_ns);
        unsure(path);
    }
    for (const auto& [id, run] : state.runs) TRY(find_matches(state, machine, id, true));
    return {};
}

}  // namespace

void follow_cgroups(State& state, Machine& machine) {
    const uint32_t lost = machine.ledger->lost_cgroup_changes() - state.lost_cgroup_changes;
    const std::vector<CgroupChange> changes = machine.ledger->take_cgroup_changes();
    std::vector<Identity> born;
    for (const CgroupChange& change : changes)
        if (change.born) born.push_back(identify(change.path));
    if (!born.empty()) machine.host->look_up_names(born);
    for (size_t births = 0; const CgroupChange& change : changes) {
        if (change.born) {
            follow_birth(state, machine, change, born[births++]);
        } else if (const auto path = state.labels.path_of_cgroup.find(change.id);
                   path != state.labels.path_of_cgroup.end()) {
            end_life(state, machine, std::string(path->second), change.time_ns);
        }
    }
    if (lost == 0 || !recover(state, machine)) return;
    state.lost_cgroup_changes += lost;
    state.cost.lost_records += lost;
    plan_soon(state, Why::kMisplaced);
    tell_all(state,
             {.kind = EventKind::kRecordsLost,
              .detail = fmt::format("{} births and removals of cgroups were not read in time; "
                                    "a cgroup that lived only meanwhile has no monitor",
                                    lost)});
}

}  // namespace rdt
