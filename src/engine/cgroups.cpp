// Cgroups as they come and go. BPF reports each birth with a scope of its own, so a cgroup is
// accounted from its birth however late this runs.
#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "engine/steps.h"

namespace rdt {
namespace {

Result<std::vector<std::string>> expand(Host& host, const std::string& glob) {
    std::vector<std::string> paths{""};
    for (size_t at = 0; at < glob.size();) {
        const std::string part = glob.substr(at, glob.find('/', at) - at);
        at += part.size() + 1;
        std::vector<std::string> deeper;
        for (const std::string& path : paths) {
            const auto names = host.cgroups_in(path);
            if (!names && (names.error().code == ENOENT || names.error().code == ENODEV)) continue;
            for (const std::string& name : TRY(names))
                if (matches_glob(part, name)) deeper.push_back(group_file(path, name));
        }
        paths = std::move(deeper);
    }
    std::ranges::sort(paths);
    return paths;
}

// A run that has yet to start fails; one that has, says so and goes on.
Result<Monitor*> add_match(State& state, Machine& machine, RunId id, const std::string& path,
                           uint64_t since_ns) {
    Run& run = state.runs.at(id);
    const std::string name = path.empty() ? "/" : path;
    if (run.by_name.contains(printable(name))) return nullptr;
    Result<Monitor*> added =
        add_monitor(state, machine, id, {name, TargetKind::kCgroup, {}, path}, true);
    if (run.start_ns == 0) return added;
    if (!added) {
        run.outbox.emplace_back(Event{EventKind::kMonitorRefused, printable(name), state.now_ns,
                                      added.error().message});
        return nullptr;
    }
    Monitor& monitor = **added;
    monitor.start_ns = monitor.levels_ns = std::max(since_ns, run.start_ns);
    tell(state, {&monitor.id, 1},
         {.kind = EventKind::kMonitorAdded,
          .time_ns = monitor.start_ns,
          .detail = "its cgroup has appeared",
          .added = monitor.info});
    return added;
}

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

void end_life(State& state, const std::string& path, uint64_t time_ns) {
    constexpr uint64_t kTogetherNs = 100 * kMillisecond;  // many share one last round
    std::ignore = bind_path(state, path, 0);
    for (const MonitorId id : state.labels.paths.at(path).monitors)
        if (Monitor& monitor = state.monitor(id); monitor.globbed) {
            monitor.end_ns = time_ns;
            state.schedule.read_ns =
                std::min(state.schedule.read_ns, std::max(time_ns, state.round_ns + kTogetherNs));
        }
}

void follow_birth(State& state, Machine& machine, const CgroupChange& birth) {
    Labels& labels = state.labels;
    if (!labels.scopes
             .insert_or_assign(birth.scope, Labels::Scope{birth.path, birth.id, state.round})
             .second)
        state.cell_of_labels.clear();
    for (const auto& [id, run] : state.runs)
        if (std::ranges::any_of(run.request.cgroup_globs,
                                [&](const auto& glob) { return matches_glob(glob, birth.path); }))
            std::ignore = add_match(state, machine, id, birth.path, birth.time_ns);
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
        if (!cgroup && path.cgroup != 0) end_life(state, name, state.now_ns);
        unsure(path);
    }
    for (const auto& [id, run] : state.runs) TRY(add_matches(state, machine, id));
    return {};
}

}  // namespace

Result<> add_matches(State& state, Machine& machine, RunId run) {
    for (const std::string& glob : state.runs.at(run).request.cgroup_globs)
        for (const std::string& path : TRY(expand(*machine.host, glob))) {
            const Result<uint64_t> cgroup = machine.host->cgroup_id(path);
            if (!cgroup && cgroup.error().code == ENOENT) continue;
            TRY(cgroup);
            Monitor* monitor = TRY(add_match(state, machine, run, path, state.round_ns));
            if (monitor == nullptr) continue;
            TRY(bind_path(state, path, *cgroup));
            std::ignore = open_core_counters(state, machine, *monitor);
            if (monitor->start_ns == 0) continue;
            // Its birth went unreported.
            monitor->unseen_until = kUntilCensus;
            monitor->core.missed = true;
        }
    return {};
}

void follow_cgroups(State& state, Machine& machine) {
    const uint32_t lost = machine.ledger->lost_cgroup_changes() - state.lost_cgroup_changes;
    for (const CgroupChange& change : machine.ledger->take_cgroup_changes()) {
        if (change.born) {
            follow_birth(state, machine, change);
        } else if (const auto path = state.labels.path_of_cgroup.find(change.id);
                   path != state.labels.path_of_cgroup.end()) {
            end_life(state, std::string(path->second), change.time_ns);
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
