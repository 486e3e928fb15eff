// What the engine does each time it wakes. docs/architecture.md walks through it.
#include <algorithm>

#include "engine/local_engine.h"
#include "machine/slot_name.h"

namespace rdt {

Result<> LocalEngine::tick(Agenda asked) {
    const Observation seen = observe();
    const Agenda agenda = schedule_.agenda(seen, asked);
    // This visits every thread, so it comes before the lock is taken.
    if (agenda.report) waits_.list_open();
    TRY(plan_and_read(agenda));
    core_events_.follow_shortage(allocator_.waiting_monitors() > 0);
    // Dropping this lease tells an engine that is leaving that its slots have been read.
    if (tracker_.mounted()) machine_.resctrl->hold_lease(kReadingLease, !seen.others_leaving);
    if (seen.unmounted) hold_.detach();
    report(agenda);
    TRY(labels_.flush());
    if (options_.verify_each_tick) verify();
    return {};
}

Observation LocalEngine::observe() {
    Observation seen;
    time_.advance_to(machine_.clock->now_ns());
    schedule_.begin_tick();
    const bool mounts_changed = machine_.clock->acknowledge();
    const LedgerReader::Signals signals = ledger_reader_.take_signals();
    seen.unscanned_exits = !classifier_.has_seen_exits(ledger_reader_.exits());

    // The kernel's last hotplug callback comes a moment before sysfs is complete, so a hotplug is
    // always followed by a second look.
    const bool recheck = schedule_.recheck_due();
    bool again = signals.hotplug;
    if (signals.hotplug || recheck) again = !follow_topology() || again;
    if (options_.counters && (mounts_changed || recheck)) again = hold_.follow_mount(seen) || again;
    if (recheck || again) schedule_.set_recheck(again);

    if (tracker_.mounted()) {
        seen.others_leaving = machine_.resctrl->leased_by_others(kLeavingLease);
        std::ignore = tracker_.scan();
        reserve_.watch();
    }
    if (signals.group_exit &&
        std::ranges::count(groups_.all(), GroupKind::kForeign, &Group::kind) > 0)
        schedule_.rescue_soon();
    ledger_reader_.snapshot();
    ledger_reader_.digest();
    return seen;
}

Result<> LocalEngine::follow_topology() {
    const Result<> updated = cpus_.update();
    core_events_.doubt_cpus(!updated);
    TRY(updated);
    core_events_.follow_cpus();
    schedule_.plan_soon(PlanFor::kMisplacedTask);
    return tracker_.follow_domains();
}

Result<> LocalEngine::plan_and_read(const Agenda& agenda) {
    Clock& clock = *machine_.clock;
    ResctrlLock lock(*machine_.clock, *machine_.resctrl);
    const uint64_t cpu_ns = clock.cpu_ns();
    const Plan plan = agenda.plan ? TRY(make_plan(lock)) : Plan();
    TRY(mover_.move(plan.out, lock));
    const uint64_t plan_cpu_ns = clock.cpu_ns() - cpu_ns;

    std::optional<Round> round;
    if (agenda.read || !plan.handovers.empty() || !plan.resize.remove.empty()) {
        round = sampler_.read(agenda, plan, lock);
        cost_.count_cpu_time();
    }
    TRY(mover_.move(plan.in, lock));

    time_.advance_to(clock.now_ns());
    if (round) accountant_.account(*round);
    if (agenda.plan) {
        allocator_.hand_over(plan.handovers, plan.in);
        TRY(mover_.remove_slots(plan, lock));
        mover_.publish_slots();
    }
    time_.advance_to(clock.now_ns());
    if (!agenda.plan) return {};

    had_newcomers_ = plan.newcomers;
    PlanOutcome outcome{.cpu_ns = plan_cpu_ns,
                        .newcomers = plan.newcomers,
                        .locked_out = hold_.locked_out(),
                        .tasks_in_transit = classifier_.saw_tasks_in_transit(),
                        .unbalanced = allocator_.is_unbalanced(plan)};
    if (!plan.handovers.empty()) outcome.moves_of_turn = plan.out.size() + plan.in.size();
    schedule_.end_plan(outcome);
    return {};
}

// Finds every thread and CPU, and decides where each belongs. The plan is empty while another
// program holds the lock, or the machine cannot be scanned. Counting goes on, and changes wait.
Result<Plan> LocalEngine::make_plan(ResctrlLock& lock) {
    ledger_reader_.catch_up();
    schedule_.begin_plan();
    TaskScan scan;
    uint32_t free_counters = 0;
    last_scan_ = [&]() -> Result<> {
        scan.threads = TRY(machine_.ledger->threads(false));
        if (tracker_.mounted() && tracker_.features().assignable)
            free_counters = TRY(machine_.resctrl->free_counters());
        scan.groups_of_cpus = TRY(tracker_.read_groups_of_cpus());
        return {};
    }();
    if (!last_scan_) {
        schedule_.plan_soon(PlanFor::kRetry);
        return Plan();
    }
    schedule_.note_threads(scan.threads.size());
    cgroups_.follow();  // The scan may show the scope of a cgroup that was born just now.
    std::vector<Member> members = classifier_.classify(scan, ledger_reader_.exits());
    TRY(labels_.flush());
    classifier_.refresh_cpus(scan);
    mover_.refresh_default_rmids();
    if (!tracker_.mounted() || !hold_.lock_for_changes(lock)) return Plan();

    Plan plan = allocator_.plan_slots(std::move(members), free_counters);
    TRY(mover_.create_slots(plan, lock));
    allocator_.plan_moves(plan);
    return plan;
}

// A monitor ends only after a round that read occupancy, so that its summary is up to date.
void LocalEngine::report(const Agenda& agenda) {
    if (agenda.occupancy) {
        factory_.remove(names_.follow());
        schedule_.await_names(std::ranges::any_of(monitors_.all(), &Monitor::hidden));
    }
    if (schedule_.round_read_occupancy()) factory_.remove(reporter_.report_ended_monitors());
    if (agenda.report && !schedule_.round_stalled()) reporter_.report_due();
}

void LocalEngine::verify() const {
    monitors_.verify();
    schedule_.verify();
    cpus_.verify();
    labels_.verify();
    cells_.verify(monitors_);
    tracker_.verify();
    hold_.verify();
    waits_.verify();
    ledger_reader_.verify();
    classifier_.verify();
    allocator_.verify();
    sampler_.verify();
    reporter_.verify();
}

}  // namespace rdt
