// Turns a run's targets into monitors, and takes them away again.
#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "engine/steps.h"
#include "engine/tagged_counters.h"
#include "machine/cgroup_tree.h"
#include "machine/names.h"

namespace rdt {
namespace {

Result<> check(const State& state, const Request& request) {
    if (state.monitors.size() + request.targets.size() + request.patterns.size() > kMaxMonitors)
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
    if (monitor.target.kind == TargetKind::kCgroup) add_path(state, monitor, monitor.target.path);
    return monitor;
}

void publish(Ledger& ledger, const Monitor& monitor) {
    ledger_monitor published{.kind = static_cast<uint32_t>(monitor.info.kind),
                             .pinned = monitor.info.pinned ? 1U : 0U};
    copy_name(monitor.info.name, published.name);
    copy_name(monitor.info.target, published.target);
    if (!monitor.remainder) ledger.publish_monitor(monitor.id, published);
}

Failure no_such_cgroup(Host& host, const std::string& typed, const std::string& mount) {
    if (host.in_cgroup_v1(typed))
        return fail(ENOENT, "cannot monitor '{}': {}", printable(typed), kNotCgroupV1);
    const Pattern pattern{PatternKind::kCgroup, path_within(mount, typed).value_or(typed)};
    const std::string hint =
        suggest(pattern, list_cgroups(host, std::nullopt).value_or(std::vector<Identity>()));
    const bool unit = typed.ends_with(".service") && !hint.starts_with("use ");
    return fail(ENOENT, "there is no cgroup '{}'; {}give a directory under {}{}", printable(typed),
                hint.empty() ? "" : hint + ", or ", mount,
                unit ? "; --unit waits for a service that is not running" : "");
}

Result<> add_cgroup(State& state, Machine& machine, RunId run, Target target) {
    const std::string mount = TRY(machine.host->cgroup_mount());
    const auto path = path_within(mount, target.path);
    const Result<uint64_t> cgroup = path ? machine.host->cgroup_id(*path) : fail(ENOENT, "outside");
    if (!cgroup && cgroup.error().code == ENOENT)
        return no_such_cgroup(*machine.host, target.path, mount);
    const uint64_t id = TRY(cgroup);
    Identity identity = identify(target.path = path.value_or(""));
    machine.host->look_up_names({&identity, 1});
    describe(state, *machine.ledger, *TRY(add_monitor(state, machine, run, std::move(target))),
             identity);
    return bind_path(state, identity.path, id);
}

// From before the first look at the hierarchy, so that no birth falls between the two.
Result<> watch_cgroups(Machine& machine, Request& request) {
    const std::string mount = TRY(machine.host->cgroup_mount());
    for (Pattern& pattern : request.patterns) {
        if (!pattern.by_path()) continue;
        const auto glob = path_within(mount, pattern.glob);
        if (!glob) return fail_usage("the pattern '{}' leads out of {}", pattern.glob, mount);
        pattern.glob = *glob;
    }
    machine.ledger->watch_cgroups(TRY(machine.host->cgroup_id("")));
    return {};
}

}  // namespace

bool is_pinned(const Request& request, const std::string& name, const std::optional<Found>& found) {
    const bool by_name = found && found->named_as > PatternKind::kWorkload;
    return std::ranges::any_of(request.pins, [&](const std::string& pin) {
        return by_name ? is_short_for(pin, name) : pin == name;
    });
}

Result<Monitor*> add_monitor(State& state, Machine& machine, RunId id, Target target,
                             std::optional<Found> found) {
    if (state.monitors.size() >= kMaxMonitors)
        return fail(E2BIG, "cannot run more than {} monitors at once; use a narrower pattern",
                    kMaxMonitors);
    const Run& run = state.runs.at(id);
    const Events& events = run.request.events;
    const bool pinned = is_pinned(run.request, target.name, found);
    const bool traffic = events.total || events.local || events.remote;
    Monitor draft{
        .run = id,
        .info = {printable(target.name), target.kind,
                 TRY(resolve(state, target, run.request.counters)), pinned},
        .counts = run.request.counters,
        .priority = pinned ? Priority::kPinned : (traffic ? Priority::kShares : Priority::kKeeps),
        .remainder = target.name == kOtherMonitor,
        .found = std::move(found)};
    draft.target = std::move(target);
    if (run.by_name.contains(draft.info.name))
        return fail_usage("two monitors are named '{}'; name them with NAME=", draft.info.name);
    // What already ran has lines in the cache under other RMIDs, perhaps of earlier slots.
    if (run.start_ns == 0 && draft.target.kind != TargetKind::kCommand)
        draft.footprint = {.elsewhere = Reason::kLateAttach,
                           .first_serial = state.groups.next_serial()};

    Monitor& monitor = enter(state, std::move(draft));
    publish(*machine.ledger, monitor);
    return &monitor;
}

void describe(State& state, Ledger& ledger, Monitor& monitor, const Identity& identity) {
    const auto known = [](const std::string& name) {
        return name.empty() ? std::nullopt : std::optional(printable(name));
    };
    MonitorInfo& info = monitor.info;
    const MonitorInfo before = info;
    monitor.identity = identity;
    info.target = printable(name_as(identity, PatternKind::kCgroup));
    info.pod_namespace = known(identity.pod.empty() ? "" : identity.pod_namespace);
    info.pod = known(identity.pod);
    info.container = known(identity.container);
    publish(ledger, monitor);
    if (info == before || monitor.start_ns == 0) return;
    tell(state, {&monitor.id, 1},
         {.kind = EventKind::kMonitorChanged,
          .detail =
              info.target == before.target ? "its runtime has named it" : "it has a new cgroup",
          .added = info});
}

void announce_monitor(State& state, const Monitor& monitor) {
    tell(state, {&monitor.id, 1},
         {.kind = EventKind::kMonitorAdded,
          .time_ns = monitor.start_ns,
          .detail = "its cgroup has appeared",
          .added = monitor.info});
}

Result<> open_core_counters(State& state, Machine& machine, Monitor& monitor) {
    const std::vector<std::string>& events = state.runs.at(monitor.run).request.events.core;
    Core& core = monitor.core;
    if (events.empty() || monitor.remainder) return {};
    if (core.counters) add_core(core, std::exchange(core.counters, nullptr)->read());
    core.opened_ns = kNever;
    core.counters = TRY(monitor.by_task_id() && monitor.target.without_descendants.value_or(false)
                            ? open_on_tagged_threads(state, machine, monitor)
                            : machine.perf->open(monitor.target, online_cpus(state), events));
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
            TRY(watch_name(state, *machine.ledger, *TRY(add_monitor(state, machine, id, target))));
        else if (target.kind != TargetKind::kCpu || !target.ids.empty())
            TRY(add_monitor(state, machine, id, target));
        else
            for (const int cpu : online_cpus(state))
                TRY(add_monitor(state, machine, id,
                                {fmt::format("cpu{}", cpu), TargetKind::kCpu, {cpu}}));
    }
    TRY(find_matches(state, machine, id, false));
    warn_of_unmatched(state, machine, id);
    const bool covered =
        std::ranges::count(run.request.targets, TargetKind::kSystem, &Target::kind) > 0;
    if (run.request.other && !covered && run.trust == Trust::kRoot)
        TRY(add_monitor(state, machine, id, {std::string(kOtherMonitor), TargetKind::kSystem}));

    Monitors tasks;
    for (const MonitorId monitor : run.monitors)
        if (state.monitor(monitor).by_task_id()) insert(tasks, monitor);
    TRY(tag_targets(state, *machine.ledger, tasks));
    for (const MonitorId monitor : run.monitors)
        if (const Result<> opened =
                state.monitor(monitor).core.counters
                    ? Result<>()
                    : open_core_counters(state, machine, state.monitor(monitor));
            !opened && !(state.monitor(monitor).found && opened.error().code == ENOENT))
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
                          [&](auto& owner) { return state.monitor(owner.first).run == id; });
            for (const MonitorId monitor : starting) counters.step_owners->try_emplace(monitor);
        }
    }
    for (const MonitorId monitor_id : state.runs.at(id).monitors) {
        Monitor& monitor = state.monitor(monitor_id);
        monitor.start_ns = monitor.levels_ns = state.round_ns;
        monitor.core.interval = monitor.core.total = {};
        monitor.core.missed = false;
        // Until its CPUs were watched, the time of their neighbours was added to theirs. So none of
        // the lines that it has been credited with so far are surely its own.
        if (monitor.target.kind == TargetKind::kCpu)
            for (auto& [place, contact] : monitor.footprint.contacts) contact.others.reset();
        // A cgroup or a name that a census has found empty, and that has not run, has no older
        // lines. A task that has just exited may have.
        const bool may_be_empty = monitor.target.kind == TargetKind::kCgroup || monitor.by_name();
        const bool unused = monitor.exited && !monitor.had_members && monitor.ran_ns == 0;
        if (may_be_empty && unused && monitor.footprint.elsewhere == Reason::kLateAttach)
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
    for (auto& [id, run] : state.runs) {
        std::erase_if(run.monitors, gone);
        std::erase_if(run.matches, [&](const auto& match) { return gone(match.second); });
    }
    std::erase_if(state.monitors, [&](const Monitor* monitor) { return gone(monitor->id); });
    for (const MonitorId id : monitors) {
        ledger.publish_monitor(id, std::nullopt);
        state.runs.at(state.monitor(id).run).by_name.erase(state.monitor(id).info.name);
        state.by_id[id].reset();
    }
    plan_soon(state, Why::kMisplaced);
}

}  // namespace rdt
