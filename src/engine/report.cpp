// Writes what the meters hold into the runs' outboxes, as of the last round.
#include <algorithm>

#include "engine/steps.h"

namespace rdt {
namespace {

Cost cost_of(const State& state, const Run& run) {
    const Cost& start = run.cost_at_start;
    return {state.cost.cpu_ns - start.cpu_ns, state.cost.reads - start.reads,
            state.cost.lost_records - start.lost_records, run.missed_ticks};
}

std::vector<DomainInfo> domains_of(const State& state) {
    return {state.domains.begin(), state.domains.end()};
}

// Whatever was counted, these figures would not mean what they say.
void blank_untrue(Usage& usage, const ResctrlFeatures& has, bool counts) {
    const auto blank = [&](auto& figure, bool offered, bool redefined) {
        if (!figure) return;
        if (redefined) figure = {Figure::unavailable(Reason::kEventConfig)};
        if (has.sub_numa_misread) figure = {Figure::unavailable(Reason::kSubNuma)};
        if (!offered) figure = {Figure::unavailable(Reason::kUnsupported)};
        if (!counts) figure = {Figure::unavailable(Reason::kNoCounters)};
    };
    // Total minus local also holds the write-backs to local memory.
    if (usage.remote && !has.remote_is_difference && usage.remote->high != 0)
        usage.remote = {.high = usage.remote->high, .reason = Reason::kEventConfig};
    blank(usage.total, has.total, has.total_redefined);
    blank(usage.local, has.local, has.local_redefined);
    blank(usage.remote, has.total && has.local, has.total_redefined || has.local_redefined);
    blank(usage.occupancy, has.occupancy, false);
    if (!counts) usage.running_ns = usage.borrowed_ns = 0;
}

void send(State& state, Sample sample, Monitor& monitor) {
    Run& run = state.runs.at(monitor.run);
    sample.monitor = monitor.info.name;
    sample.kind = monitor.info.kind;
    blank_untrue(sample, state.features, monitor.counts);
    for (DomainUsage& usage : sample.domains) blank_untrue(usage, state.features, monitor.counts);
    add_locations(state, monitor, sample);
    run.outbox.emplace_back(std::move(sample));
}

// Every event has a figure in every sample, if only to say that nothing could be counted.
void complete_core(const State& state, Monitor& monitor, const Events& events) {
    Core& core = monitor.core;
    const bool missed = std::exchange(core.missed, false) ||
                        (monitor.paths.size() > 1 && live_paths(state, monitor).size() > 1);
    for (const std::string& event : monitor.remainder ? std::vector<std::string>() : events.core)
        add_core(core,
                 {{event, missed ? Figure::unavailable(Reason::kUntagged) : Figure::exact(0)}});
}

uint64_t end_of(const State& state, const Monitor& monitor, uint64_t start_ns) {
    const bool ended = monitor.end_ns != 0 && monitor.end_ns <= state.round_ns;
    return ended ? std::max(monitor.end_ns, start_ns + 1) : state.round_ns;
}

void send_sample(State& state, Monitor& monitor, std::span<const DomainInfo> domains) {
    const Run& run = state.runs.at(monitor.run);
    const bool overdue = monitor.found && std::exchange(monitor.found->overdue, false);
    Sample sample{.start_ns = std::max(monitor.start_ns, overdue ? 0 : run.interval_start_ns)};
    sample.end_ns = end_of(state, monitor, sample.start_ns);
    monitor.meter.take_interval(sample, run.request.events, domains);
    complete_core(state, monitor, run.request.events);
    sample.core = std::exchange(monitor.core.interval, {});
    send(state, std::move(sample), monitor);
}

// A summary ends when its target did, so that its rates are the target's.
void send_summary(State& state, Monitor& monitor, std::span<const DomainInfo> domains) {
    const Run& run = state.runs.at(monitor.run);
    Sample sample{.summary = true, .start_ns = monitor.start_ns, .cost = cost_of(state, run)};
    sample.end_ns = end_of(state, monitor, sample.start_ns);
    if (monitor.by_task_id() && monitor.exited && monitor.ran_ns > monitor.start_ns)
        sample.end_ns = std::min(sample.end_ns, monitor.ran_ns);
    monitor.meter.revise(state.membership, 0, state.now_ns);
    monitor.meter.summarize(sample, run.request.events, domains);
    complete_core(state, monitor, run.request.events);
    sample.core = monitor.core.total;
    send(state, std::move(sample), monitor);
}

void send_owners(const State& state, Run& run) {
    Owners owners{run.interval_start_ns, state.round_ns};
    for (const auto& [place, ns] : std::exchange(run.owners, {}))
        owners.shares.push_back({place.first, place.second, ns});
    std::ranges::stable_sort(owners.shares, {}, [](const Owners::Share& share) {
        return std::pair(share.cpu, ~share.busy_ns);
    });
    run.outbox.emplace_back(std::move(owners));
}

Tick tick_of(const State& state, const Run& run, uint64_t start_ns) {
    Tick tick{start_ns, state.round_ns, static_cast<uint32_t>(state.groups.all().size()),
              static_cast<uint32_t>(state.groups.slots()), cost_of(state, run)};
    if (state.supply.waiting > 0 && run.trust == Trust::kRoot) tick.waiting = state.supply.waiting;
    std::vector<std::string> unmatched;
    for (const Pattern& pattern : unmatched_patterns(state, run))
        unmatched.push_back(flag_of(pattern));
    if (!unmatched.empty()) tick.unmatched = std::move(unmatched);
    return tick;
}

bool started(const State& state, const Monitor& monitor) {
    return monitor.start_ns != 0 && monitor.start_ns < state.round_ns && !monitor.hidden();
}

// resctrl reads a counter on a CPU of its L3, and holds one mutex for the whole machine meanwhile.
void report_missed_ticks(State& state, Run& run) {
    run.missed_reported_ns = state.now_ns;
    run.outbox.emplace_back(Event{
        EventKind::kTicksMissed, "", state.now_ns,
        fmt::format("ticks missed so far: {}; a sample covers all the time since the one before",
                    run.missed_ticks)});
    // One slow read may as well mean that this process was stopped.
    const Domain& slowest = *std::ranges::max_element(state.domains, {}, &Domain::slow_reads);
    uint64_t slow_reads = 0;
    for (const Domain& domain : state.domains) slow_reads += domain.slow_reads;
    if (slowest.slow_reads < 3 || slowest.slow_reads * 5 < slow_reads * 4) return;
    tell_all(state, {.kind = EventKind::kSlowRead,
                     .detail = fmt::format("{} reads of L3 {} took {} ms, and held up all others; "
                                           "the kernel makes them on one CPU of that L3, "
                                           "so look for a real-time task there that never yields",
                                           slowest.slow_reads, slowest.l3,
                                           slowest.slow_ns / kMillisecond)});
    for (Domain& domain : state.domains) domain.slow_reads = domain.slow_ns = 0;
}

void set_due(Run& run, uint64_t due_ns) {
    const uint64_t margin_ns = run.request.interval_ns / 10;
    const uint64_t end_ns = run.start_ns + run.request.duration_ns.value_or(0);
    const bool at_end = due_ns + margin_ns > end_ns && due_ns < end_ns + margin_ns;
    run.due_ns = due_ns + (at_end ? run.request.interval_ns : 0);
}

}  // namespace

void report_header(State& state, RunId id, uint64_t realtime_ns) {
    Run& run = state.runs.at(id);
    run.start_ns = run.interval_start_ns = state.round_ns;
    if (run.request.interval_ns != 0) set_due(run, run.start_ns + run.request.interval_ns);
    Header header{.engine = state.name,
                  .time_ns = run.start_ns,
                  .realtime_ns = realtime_ns,
                  .interval_ns = run.request.interval_ns,
                  .counters = run.request.counters,
                  .events = run.request.events,
                  .rmids = run.request.counters ? state.features.rmids : 0,
                  .domains = domains_of(state)};
    if (run.request.counters) header.unit_bytes = state.features.unit_bytes;
    for (const MonitorId monitor : run.monitors)
        if (!state.monitor(monitor).remainder && !state.monitor(monitor).hidden())
            header.monitors.push_back(state.monitor(monitor).info);
    run.outbox.emplace(run.outbox.begin(), std::move(header));
}

void report_interval(State& state, Run& run) {
    const std::vector<DomainInfo> domains = domains_of(state);
    run.outbox.reserve(run.outbox.size() + run.monitors.size() + 2);
    for (const MonitorId id : run.monitors)
        if (started(state, state.monitor(id))) send_sample(state, state.monitor(id), domains);
    if (run.request.owners) send_owners(state, run);
    run.outbox.emplace_back(
        tick_of(state, run, std::exchange(run.interval_start_ns, state.round_ns)));
}

void report_due(State& state) {
    for (auto& [id, run] : state.runs) {
        if (run.due_ns > state.round_ns) continue;
        const uint64_t missed = (state.round_ns - run.due_ns) / run.request.interval_ns;
        set_due(run, run.due_ns + ((missed + 1) * run.request.interval_ns));
        run.missed_ticks += missed;
        if (missed > 0 && state.now_ns >= run.missed_reported_ns + kSecond)
            report_missed_ticks(state, run);
        report_interval(state, run);
    }
}

void report_monitor_end(State& state, Monitor& monitor, const std::string& why) {
    if (monitor.start_ns == 0 || monitor.hidden()) return;
    const std::vector<DomainInfo> domains = domains_of(state);
    if (state.runs.at(monitor.run).sampled) send_sample(state, monitor, domains);
    send_summary(state, monitor, domains);
    tell(state, {&monitor.id, 1}, {.kind = EventKind::kMonitorEnded, .detail = why});
}

Monitors report_ended(State& state) {
    Monitors ended;
    if (state.schedule.levels_ns != state.round_ns) return ended;  // its occupancy would be stale
    for (Monitor* monitor : state.monitors) {
        if (monitor->end_ns == 0 || monitor->end_ns > state.round_ns) continue;
        ended.push_back(monitor->id);
        report_monitor_end(state, *monitor, "its cgroup has gone");
    }
    return ended;
}

void report_end(State& state, Run& run) {
    run.episodes.flush(kNever, run.outbox);
    if (run.sampled) report_interval(state, run);
    const std::vector<DomainInfo> domains = domains_of(state);
    for (const MonitorId id : run.monitors)
        if (started(state, state.monitor(id))) send_summary(state, state.monitor(id), domains);
    run.outbox.emplace_back(End{tick_of(state, run, run.start_ns)});
}

}  // namespace rdt
