#include "engine/reporter.h"

#include <algorithm>
#include <utility>

namespace rdt {
namespace {

// Takes out the figures that would not mean what their names say, whatever was counted.
void blank_untrue(Usage& usage, const ResctrlFeatures& has, bool uses_counters) {
    const auto blank = [&](auto& figure, bool offered, bool redefined) {
        if (!figure) return;
        if (redefined) figure = {Figure::unavailable(Reason::kEventConfig)};
        if (has.sub_numa_misread) figure = {Figure::unavailable(Reason::kSubNuma)};
        if (!offered) figure = {Figure::unavailable(Reason::kUnsupported)};
        if (!uses_counters) figure = {Figure::unavailable(Reason::kNoCounters)};
    };
    // On AMD, total minus local also holds the write-backs to local memory. It is only a bound.
    if (usage.remote && !has.remote_is_difference && usage.remote->high != 0)
        usage.remote = {.high = usage.remote->high, .reason = Reason::kEventConfig};
    blank(usage.total, has.total, has.total_redefined);
    blank(usage.local, has.local, has.local_redefined);
    blank(usage.remote, has.total && has.local, has.total_redefined || has.local_redefined);
    blank(usage.occupancy, has.occupancy, false);
    if (!uses_counters) usage.running_ns = usage.borrowed_ns = 0;
}

// An interval that would end just as the run does is left to the run's last samples.
void set_due(Run& run, uint64_t due_ns) {
    const uint64_t margin_ns = run.request.interval_ns / 10;
    const uint64_t end_ns = run.start_ns + run.request.duration_ns.value_or(0);
    const bool at_end = due_ns + margin_ns > end_ns && due_ns < end_ns + margin_ns;
    run.due_ns = due_ns + (at_end ? run.request.interval_ns : 0);
}

}  // namespace

Reporter::Reporter(const EngineTime& time, const CostMeter& cost, MonitorTable& monitors,
                   const Schedule& schedule, const CpuTable& cpus, const Groups& groups,
                   const Cells& cells, const GroupTracker& tracker, CounterReads& reads,
                   const PatternMatcher& patterns, const Allocator& allocator,
                   const ClassLimits& limits, WaitLog& waits)
    : time_(time),
      cost_(cost),
      monitors_(monitors),
      schedule_(schedule),
      cpus_(cpus),
      groups_(groups),
      cells_(cells),
      tracker_(tracker),
      reads_(reads),
      patterns_(patterns),
      allocator_(allocator),
      limits_(limits),
      waits_(waits) {}

void Reporter::report_header(Run& run, const std::string& engine, uint64_t realtime_ns) {
    ensure(!run.started(), "a run has one header");
    const Request& request = run.request;
    run.start_ns = run.interval_start_ns = time_.round_ns();
    if (request.interval_ns != 0) set_due(run, run.start_ns + request.interval_ns);
    Header header{.engine = engine,
                  .time_ns = run.start_ns,
                  .realtime_ns = realtime_ns,
                  .interval_ns = request.interval_ns,
                  .counters = request.counters,
                  .events = request.events,
                  .rmids = request.counters ? tracker_.features().rmids : 0,
                  .domains = cpus_.domains()};
    if (request.counters) header.unit_bytes = tracker_.features().unit_bytes;
    if (request.cpu_times && !cpus_.cores().empty()) header.cores = cpus_.cores();
    for (const MonitorId id : run.monitors)
        if (const Monitor& monitor = monitors_[id]; !monitor.is_other && !monitor.hidden())
            header.monitors.push_back(monitor.info);
    run.outbox.emplace(run.outbox.begin(), std::move(header));
}

void Reporter::report_due() {
    for (auto& [id, run] : monitors_.runs()) {
        if (run.due_ns > time_.round_ns()) continue;
        const uint64_t missed = (time_.round_ns() - run.due_ns) / run.interval_ns;
        const uint64_t last_due_ns = run.due_ns + (missed * run.interval_ns);
        const uint64_t next_interval_ns = schedule_.next_interval_ns(run);
        set_due(run, last_due_ns + next_interval_ns);
        run.missed_ticks += missed;
        if (missed > 0 && time_.now_ns() >= run.missed_reported_ns + kSecond)
            report_missed_ticks(id);
        report_interval(run);
        run.interval_ns = next_interval_ns;
    }
}

void Reporter::report_missed_ticks(RunId id) {
    Run& run = monitors_.run(id);
    run.missed_reported_ns = time_.now_ns();
    monitors_.notify_run(
        id, {.kind = EventKind::kTicksMissed,
             .detail = fmt::format(
                 "ticks missed so far: {}; a sample covers all the time since the one before",
                 run.missed_ticks)});
    if (const std::optional<Event> cause = reads_.take_slow_domain()) monitors_.notify_all(*cause);
}

void Reporter::report_interval(Run& run) {
    ensure(run.started(), "samples come after the header");
    run.sampled = true;
    run.outbox.reserve(run.outbox.size() + run.monitors.size() + 2);
    for (const MonitorId id : run.monitors)
        if (is_reported(monitors_[id])) send_sample(monitors_[id]);
    if (run.request.owners) send_owners(run);
    Tick tick = tick_of(run, std::exchange(run.interval_start_ns, time_.round_ns()));
    if (run.interval_ns != run.request.interval_ns) tick.interval_ns = run.interval_ns;
    run.outbox.emplace_back(std::move(tick));
}

void Reporter::report_monitor_end(Monitor& monitor, const std::string& why) {
    if (!monitor.started() || monitor.hidden()) return;
    if (monitors_.run(monitor.run).sampled) send_sample(monitor);
    send_summary(monitor);
    monitors_.notify(monitor, {.kind = EventKind::kMonitorEnded, .detail = why});
}

Monitors Reporter::report_ended_monitors() {
    Monitors ended;
    for (Monitor* monitor : monitors_.all()) {
        if (monitor->end_ns == 0 || monitor->end_ns > time_.round_ns()) continue;
        ended.push_back(monitor->id);
        report_monitor_end(*monitor, "its cgroup has gone");
    }
    return ended;
}

void Reporter::report_end(Run& run) {
    run.episodes.flush(kNever, run.outbox);
    if (run.sampled) report_interval(run);
    for (const MonitorId id : run.monitors)
        if (is_reported(monitors_[id])) send_summary(monitors_[id]);
    run.outbox.emplace_back(End{tick_of(run, run.start_ns)});
}

bool Reporter::is_reported(const Monitor& monitor) const {
    return monitor.started() && monitor.start_ns < time_.round_ns() && !monitor.hidden();
}

uint64_t Reporter::end_of(const Monitor& monitor, uint64_t start_ns) const {
    const bool ended = monitor.end_ns != 0 && monitor.end_ns <= time_.round_ns();
    return ended ? std::max(monitor.end_ns, start_ns + 1) : time_.round_ns();
}

void Reporter::send_sample(Monitor& monitor) {
    const Run& run = monitors_.run(monitor.run);
    const bool from_birth = monitor.origin && std::exchange(monitor.origin->was_hidden, false);
    Sample sample{.start_ns = std::max(monitor.start_ns, from_birth ? 0 : run.interval_start_ns)};
    sample.end_ns = end_of(monitor, sample.start_ns);
    monitor.meter.take_interval(sample, {run.request.events, cpus_.domains(), run.abridged});
    send(std::move(sample), monitor);
}

// A summary ends when its target did, so that its rates are the target's.
void Reporter::send_summary(Monitor& monitor) {
    const Run& run = monitors_.run(monitor.run);
    Sample sample{.summary = true, .start_ns = monitor.start_ns, .cost = cost_of(run)};
    sample.end_ns = end_of(monitor, sample.start_ns);
    if (has_task_ids(monitor.target.kind) && monitor.exited &&
        monitor.last_ran_ns > monitor.start_ns)
        sample.end_ns = std::min(sample.end_ns, monitor.last_ran_ns);
    monitor.meter.revise(cells_.membership(), 0, time_.now_ns());
    monitor.meter.summarize(sample, {run.request.events, cpus_.domains(), run.abridged});
    send(std::move(sample), monitor);
}

// Adds all that a sample and a summary have in common, and moves it to the outbox.
void Reporter::send(Sample&& sample, Monitor& monitor) {
    Run& run = monitors_.run(monitor.run);
    sample.monitor = monitor.info.name;
    sample.kind = monitor.info.kind;
    blank_untrue(sample, tracker_.features(), monitor.uses_counters);
    for (DomainUsage& usage : sample.domains)
        blank_untrue(usage, tracker_.features(), monitor.uses_counters);

    waits_.add_to(sample, monitor);
    const std::vector<std::string>& core = run.request.events.core;
    sample.core = sample.summary ? monitor.core.summarize(core) : monitor.core.take_interval(core);

    const Locations& locations =
        sample.summary ? monitor.locations.summarize() : monitor.locations.end_interval();
    if (monitor.follows_processes())
        sample.cpus.emplace(locations.cpus.begin(), locations.cpus.end());
    if (run.request.cpu_times && (follows_tasks(monitor.target.kind) || monitor.is_other))
        sample.cpu_times = locations.cpu_times();
    if (monitor.uses_counters) {
        sample.classes = {locations.class_names.begin(), locations.class_names.end()};
        limits_.add_to(sample, monitor, locations);
    }
    if (!sample.summary) monitor.locations.begin_interval();
    run.outbox.emplace_back(std::move(sample));
}

void Reporter::send_owners(Run& run) {
    Owners owners{run.interval_start_ns, time_.round_ns()};
    for (const auto& [place, ns] : std::exchange(run.owners, {}))
        owners.shares.push_back({place.first, place.second, ns});
    std::ranges::stable_sort(owners.shares, {}, [](const Owners::Share& share) {
        return std::pair(share.cpu, ~share.busy_ns);
    });
    run.outbox.emplace_back(std::move(owners));
}

Cost Reporter::cost_of(const Run& run) const {
    const Cost& now = cost_.total();
    const Cost& start = run.cost_at_start;
    return {now.cpu_ns - start.cpu_ns, now.reads - start.reads,
            now.lost_records - start.lost_records, run.missed_ticks};
}

Tick Reporter::tick_of(const Run& run, uint64_t start_ns) const {
    Tick tick{start_ns, time_.round_ns(), static_cast<uint32_t>(groups_.all().size()),
              static_cast<uint32_t>(groups_.slots()), cost_of(run)};
    if (allocator_.waiting_monitors() > 0 && run.trust == Trust::kRoot)
        tick.waiting = allocator_.waiting_monitors();
    std::vector<std::string> unmatched;
    for (const Pattern& pattern : patterns_.unmatched(run)) unmatched.push_back(flag_of(pattern));
    if (!unmatched.empty()) tick.unmatched = std::move(unmatched);
    return tick;
}

void Reporter::verify() const {
    for (const auto& [id, run] : monitors_.runs()) {
        ensure(run.start_ns <= run.interval_start_ns && run.interval_start_ns <= time_.round_ns(),
               "an interval begins at a round of its run");
        ensure(run.due_ns == kNever || run.request.interval_ns != 0,
               "only a run with an interval has samples due");
    }
}

}  // namespace rdt
