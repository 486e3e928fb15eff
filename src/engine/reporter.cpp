#include "engine/reporter.h"

#include <algorithm>

#include "base/clock.h"

namespace rdt {
namespace {

Cost cost_of(const Run& run, const Cost& cost) {
    return {cost.cpu_ns - run.cost_at_start.cpu_ns, cost.reads - run.cost_at_start.reads,
            cost.lost_records - run.cost_at_start.lost_records, run.missed_ticks};
}

void blank_missing(Usage& usage, const ResctrlFeatures& has, Reason reason) {
    const Figure none = Figure::unavailable(reason);
    if (usage.total && !has.total) usage.total = none;
    if (usage.local && !has.local) usage.local = none;
    if (usage.remote && !(has.total && has.local)) usage.remote = none;
    if (usage.occupancy && !has.occupancy) usage.occupancy = Occupancy{none};
    if (reason == Reason::kNoCounters) usage.running_ns = usage.borrowed_ns = 0;
}

}  // namespace

void Reporter::header(Run& run) {
    run.start_ns = run.interval_start_ns = rounds_.time_ns();
    const uint64_t since_ns = now_ns() - run.start_ns;
    Header header{.engine = engine_,
                  .time_ns = run.start_ns,
                  .realtime_ns = now_ns(CLOCK_REALTIME) - since_ns,
                  .interval_ns = run.request.interval_ns,
                  .counters = run.request.counters,
                  .events = run.request.events,
                  .rmids = run.request.counters ? groups_.features().rmids : 0,
                  .domains = domains_.all()};
    for (const MonitorId id : run.monitors)
        if (!roster_[id].remainder) header.monitors.push_back(roster_[id].info);
    run.outbox.emplace(run.outbox.begin(), std::move(header));
}

std::optional<uint64_t> Reporter::allowed_bytes(const Sample& sample) {
    if (groups_.resctrl() == nullptr) return std::nullopt;
    if (rounds_.time_ns() > allowed_ns_ + kSecond) {
        allowed_ns_ = rounds_.time_ns();
        allowed_.clear();
        for (const auto& [rmid, group] : groups_.all())
            if (group.kind == GroupKind::kControl)
                allowed_[group.name()] = groups_.resctrl()->allowed(group.path);
    }
    uint64_t bytes = 0;
    for (size_t domain = 0; domain < sample.domains.size(); domain++) {
        const DomainUsage& usage = sample.domains[domain];
        if (usage.enabled_ns == 0 && (!usage.occupancy || usage.occupancy->value.value_or(0) == 0))
            continue;
        double share = 0;
        for (const std::string& name : sample.classes)
            share = std::max(share, allowed_[name][usage.l3]);
        bytes +=
            static_cast<uint64_t>(share * static_cast<double>(domains_.all()[domain].size_bytes));
    }
    return bytes == 0 ? std::nullopt : std::optional(bytes);
}

void Reporter::finish(Sample sample, const Monitor& monitor, const std::set<std::string>& classes) {
    sample.monitor = monitor.info.name;
    sample.kind = monitor.info.kind;
    sample.end_ns = rounds_.time_ns();
    const ResctrlFeatures has = monitor.counts() ? groups_.features() : ResctrlFeatures();
    const Reason missing = monitor.counts() ? Reason::kUnsupported : Reason::kNoCounters;
    blank_missing(sample, has, missing);
    for (DomainUsage& usage : sample.domains) blank_missing(usage, has, missing);
    if (monitor.counts()) sample.classes = {classes.begin(), classes.end()};
    sample.allowed_bytes = allowed_bytes(sample);
    if (!monitor.remainder)
        for (const std::string& event : monitor.run->request.events.core)
            sample.core.try_emplace(event, Figure::unavailable(Reason::kCounterError));
    monitor.run->outbox.emplace_back(std::move(sample));
}

void Reporter::sample(Monitor& monitor) {
    Sample sample{.start_ns = std::max(monitor.start_ns, monitor.run->interval_start_ns)};
    monitor.meter.take_interval(sample, monitor.run->request.events, domains_.all());
    if (monitor.core) sample.core = monitor.core->read();
    finish(std::move(sample), monitor, monitor.classes);
}

void Reporter::summary(Monitor& monitor, const Cost& cost) {
    Sample sample{
        .summary = true, .start_ns = monitor.start_ns, .cost = cost_of(*monitor.run, cost)};
    monitor.meter.revise(cells_.membership(), rounds_.rates(), 0);
    monitor.meter.summarize(sample, monitor.run->request.events, domains_.all());
    if (monitor.core) {
        if (!monitor.run->sampled) monitor.core->read();
        sample.core = monitor.core->total();
    }
    finish(std::move(sample), monitor, monitor.all_classes);
}

void Reporter::owners(Run& run) {
    Owners owners{run.interval_start_ns, rounds_.time_ns()};
    for (const auto& [place, ns] : std::exchange(run.owners, {}))
        owners.shares.push_back({place.first, place.second, ns});
    std::ranges::stable_sort(owners.shares, {}, [](const Owners::Share& share) {
        return std::pair(share.cpu, ~share.busy_ns);
    });
    run.outbox.emplace_back(std::move(owners));
}

Tick Reporter::tick(const Run& run, uint64_t start_ns, const Cost& cost) const {
    return {start_ns, rounds_.time_ns(), static_cast<uint32_t>(groups_.all().size()),
            static_cast<uint32_t>(groups_.slots().size()), cost_of(run, cost)};
}

void Reporter::interval(Run& run, const Cost& cost) {
    for (const MonitorId id : run.monitors)
        if (roster_[id].start_ns != 0 && roster_[id].start_ns < rounds_.time_ns())
            sample(roster_[id]);
    if (run.request.owners) owners(run);
    run.outbox.emplace_back(
        tick(run, std::exchange(run.interval_start_ns, rounds_.time_ns()), cost));
}

void Reporter::last_sample_and_summary(Monitor& monitor, const Cost& cost) {
    if (monitor.start_ns == 0) return;
    if (monitor.run->sampled) sample(monitor);
    summary(monitor, cost);
}

void Reporter::end(Run& run, const Cost& cost) {
    run.episodes.flush(UINT64_MAX, run.outbox);
    if (run.sampled) interval(run, cost);
    for (const MonitorId id : run.monitors)
        if (roster_[id].start_ns != 0) summary(roster_[id], cost);
    run.outbox.emplace_back(End{tick(run, run.start_ns, cost)});
}

}  // namespace rdt
