#include "engine/targets.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "machine/linux/mounts.h"
#include "machine/linux/names.h"

namespace rdt {

Result<const CgroupFs*> Targets::cgroups() {
    if (!cgroups_) cgroups_ = TRY(CgroupFs::open());
    return &*cgroups_;
}

Result<> Targets::check(const Request& request) const {
    if (roster_.all().size() + request.targets.size() > kMaxMonitors)
        return fail(E2BIG, "cannot run more than {} monitors at once; monitor a cgroup above them",
                    kMaxMonitors);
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

Result<> Targets::resolve(Monitor& monitor) {
    Target& target = monitor.target;
    std::ranges::sort(target.ids);
    target.ids.erase(std::ranges::unique(target.ids).begin(), target.ids.end());
    monitor.info.target = fmt::format("{}", fmt::join(target.ids, ","));

    if (target.kind == TargetKind::kCpu) {
        for (const int cpu : target.ids)
            if (!domains_.is_online(cpu))
                return fail(ENODEV, "there is no online CPU {}; this machine has {}", cpu,
                            format_cpu_list(domains_.online()));
        monitor.info.target = format_cpu_list(target.ids);
    } else if (target.kind == TargetKind::kCgroup) {
        monitor.cgroup = TRY(TRY(cgroups())->find(target.path));
        if (monitor.cgroup.ancestors.size() >= LEDGER_MAX_CGROUP_DEPTH)
            return fail(E2BIG, "cannot monitor a cgroup more than {} levels deep",
                        +LEDGER_MAX_CGROUP_DEPTH);
        target.path = monitor.cgroup.path;
        monitor.info.target = target.path.empty() ? "/" : printable(target.path);
    } else if (target.kind == TargetKind::kResctrlGroup) {
        if (groups_.resctrl() == nullptr || !monitor.counts())
            return fail_usage(
                "cannot monitor a resctrl group without counters; drop --no-counters");
        const std::string& mount = groups_.resctrl()->mount();
        const auto path = path_within(mount, target.path);
        const Group* group = path ? groups_.with_path(*path) : nullptr;
        if (group == nullptr)
            return fail(
                ENOENT,
                "there is no resctrl group '{}' with an RMID; give a group's directory under {}",
                printable(target.path), mount);
        target.path = group->path;
        monitor.info.target = group->name();
    }
    return {};
}

Result<> Targets::open_core_counters(Monitor& monitor) {
    const std::vector<std::string>& events = monitor.run->request.events.core;
    if (events.empty() || monitor.remainder) return {};
    if (monitor.target.kind == TargetKind::kCgroup)
        monitor.cgroup_directory = TRY(TRY(cgroups())->directory(monitor.cgroup));
    monitor.core = TRY(PerfCounters::open(monitor.target, monitor.cgroup_directory.get(),
                                          domains_.online(), events));
    return {};
}

Result<> Targets::add(Run& run, Target target, bool globbed) {
    if (roster_.all().size() >= kMaxMonitors)
        return fail(E2BIG, "cannot run more than {} monitors at once; use a narrower pattern",
                    kMaxMonitors);
    const bool pinned = std::ranges::count(run.request.pins, target.name) > 0;
    Monitor draft{.run = &run,
                  .info = {printable(target.name), target.kind, "", pinned},
                  .remainder = target.name == kOtherMonitor && !globbed,
                  .globbed = globbed};
    draft.target = std::move(target);
    TRY(resolve(draft));
    if (!run.names.insert(draft.info.name).second)
        return fail_usage("two monitors are named '{}'; name them with NAME=", draft.info.name);

    Monitor& monitor = roster_.add(std::move(draft));
    Membership& membership = cells_.membership();
    membership.run_of.resize(roster_.id_limit());
    membership.run_of[monitor.id] = run.id;
    if (monitor.remainder) membership.remainders.push_back(monitor.id);
    if (monitor.target.kind == TargetKind::kCpu)
        for (const int cpu : monitor.target.ids) {
            Monitors& monitors = membership.of_cpu[cpu];
            monitors.insert(std::ranges::lower_bound(monitors, monitor.id), monitor.id);
        }
    if (monitor.target.kind == TargetKind::kCgroup)
        TRY(labels_.add_cgroup(monitor.id, monitor.cgroup));
    if (!monitor.of_group()) groups_.footprints().begin_monitor(monitor.id);

    ledger_monitor published{.kind = static_cast<uint32_t>(monitor.info.kind),
                             .pinned = pinned ? 1U : 0U};
    copy_name(monitor.info.name, published.name);
    copy_name(monitor.info.target, published.target);
    if (!monitor.remainder) ledger_.publish_monitor(monitor.id, published);
    return {};
}

Result<> Targets::add_matches(Run& run) {
    for (const std::string& glob : run.request.cgroup_globs)
        for (const std::string& path : TRY(TRY(cgroups())->match(glob))) {
            const std::string name = path.empty() ? "/" : path;
            if (run.names.contains(printable(name))) continue;
            const auto added = add(run, {name, TargetKind::kCgroup, {}, path}, true);
            if (added || added.error().code == ENOENT) continue;
            if (run.start_ns == 0) return Failure(added.error());
            run.outbox.emplace_back(Event{EventKind::kMonitorRefused, printable(name), now_ns(),
                                          added.error().message});
            break;
        }
    return {};
}

Result<> Targets::add_run(Run& run) {
    TRY(check(run.request));
    for (const Target& target : run.request.targets) {
        if (target.kind != TargetKind::kCpu || !target.ids.empty()) {
            TRY(add(run, target, false));
            continue;
        }
        for (const int cpu : domains_.online())
            TRY(add(run, {fmt::format("cpu{}", cpu), TargetKind::kCpu, {cpu}}, false));
    }
    TRY(add_matches(run));
    const bool covered =
        std::ranges::count(run.request.targets, TargetKind::kSystem, &Target::kind) > 0;
    if (run.request.other && !covered && run.trust == Trust::kRoot)
        TRY(add(run, {std::string(kOtherMonitor), TargetKind::kSystem}, false));

    Monitors tasks;
    for (const MonitorId id : run.monitors)
        if (roster_[id].by_task_id()) tasks.push_back(id);
    TRY(labels_.tag_targets(tasks));
    for (const MonitorId id : run.monitors) TRY(open_core_counters(roster_[id]));
    return {};
}

void Targets::remove(Monitors monitors) {
    std::ranges::sort(monitors);
    labels_.forget(monitors);
    cells_.forget(monitors);
    for (const MonitorId id : monitors) {
        std::erase(cells_.membership().remainders, id);
        groups_.footprints().end_monitor(id);
        ledger_.publish_monitor(id, std::nullopt);
        roster_[id].run->names.erase(roster_[id].info.name);
    }
    roster_.remove(monitors);
}

Result<Targets::Changes> Targets::follow_cgroups() {
    Changes changes;
    const uint64_t version = labels_.version();
    if (!cgroups_) return changes;
    for (Monitor* monitor : roster_.all()) {
        if (monitor->target.kind != TargetKind::kCgroup) continue;
        const uint64_t id = cgroups_->id_at(monitor->cgroup.path);
        if (id == 0 && monitor->globbed) changes.ended.push_back(monitor->id);
        if (id == 0 || id == monitor->cgroup.id) continue;
        // A service that restarts gets a new cgroup under the old path.
        const auto cgroup = cgroups_->find(monitor->cgroup.path);
        if (!cgroup) continue;
        TRY(labels_.move_cgroup(monitor->id, std::exchange(monitor->cgroup, *cgroup), *cgroup));
    }
    for (auto& [id, run] : roster_.runs) TRY(add_matches(run));
    // A cgroup that goes again at once has no core counters, which its figures then say.
    for (Monitor* monitor : roster_.all())
        if (monitor->start_ns == 0 && !monitor->core) std::ignore = open_core_counters(*monitor);
    changes.any = labels_.version() != version;
    return changes;
}

}  // namespace rdt
