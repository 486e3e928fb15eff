#include "recording/sum.h"

#include <algorithm>
#include <utility>

#include "output/rows.h"

namespace rdt {
namespace {

Figure missing() { return Figure::unavailable(Reason::kRecordsLost); }

bool same_events(const Sample& a, const Sample& b) {
    return a.total.has_value() == b.total.has_value() &&
           a.local.has_value() == b.local.has_value() &&
           a.remote.has_value() == b.remote.has_value() && a.core.size() == b.core.size();
}

// A sum keeps this many neighbours by name. More cost memory in a recording with many short-lived
// ones, and fewer could lose one that is small in each interval but large in all.
constexpr size_t kSummedNeighbours = 16 * kNamedNeighbours;

void add_waiting(Sample& sum, const Sample& sample) {
    for (const auto time :
         {&Sample::wait_ns, &Sample::throttled_ns, &Sample::interrupt_ns, &Sample::steal_ns})
        if (const std::optional<uint64_t>& ns = sample.*time)
            sum.*time = (sum.*time).value_or(0) + *ns;
    if (sample.cpu_weight) sum.cpu_weight = sample.cpu_weight;
    if (sample.wait_lengths) {
        if (!sum.wait_lengths) sum.wait_lengths.emplace();
        sum.wait_lengths->add(*sample.wait_lengths);
    }
    if (!sample.waits) return;
    if (!sum.waits) sum.waits.emplace();
    add_waits(*sum.waits, *sample.waits);
    if (sum.waits->size() > 2 * kSummedNeighbours) rank_waits(*sum.waits, kSummedNeighbours);
}

void add_cpu_times(Sample& sum, const Sample& sample) {
    if (!sample.cpu_times) return;
    std::vector<CpuTime>& times = sum.cpu_times ? *sum.cpu_times : sum.cpu_times.emplace();
    for (const CpuTime& time : *sample.cpu_times) add_cpu_time(times, time);
}

}  // namespace

void add_cpu_time(std::vector<CpuTime>& times, const CpuTime& time) {
    auto place = std::ranges::lower_bound(times, time.cpu, {}, &CpuTime::cpu);
    if (place == times.end() || place->cpu != time.cpu)
        place = times.insert(place, CpuTime{time.cpu});
    place->busy_ns += time.busy_ns;
}

void SampleSum::Level::add(const std::optional<Occupancy>& reading, uint64_t duration_ns) {
    if (!reading) return;
    last_ = reading;
    peak_ = std::max({peak_, reading->peak, reading->value});
    if (const auto mean = reading->mean ? reading->mean : reading->value) {
        byte_ns_ += static_cast<long double>(*mean) * duration_ns;
        ns_ += duration_ns;
    }
}

std::optional<Occupancy> SampleSum::Level::summary() const {
    std::optional<Occupancy> summary = last_;
    if (!summary) return summary;
    summary->peak = peak_;
    if (ns_ > 0)
        summary->mean = static_cast<uint64_t>(std::min<long double>(byte_ns_ / ns_, UINT64_MAX));
    return summary;
}

SampleSum::Level SampleSum::Level::emptied() const {
    Level empty;
    empty.ns_ = ns_;
    return empty;
}

void SampleSum::extend(uint64_t start_ns, uint64_t end_ns) {
    sum_.start_ns = std::exchange(begun_, true) ? std::min(sum_.start_ns, start_ns) : start_ns;
    sum_.end_ns = std::max(sum_.end_ns, end_ns);
}

void SampleSum::add(const Sample& sample) {
    if (begun_ && !same_events(sum_, sample)) has_gap_ = true;
    extend(sample.start_ns, sample.end_ns);
    ends_in_gap_ = false;
    if (sum_.classes != sample.classes) {
        std::vector<std::string> classes;
        std::ranges::set_union(sum_.classes, sample.classes, std::back_inserter(classes));
        sum_.classes = std::move(classes);
    }
    if (sample.allowed_bytes) sum_.allowed_bytes = sample.allowed_bytes;
    if (sample.busy_ns > 0) sum_.cap = sample.cap;
    if (sample.cpus) {
        std::vector<int> cpus;
        std::ranges::set_union(sum_.cpus.value_or(cpus), *sample.cpus, std::back_inserter(cpus));
        sum_.cpus = std::move(cpus);
    }
    add_cpu_times(sum_, sample);
    add_waiting(sum_, sample);
    lacks_waits_ = lacks_waits_ || !sample.wait_ns;
    const uint64_t duration_ns = sample.end_ns - sample.start_ns;
    add_traffic(sum_, sample);
    for (const DomainUsage& domain : sample.domains) {
        const auto [place, added] = domains_.try_emplace(domain.l3);
        auto& [usage, level] = place->second;
        if (added) level = level_.emptied();  // The earlier samples had nothing in this L3.
        usage.l3 = domain.l3;
        usage.package = domain.package;
        usage.cap = domain.cap;
        // As in the engine, only the classes that it ran in count, unless it never ran there.
        if (domain.mask && usage.busy_ns == 0) usage.mask = domain.mask;
        if (domain.mask && domain.busy_ns > 0) usage.mask = usage.mask.value_or(0) | *domain.mask;
        add_traffic(usage, domain);
        level.add(domain.occupancy, duration_ns);
    }
    level_.add(sample.occupancy, duration_ns);
    for (const auto& [name, figure] : sample.core) {
        Figure& total = sum_.core.try_emplace(name, Figure::exact(0)).first->second;
        total = total + figure;
    }
}

void SampleSum::add_gap(uint64_t start_ns, uint64_t end_ns) {
    has_gap_ = true;
    ends_in_gap_ = ends_in_gap_ || end_ns > sum_.end_ns;
    extend(start_ns, end_ns);
}

void SampleSum::mark_gaps(Usage& usage, const Events& events) const {
    if (!has_gap_) return;
    const auto mark = [](std::optional<Figure>& figure, bool counted) {
        if (figure || counted) figure = figure.value_or(missing()) + missing();
    };
    mark(usage.total, events.total);
    mark(usage.local, events.local);
    mark(usage.remote, events.remote);
    // Occupancy is the last reading, so only a gap at the end takes it away.
    if (ends_in_gap_ && (usage.occupancy || events.occupancy)) {
        const Occupancy read = usage.occupancy.value_or(Occupancy{});
        usage.occupancy = Occupancy{missing(), read.mean, read.peak};
    }
}

Sample SampleSum::summary(const MonitorInfo& monitor, const Events& events) const {
    Sample summary = sum_;
    summary.summary = true;
    summary.monitor = monitor.name;
    summary.kind = monitor.kind;
    summary.occupancy = level_.summary();
    if (lacks_waits_) {
        summary.wait_ns = summary.throttled_ns = std::nullopt;
        summary.waits.reset();
        summary.wait_lengths.reset();
    }
    if (summary.waits) rank_waits(*summary.waits, kNamedNeighbours);
    mark_gaps(summary, events);
    summary.domains.reserve(domains_.size());
    for (const auto& [l3, domain] : domains_) {
        DomainUsage& usage = summary.domains.emplace_back(domain.first);
        usage.occupancy = domain.second.summary();
        mark_gaps(usage, events);
    }
    if (has_gap_)
        for (auto& [name, figure] : summary.core) figure = figure + missing();
    return summary;
}

}  // namespace rdt
