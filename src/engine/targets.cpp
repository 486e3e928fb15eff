// Turns a run's targets into monitors, and takes them away again.
#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "engine/steps.h"
#include "machine/names.h"

namespace rdt {
namespace {

Result<> check(const State& state, const Request& request) {
    if (state.monitors.size() + request.targets.size() > kMaxMonitors)
        return fail(E2BIG, "cannot run more than {} monitors at once; monitor a cgroup above them",
                    kMaxMonitors);
    if (names_cgroups(request) && !state.options.cgroups)
        return fail(ENOTSUP, "this engine follows no cgroups");
    for (const Target& target : request.targets) {
        if (target.name.empty() || target.name.size() > kMaxNameBytes)
            return fail_usage("a monitor's name must have 1 to {} bytes", kMaxNameBytes);
        if (target.name == kOtherMonitor)
            return fail_usage("the name {} is reserved", kOtherMonitor);
        if (target.kind <= TargetKind::kThread && target.ids.empty())
            return fail_usage("the monitor '{}' names no task", printable(target.name));
    }
    return {};
}

// Checks the target, and returns it as MonitorInfo names it.
Result<std::string> resolve(const State& state, Target& target, bool counts) {
    std::ranges::sort(target.ids);
    target.ids.erase(std::ranges::unique(target.ids).begin(), target.ids.end());
    if (target.kind == TargetKind::kCpu) {
        for (const int cpu : target.ids)
            if (static_cast<size_t>(cpu) >= state.cpus.size() || !state.cpus[cpu].online)
                return fail(ENODEV, "there is no online CPU {}; this machine has {}", cpu,
                            format_cpu_list(online_cpus(state)));
        return format_cpu_list(target.ids);
    }
    if (target.kind == TargetKind::kCgroup) {
        if (std::ranges::count(target.path, '/') + 1 >= LEDGER_MAX_CGROUP_DEPTH)
            return fail(E2BIG, "cannot monitor a cgroup more than {} levels deep",
                        +LEDGER_MAX_CGROUP_DEPTH);
        return target.path.empty() ? "/" : printable(target.path);
    }
    if (target.kind == TargetKind::kComm) return printable(target.path);
    if (target.kind != TargetKind::kResctrlGroup)
        return fmt::format("{}", fmt::join(target.ids, ","));

    if (!state.mount || !counts)
        return fail_usage("cannot monitor a resctrl group without counters; drop --no-counters");
    const auto path = path_within(*state.mount, target.path);
    const Group* group = path ? state.groups.with_path(*path) : nullptr;
    if (group == nullptr)
        return fail(
            ENOENT,
            "there is no resctrl group '{}' with an RMID; give a group's directory under {}",
            printable(target.path), *state.mount);
    target.path = group->path;
    return group->name();
}

Monitor& enter(State& state, Monitor draft) {
    const auto free = state.monitors.size() == state.by_id.size()
                          ? state.by_id.emplace(state.by_id.end())
                          : std::ranges::find(state.by_id, nullptr, &std::unique_ptr<Monitor>::get);
    draft.id = static_cast<MonitorId>(free - state.by_id.begin());
    *free = std::make_unique<Monitor>(std::move(draft));
    Monitor& monitor = *state.monitors.emplace_back(free->get());

    // "(other)" stays last.
    Run& run = state.runs.at(monitor.run);
    std::vector<MonitorId>& order = run.monitors;
    order.insert(order.end() - (!order.empty() && state.monitor(order.back()).remainder ? 1 : 0),
                 monitor.id);
    run.by_name[monitor.info.name] = monitor.id;

    Membership& membership = state.membership;
    membership.monitors.resize(state.by_id.size());
    membership.monitors[monitor.id] = {
        monitor.run, monitor.remainder ? names_cgroups(run.request)
                                       : monitor.target.kind == TargetKind::kCgroup};
    if (monitor.remainder) insert(membership.remainders, monitor.id);
    if (monitor.target.kind == TargetKind::kCpu)
        for (const int cpu : monitor.target.ids) insert(membership.of_cpu[cpu], monitor.id);
    if (monitor.target.kind == TargetKind::kCgroup) {
        insert(state.labels.paths[monitor.target.path].monitors, monitor.id);
        state.cell_of_labels.clear();
    }
    return monitor;
}

Result<> add_cgroup(State& state, Machine& machine, RunId run, Target target) {
    const std::string mount = TRY(machine.host->cgroup_mount());
    const auto path = path_within(mount, target.path);
    const Result<uint64_t> cgroup = path ? machine.host->cgroup_id(*path) : fail(ENOENT, "outside");
    if (!cgroup && cgroup.error().code == ENOENT)
        return fail(ENOENT, "there is no cgroup '{}'; give a directory under {}", target.path,
                    mount);
    target.path = path.value_or("");
    const uint64_t id = TRY(cgroup);
    return bind_path(
        state, TRY(add_monitor(state, machine, run, std::move(target), false))->target.path, id);
}

// From before the first look at the hierarchy, so that no birth falls between the two.
Result<> watch_cgroups(Machine& machine, Request& request) {
    const std::string mount = TRY(machine.host->cgroup_mount());
    for (std::string& glob : request.cgroup_globs) {
        const auto pattern = path_within(mount, glob);
        if (!pattern) return fail_usage("the pattern '{}' leads out of {}", glob, mount);
        glob = *pattern;
    }
    machine.ledger->watch_cgroups(TRY(machine.host->cgroup_id("")));
    return {};
}

}  // namespace

Result<Monitor*> add_monitor(State& state, Machine& machine, RunId id, Target target,
                             bool globbed) {
    if (state.monitors.size() >= kMaxMonitors)
        return fail(E2BIG, "cannot run more than {} monitors at once; use a narrower pattern",
                    kMaxMonitors);
    const Run& run = state.runs.at(id);
    const Events& events = run.request.events;
    const bool pinned = std::ranges::count(run.request.pins, target.name) > 0;
    const bool traffic = events.total || events.local || events.remote;
    Monitor draft{
        .run = id,
        .info = {printable(target.name), target.kind,
                 TRY(resolve(state, target, run.request.counters)), pinned},
        .counts = run.request.counters,
        .priority = pinned ? Priority::kPinned : (traffic ? Priority::kShares : Priority::kKeeps),
        .remainder = target.name == kOtherMonitor && !globbed,
        .globbed = globbed};
    draft.target = std::move(target);
    if (run.by_name.contains(draft.info.name))
        return fail_usage("two monitors are named '{}'; name them with NAME=", draft.info.name);
    // What already ran has lines in the cache under other RMIDs, perhaps of earlier slots.
    if (run.start_ns == 0 && draft.target.kind != TargetKind::kCommand)
        draft.footprint = {.elsewhere = Reason::kLateAttach,
                           .first_serial = state.groups.next_serial()};

    Monitor& monitor = enter(state, std::move(draft));
    ledger_monitor published{.kind = static_cast<uint32_t>(monitor.info.kind),
                             .pinned = pinned ? 1U : 0U};
    copy_name(monitor.info.name, published.name);
    copy_name(monitor.info.target, published.target);
    if (!monitor.remainder) machine.ledger->publish_monitor(monitor.id, published);
    return &monitor;
}

Result<> open_core_counters(State& state, Machine& machine, Monitor& monitor) {
    const std::vector<std::string>& events = state.runs.at(monitor.run).request.events.core;
    Core& core = monitor.core;
    if (events.empty() || monitor.remainder) return {};
    if (core.counters) add_core(core, std::exchange(core.counters, nullptr)->read());
    core.opened_ns = kNever;
    core.counters = TRY(machine.perf->open(monitor.target, online_cpus(state), events));
    core.opened_ns = machine.clock->now_ns();
    return {};
}

Result<> add_run(State& state, Machine& machine, RunId id) {
    Run& run = state.runs.at(id);
    TRY(check(state, run.request));
    if (names_cgroups(run.request)) TRY(watch_cgroups(machine, run.request));
    for (const Target& target : run.request.targets) {
        if (target.kind == TargetKind::kCgroup)
            TRY(add_cgroup(state, machine, id, target));
        else if (target.kind == TargetKind::kComm)
            TRY(watch_name(state, *machine.ledger,
                           *TRY(add_monitor(state, machine, id, target, false))));
        else if (target.kind != TargetKind::kCpu || !target.ids.empty())
            TRY(add_monitor(state, machine, id, target, false));
        else
            for (const int cpu : online_cpus(state))
                TRY(add_monitor(state, machine, id,
                                {fmt::format("cpu{}", cpu), TargetKind::kCpu, {cpu}}, false));
    }
    TRY(add_matches(state, machine, id));
    const bool covered =
        std::ranges::count(run.request.targets, TargetKind::kSystem, &Target::kind) > 0;
    if (run.request.other && !covered && run.trust == Trust::kRoot)
        TRY(add_monitor(state, machine, id, {std::string(kOtherMonitor), TargetKind::kSystem},
                        false));

    Monitors tasks;
    for (const MonitorId monitor : run.monitors)
        if (state.monitor(monitor).by_task_id()) insert(tasks, monitor);
    TRY(tag_targets(state, *machine.ledger, tasks));
    for (const MonitorId monitor : run.monitors)
        if (const Result<> opened =
                state.monitor(monitor).core.counters
                    ? Result<>()
                    : open_core_counters(state, machine, state.monitor(monitor));
            !opened && !(state.monitor(monitor).globbed && opened.error().code == ENOENT))
            return opened;
    return tell_ledger(state, *machine.ledger);
}

void start_monitors(State& state, RunId id) {
    // A step that was begun before the start is no one's gain or loss.
    for (Group* group : state.groups.all()) {
        Monitors starting;
        for (const MonitorId monitor : state.membership.monitors_of(group->cell))
            if (state.monitor(monitor).run == id) starting.push_back(monitor);
        for (Counters& counters : group->domains) {
            if (!counters.step_owners || group->kind == GroupKind::kForeign) continue;
            std::erase_if(*counters.step_owners,
                          [&](MonitorId it) { return state.monitor(it).run == id; });
            for (const MonitorId monitor : starting) insert(*counters.step_owners, monitor);
        }
    }
    for (const MonitorId monitor_id : state.runs.at(id).monitors) {
        Monitor& monitor = state.monitor(monitor_id);
        monitor.start_ns = monitor.levels_ns = state.round_ns;
        monitor.core.interval = monitor.core.total = {};
        monitor.core.missed = false;
        // An empty cgroup has no past.
        if (!monitor.had_members && monitor.footprint.elsewhere == Reason::kLateAttach)
            monitor.footprint.elsewhere = Reason::kNone;
    }
}

void remove_monitors(State& state, Ledger& ledger, Monitors monitors) {
    if (monitors.empty()) return;
    std::ranges::sort(monitors);
    const auto gone = [&](MonitorId id) { return contains(monitors, id); };
    forget_labels(state, monitors);
    forget_names(state, ledger, monitors);
    forget_cells(state, monitors);
    std::erase_if(state.membership.remainders, gone);
    std::erase_if(state.membership.of_groups,
                  [&](const auto& group) { return gone(group.monitor); });
    for (auto& [id, run] : state.runs) std::erase_if(run.monitors, gone);
    std::erase_if(state.monitors, [&](const Monitor* monitor) { return gone(monitor->id); });
    for (const MonitorId id : monitors) {
        ledger.publish_monitor(id, std::nullopt);
        state.runs.at(state.monitor(id).run).by_name.erase(state.monitor(id).info.name);
        state.by_id[id].reset();
    }
    plan_soon(state, Why::kMisplaced);
}

}  // namespace rdt
