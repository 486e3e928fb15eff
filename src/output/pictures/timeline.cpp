#include "output/pictures/timeline.h"

#include <algorithm>
#include <utility>

#include "output/format.h"
#include "output/units.h"

namespace rdt {
namespace {

template <class Bin>
void merge_into(Timeline::Bins<Bin>& bins, uint64_t index, const Bin& bin) {
    if (const auto [at, fresh] = bins.try_emplace(index, bin); !fresh) at->second.merge(bin);
}

template <class Bin>
void halve(Timeline::Bins<Bin>& bins) {
    for (const auto& [index, bin] : std::exchange(bins, {})) merge_into(bins, index / 2, bin);
}

void halve_each(auto& bins_by_key) {
    for (auto& [key, bins] : bins_by_key) halve(bins);
}

// A process's samples can go on after it has exited.
void end_at(Timeline::Bins<Timeline::MonitorBin>& bins, double seconds) {
    std::erase_if(bins, [&](const auto& it) { return it.second.start >= seconds; });
    for (auto& [index, bin] : bins) bin.end = std::min(bin.end, seconds);
}

}  // namespace

void Band::add(const std::optional<Figure>& figure, double scale, double seconds) {
    if (!figure || seconds <= 0) return;
    const auto weigh = [&](uint64_t number) {
        return static_cast<double>(number) * scale * seconds;
    };
    seconds_ += seconds;
    value_ += weigh(figure->value.value_or(0));
    low_ += weigh(figure->low);
    high_ += weigh(figure->high.value_or(0));
    valued_ = valued_ && figure->value;
    bounded_ = bounded_ && figure->high;
}

void Band::merge(const Band& other) {
    seconds_ += other.seconds_;
    value_ += other.value_;
    low_ += other.low_;
    high_ += other.high_;
    valued_ = valued_ && other.valued_;
    bounded_ = bounded_ && other.bounded_;
}

std::optional<double> Band::value() const {
    return valued_ && !empty() ? std::optional(value_ / seconds_) : std::nullopt;
}

std::optional<double> Band::high() const {
    return bounded_ && !empty() ? std::optional(high_ / seconds_) : std::nullopt;
}

void Timeline::Span::cover(const Span& other) {
    start = std::min(start, other.start);
    end = std::max(end, other.end);
}

void Timeline::MonitorBin::merge(const MonitorBin& other) {
    cover(other);
    occupancy.merge(other.occupancy);
    traffic.merge(other.traffic);
    cpus.merge(other.cpus);
    waiting.merge(other.waiting);
    busy = busy || other.busy;
}

void Timeline::TimeBin::merge(const TimeBin& other) {
    cover(other);
    busy += other.busy;
    instructions += other.instructions;
    delays.add(other.delays);
    delays.keep_largest(kMaxOwnersPerBin);
}

const Timeline::Bins<Timeline::MonitorBin>* Timeline::Track::in(std::optional<int> l3) const {
    if (!l3) return &whole;
    const auto found = by_l3.find(*l3);
    return found == by_l3.end() ? nullptr : &found->second;
}

void Timeline::CpuBin::merge(const CpuBin& other) {
    cover(other);
    for (const auto& [owner, seconds] : other.busy) busy[owner] += seconds;
    while (busy.size() > kMaxOwnersPerBin)
        busy.erase(std::ranges::min_element(busy, {}, [](const auto& it) { return it.second; }));
    lost += other.lost;
}

template <class Bin>
void Timeline::put(Bins<Bin>& bins, uint64_t start_ns, uint64_t end_ns, Bin bin) {
    if (end_ns < start_ns) return;
    bin.start = seconds_between(start_ns_, start_ns);
    bin.end = seconds_between(start_ns_, end_ns);
    const uint64_t first_ns = first_ns_.value_or(start_ns);
    first_ns_ = first_ns;
    const uint64_t offset_ns = std::max(end_ns, first_ns) - first_ns;
    while (offset_ns / bin_ns_ >= max_bins_) {
        bin_ns_ *= 2;
        for (auto& [name, track] : monitors_) {
            halve(track.whole);
            halve_each(track.by_l3);
        }
        halve(victims_time_);
        halve_each(owners_);
        halve_each(conflicts_);
    }
    merge_into(bins, offset_ns / bin_ns_, bin);
}

// A run's last interval is cut short. Its rates would be mostly the counters' steps, and draw a
// spike that flattens the rest of a chart, so a sliver of an interval joins the bin before it.
template <class Bin>
void Timeline::put_sample(Bins<Bin>& bins, const Sample& sample, Bin bin) {
    constexpr uint64_t kSliversPerInterval = 4;
    bin.start = seconds_between(start_ns_, sample.start_ns);
    bin.end = seconds_between(start_ns_, sample.end_ns);
    if (!bins.empty() && bins.rbegin()->second.end == bin.start &&
        sample.end_ns - sample.start_ns < last_interval_ns_ / kSliversPerInterval)
        bins.rbegin()->second.merge(bin);
    else
        put(bins, sample.start_ns, sample.end_ns, std::move(bin));
}

double Timeline::largest(const Bins<MonitorBin>& bins, Band MonitorBin::* band) {
    double most = 0;
    for (const auto& [index, bin] : bins)
        if (!(bin.*band).empty())
            most = std::max(most, (bin.*band).value().value_or((bin.*band).low()));
    return most;
}

void Timeline::add_sample(const Sample& sample) {
    ended_.erase(sample.monitor);
    Track& track = monitors_[sample.monitor];
    track.of_cpus = sample.kind == TargetKind::kCpu;
    const auto add_to = [&](Bins<MonitorBin>& bins, const Usage& usage) {
        const double seconds = seconds_between(sample.start_ns, sample.end_ns);
        MonitorBin bin{.busy = usage.busy_ns > 0};
        bin.occupancy.add(usage.occupancy, 1 / kMiB, seconds);
        bin.traffic.add(traffic_of(usage), rate_scale(sample), seconds);
        if (&usage == &sample) {
            const auto wanted_ns = static_cast<double>(
                std::max<uint64_t>(sample.wait_ns.value_or(0) + sample.busy_ns, 1));
            bin.cpus.add(Figure::exact(sample.busy_ns), 1 / seconds / kSecond, seconds);
            if (sample.wait_ns)
                bin.waiting.add(Figure::exact(*sample.wait_ns), 100 / wanted_ns, seconds);
        }
        put_sample(bins, sample, bin);
    };
    add_to(track.whole, sample);
    if (sample.cpu_times && !has_owners_)
        for (const CpuTime& it : *sample.cpu_times)
            from_samples_.shares.push_back({it.cpu, {{sample.monitor}}, it.busy_ns});
    if (sample.monitor == victim_ && sample.wait_ns) {
        TimeBin bin{.busy = to_seconds(sample.busy_ns), .delays = delays_of(sample)};
        if (const auto it = sample.core.find("instructions"); it != sample.core.end())
            bin.instructions = static_cast<double>(it->second.value.value_or(0));
        put_sample(victims_time_, sample, std::move(bin));
    }
    for (const DomainUsage& usage : sample.domains)
        if (usage.busy_ns > 0 || (usage.occupancy && usage.occupancy->low > 0) ||
            track.by_l3.contains(usage.l3))
            add_to(track.by_l3[usage.l3], usage);
}

void Timeline::end_monitor(const Sample& summary) {
    const auto found = monitors_.find(summary.monitor);
    if (found == monitors_.end()) return;
    Track& track = found->second;
    const double end = seconds_between(start_ns_, summary.end_ns);
    end_at(track.whole, end);
    for (auto& [l3, bins] : track.by_l3) end_at(bins, end);
    if (summary.suspects || summary.monitor == kOtherMonitor) return;
    ended_[summary.monitor] = {largest(track.whole, &MonitorBin::traffic),
                               largest(track.whole, &MonitorBin::occupancy),
                               largest(track.whole, &MonitorBin::cpus)};
    if (ended_.size() <= kMaxEndedMonitors) return;
    const auto least =
        std::ranges::min_element(ended_, {}, [](const auto& it) { return it.second; });
    monitors_.erase(least->first);
    ended_.erase(least);
    ++forgotten_;
}

void Timeline::add_owners(const Owners& owners) {
    for (const Owners::Share& share : owners.shares)
        put(owners_[share.cpu], owners.start_ns, owners.end_ns,
            CpuBin{.busy = {{share.owner, seconds_between(0, share.busy_ns)}}});
}

void Timeline::end_interval(const Tick& tick) {
    last_interval_ns_ = tick.end_ns - tick.start_ns;
    from_samples_.start_ns = tick.start_ns;
    from_samples_.end_ns = tick.end_ns;
    if (!has_owners_) add_owners(from_samples_);
    from_samples_.shares.clear();
}

void Timeline::add(const Record& record) {
    std::visit(Overloaded{
                   [&](const Header& header) {
                       constexpr uint64_t kBinsOfAllL3s = 800;
                       constexpr uint64_t kLeastBins = 24;
                       start_ns_ = header.time_ns;
                       max_bins_ = std::clamp(kBinsOfAllL3s / (header.domains.size() + 1),
                                              kLeastBins, kMaxBins);
                   },
                   [&](const Sample& it) { it.summary ? end_monitor(it) : add_sample(it); },
                   [&](const Tick& it) { end_interval(it); },
                   [&](const Owners& owners) {
                       has_owners_ = true;
                       add_owners(owners);
                   },
                   [&](const Conflict& it) {
                       put(conflicts_[it.cpu], it.start_ns, it.end_ns,
                           CpuBin{.lost = seconds_between(0, it.lost_ns)});
                   },
                   [](const auto&) {},
               },
               record);
}

}  // namespace rdt
