#include "pictures/timeline.h"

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

void halve(auto& bins_by_key) {
    for (auto& [key, bins] : bins_by_key)
        for (const auto& [index, bin] : std::exchange(bins, {})) merge_into(bins, index / 2, bin);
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
    while (offset_ns / bin_ns_ >= kMaxBins) {
        bin_ns_ *= 2;
        halve(monitors_);
        halve(owners_);
        halve(conflicts_);
    }
    merge_into(bins, offset_ns / bin_ns_, bin);
}

double Timeline::largest(const Bins<MonitorBin>& bins, Band MonitorBin::* band) {
    double most = 0;
    for (const auto& [index, bin] : bins)
        if (!(bin.*band).empty())
            most = std::max(most, (bin.*band).value().value_or((bin.*band).low()));
    return most;
}

void Timeline::end_monitor(const Sample& summary) {
    const auto found = monitors_.find(summary.monitor);
    if (found == monitors_.end() || summary.suspects || summary.monitor == kOtherMonitor) return;
    ended_[summary.monitor] = {largest(found->second, &MonitorBin::traffic),
                               largest(found->second, &MonitorBin::occupancy)};
    if (ended_.size() <= kMaxEndedMonitors) return;
    const auto least =
        std::ranges::min_element(ended_, {}, [](const auto& it) { return it.second; });
    monitors_.erase(least->first);
    ended_.erase(least);
    ++forgotten_;
}

void Timeline::add(const Record& record) {
    std::visit(Overloaded{
                   [&](const Header& header) { start_ns_ = header.time_ns; },
                   [&](const Sample& sample) {
                       if (sample.summary) {
                           end_monitor(sample);
                           return;
                       }
                       ended_.erase(sample.monitor);
                       const double seconds = seconds_between(sample.start_ns, sample.end_ns);
                       MonitorBin bin;
                       bin.of_cpus = sample.kind == TargetKind::kCpu;
                       bin.occupancy.add(sample.occupancy, 1 / kMiB, seconds);
                       bin.traffic.add(traffic_of(sample), rate_scale(sample), seconds);
                       put(monitors_[sample.monitor], sample.start_ns, sample.end_ns, bin);
                   },
                   [&](const Owners& owners) {
                       for (const Owners::Share& share : owners.shares)
                           put(owners_[share.cpu], owners.start_ns, owners.end_ns,
                               CpuBin{.busy = {{share.owner, seconds_between(0, share.busy_ns)}}});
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
