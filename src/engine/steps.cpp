// What the engine does each time it wakes: notice changes, regroup if need be, read if it is time.
#include <algorithm>

#include "engine/local_engine.h"
#include "machine/linux/mounts.h"

namespace rdt {
namespace {

constexpr uint64_t kGlanceNs = 100 * kMillisecond;  // at the ledger alone, which is nearly free
constexpr uint64_t kThoroughNs = 10 * kSecond;

}  // namespace

Result<> LocalEngine::follow_mount() {
    if (groups_.resctrl() != nullptr && !groups_.resctrl()->mounted()) {
        // Our hold keeps the file system alive, so the last bytes can still be read.
        TRY(step({.read = true, .levels = true, .thorough = true}));
        detach();
        roster_.tell_all(
            {.kind = EventKind::kUnmounted,
             .detail = "resctrl was unmounted; counting resumes when it is mounted again"});
        regroup_ = true;
    }
    if (groups_.resctrl() != nullptr) return {};
    const auto mount = find_mount("resctrl");
    auto resctrl = mount ? ResctrlFs::at(*mount) : fail(ENOENT, "not mounted");
    const auto lock = resctrl ? resctrl->try_lock(true) : std::nullopt;
    remount_ = resctrl && !lock;
    if (!lock) return {};
    // Time so far belongs to the gap, though the new groups have the old RMIDs.
    TRY(step({.read = true}));
    TRY(attach(std::move(*resctrl), *lock));
    groups_.spoil_all(Reason::kUnmounted);
    roster_.tell_all({.kind = EventKind::kMounted, .detail = "resctrl is mounted again"});
    return {};
}

Result<> LocalEngine::follow_hotplug() {
    for (const Event& event : domains_.update(TRY(read_topology()))) {
        roster_.tell_all(event);
        for (Monitor* monitor : roster_.all())
            if (monitor->core && event.kind == EventKind::kCpuOnline)
                monitor->core->cpu_came_online(event.cpu.value_or(0));
    }
    for (int cpu = 0; std::cmp_less(cpu, ledger_->cpus().size()); cpu++)
        ledger_->set_online(cpu, domains_.is_online(cpu));
    groups_.follow_hotplug();
    regroup_ = true;
    return {};
}

Result<> LocalEngine::follow_machine() {
    const bool mounts_changed = alarm_.acknowledge();
    const ledger_signals before = std::exchange(signals_, ledger_->rearm());
    regroup_ = regroup_ || signals_.regroups != before.regroups;
    exits_ = exits_ || signals_.exits != before.exits;
    cgroups_changed_ = cgroups_changed_ || signals_.cgroups != before.cgroups;

    // The last hotplug callback comes a moment before sysfs is complete, so look once more.
    const bool hotplug = signals_.hotplugs != before.hotplugs;
    if (hotplug || now_ns() >= hotplug_due_ns_) {
        hotplug_due_ns_ = hotplug ? now_ns() + kGlanceNs : UINT64_MAX;
        TRY(follow_hotplug());
    }
    if (options_.counters && (mounts_changed || remount_)) TRY(follow_mount());
    return {};
}

Result<> LocalEngine::scan(bool fresh) {
    const Groups::Changes changes = TRY(groups_.scan(fresh));
    for (const Group& slot : changes.lost_slots)
        roster_.tell(
            cells_.monitors(slot.cell),
            {.kind = EventKind::kGroupRemoved,
             .detail = fmt::format("its group {} was removed; making another", slot.name())});
    if (changes.any) cells_.groups_changed();
    regroup_ = regroup_ || changes.any;
    return {};
}

void LocalEngine::start_monitors() {
    for (Monitor* monitor : roster_.all()) {
        if (monitor->start_ns != 0) continue;
        monitor->start_ns = monitor->levels_ns = rounds_.time_ns();

        // What already ran has lines in the cache under other RMIDs.
        if (monitor->target.kind != TargetKind::kCommand && !monitor->exited)
            groups_.footprints().set_late(monitor->id);
        if (monitor->run->start_ns != 0)
            roster_.tell({&monitor->id, 1}, {.kind = EventKind::kMonitorAdded,
                                             .time_ns = monitor->start_ns,
                                             .detail = "its cgroup has appeared",
                                             .added = monitor->info});
    }
}

void LocalEngine::end_monitors() {
    if (ending_.empty()) return;
    for (const MonitorId id : ending_) {
        reporter_.last_sample_and_summary(roster_[id], cost());
        if (roster_[id].start_ns != 0)
            roster_.tell({&id, 1},
                         {.kind = EventKind::kMonitorEnded, .detail = "its cgroup has gone"});
    }
    targets_.remove(std::exchange(ending_, {}));
    regroup_ = true;
}

Result<> LocalEngine::regroup_and_read(Step step, uint64_t now) {
    const bool regroup = (regroup_ && now >= regroup_after_ns_) || now >= placement_.due_ns() ||
                         (exits_ && now >= exits_after_ns_);
    const ResctrlFs* resctrl = groups_.resctrl();
    // Reading goes on without the lock, rather than stop for as long as someone holds it.
    if (resctrl != nullptr && !step.lock && (regroup || step.read))
        step.lock = resctrl->try_lock(regroup);
    const bool may_change = step.lock || resctrl == nullptr;

    if (regroup) {
        TRY(placement_.prepare(rounds_.count(), may_change));
        // Before a monitor starts, catch the children that were forked while their parents moved.
        for (int pass = 0; pass < 10 && roster_.any_unstarted() && placement_.moved() &&
                           placement_.leaving().empty();
             pass++) {
            journal_.collect();
            TRY(placement_.prepare(rounds_.count(), may_change));
        }
        const uint64_t done = now_ns();
        regroup_after_ns_ =
            done + (may_change ? std::max(kMillisecond, 4 * (done - now)) : 10 * kMillisecond);
        exits_ = survey_.saw_dying();
        exits_after_ns_ = done + (50 * (done - now));
        regroup_ = !may_change || (placement_.moved() && placement_.due_ns() == UINT64_MAX);
        note_lock(may_change, now);
    }

    const std::vector<Rmid> leaving = placement_.leaving();
    if (regroup && step.lock && leaving.empty()) step.lock->share();
    const bool starting = regroup && roster_.any_unstarted();
    if (step.read || starting || !leaving.empty()) {
        const bool thorough = step.thorough || starting || now >= thorough_ns_ + kThoroughNs;
        if (thorough) thorough_ns_ = now;
        if (step.levels) levels_ns_ = now;
        if (rounds_.run({thorough, step.levels, leaving})) TRY(scan(false));
        if (starting && !placement_.fills_new_monitor()) start_monitors();
    }
    if (regroup) TRY(placement_.complete());
    if (roster_.any_unstarted()) regroup_ = true;
    return {};
}

void LocalEngine::note_lock(bool held, uint64_t now) {
    if (held || locked_out_ns_ == 0) locked_out_ns_ = held ? 0 : now;
    if (held) lock_reported_ = false;
    if (held || now < locked_out_ns_ + kSecond || std::exchange(lock_reported_, true)) return;
    const std::string holder = groups_.resctrl()->lock_holder();
    roster_.tell_all(
        {.kind = EventKind::kLockWait,
         .detail = fmt::format(
             "{} holds the resctrl lock; counting goes on, but nothing can change RMID", holder),
         .holder = holder});
}

Result<> LocalEngine::step(Step step) {
    const uint64_t now = stepped_ns_ = now_ns();
    if (cgroups_changed_ && now >= regroup_after_ns_) {
        cgroups_changed_ = false;
        const auto changes = TRY(targets_.follow_cgroups());
        ending_ = changes.ended;
        regroup_ = regroup_ || changes.any;
        step.read = step.read || !ending_.empty();
    }
    // Short rounds keep bounds tight, and give a run without samples its mean and peak.
    const bool unsampled = std::ranges::any_of(
        roster_.runs, [](const auto& run) { return run.second.request.interval_ns == 0; });
    if (now >= levels_ns_ + (unsampled ? 2 * kGlanceNs : kSecond + kGlanceNs / 2) ||
        !ending_.empty())
        step.read = step.levels = true;

    const bool farewell = lease_ && lease_->others_leaving();
    step.read = step.read || farewell;

    TRY(scan(true));
    journal_.collect();
    regroup_ = journal_.take_misplaced() || groups_.slots_lack_counters() || regroup_ ||
               survey_.cpus_moved();
    TRY(regroup_and_read(std::move(step), now));
    if (lease_) lease_->set_reading(!farewell);
    end_monitors();
    return {};
}

void LocalEngine::set_alarm() {
    uint64_t wake = std::min(placement_.due_ns(), hotplug_due_ns_);
    if (regroup_ || cgroups_changed_)
        wake = std::min(wake, std::max<uint64_t>(regroup_after_ns_, 1));
    for (const auto& [id, run] : roster_.runs) wake = std::min(wake, run.due_ns);
    // A glance just before a step would be wasted.
    const uint64_t glance = stepped_ns_ + kGlanceNs;
    if (wake > glance + (kGlanceNs / 2)) wake = glance;
    alarm_.set(wake);
}

}  // namespace rdt
