#include "analysis/curve.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "output/units.h"
#include "records/ratios.h"

namespace rdt {
namespace {

constexpr double kDrift = 0.1;      // of traffic, or of a way, within a point
constexpr double kLeastGain = 0.2;  // of the traffic with the least cache
constexpr double kLittle = 0.05;    // of all that can be gained
constexpr double kSameAgain = 0.25;

bool near(double a, double b, double share, double slight) {
    return std::abs(a - b) <= (share * std::max(a, b)) + slight;
}

}  // namespace

void Settling::add(const Sample& sample) {
    Window& window = windows_.emplace_back();
    const auto usage = std::ranges::find(sample.domains, l3_, &DomainUsage::l3);
    if (usage == sample.domains.end()) return;
    if (const auto& traffic = traffic_of(*usage); traffic && traffic->value)
        window.traffic = {static_cast<double>(*traffic->value), seconds_between(0, usage->busy_ns)};
    if (const auto ipc = instructions_per_cycle(sample)) window.ipc = {*ipc, 1};
    if (usage->occupancy) window.occupancy = usage->occupancy->value;
}

bool Settling::settled() const {
    if (!measured()) return false;
    const Window& first = windows_[windows_.size() - kMeasured];
    const Window& last = windows_.back();
    return first.traffic.known() && last.traffic.known() &&
           near(first.traffic.value(), last.traffic.value(), kDrift, slight_) &&
           near(static_cast<double>(first.occupancy.value_or(0)),
                static_cast<double>(last.occupancy.value_or(0)), 0, kDrift * way_bytes_);
}

std::optional<Curve::Point> Settling::point(int ways) const {
    Window sum;
    for (const Window& it : std::span(windows_).last(std::min(kMeasured, windows_.size()))) {
        sum.traffic.add(it.traffic);
        sum.ipc.add(it.ipc);
        sum.occupancy = it.occupancy;
    }
    if (!sum.traffic.known()) return std::nullopt;
    return Curve::Point{.ways = ways,
                        .bytes = static_cast<uint64_t>(std::round(ways * way_bytes_)),
                        .traffic = sum.traffic.value(),
                        .occupancy = sum.occupancy,
                        .ipc = sum.ipc.known() ? std::optional(sum.ipc.value()) : std::nullopt,
                        .settled = settled()};
}

bool has_bottomed_out(const Curve& curve, double slight) {
    const auto& points = curve.points;
    const double little = std::max(slight, kLittle / 2 * points.front().traffic);
    return points.size() >= 2 && points.back().traffic <= little &&
           points[points.size() - 2].traffic <= little;
}

bool repeats(const Curve& curve, const Curve::Point& again, double slight) {
    return near(curve.points.front().traffic, again.traffic, kSameAgain, slight);
}

// The curve of a cache only falls, so whatever it rises by is noise, and no gain is that small.
void recommend(Curve& curve, double slight) {
    const auto& points = curve.points;
    double least = points.front().traffic;
    double noise = 0;
    for (const Curve::Point& it : points) {
        noise = std::max(noise, it.traffic - least);
        least = std::min(least, it.traffic);
    }
    const double gain = points.front().traffic - least;
    if (gain < std::max({kLeastGain * points.front().traffic, slight, 2 * noise})) return;
    const double enough = least + std::max(kLittle * gain, noise);
    curve.recommended_ways = std::ranges::find_if(points, [&](const Curve::Point& it) {
                                 return it.traffic <= enough;
                             })->ways;
}

void put_in_words(Curve& curve, int all_ways) {
    const Curve::Point& first = curve.points.front();
    const Curve::Point& last = curve.points.back();
    const auto mib = [](double bytes) { return format_number(bytes / kMiB); };
    const auto best =
        std::ranges::find(curve.points, curve.recommended_ways.value_or(0), &Curve::Point::ways);
    if (best == curve.points.end()) {
        curve.text.push_back(
            fmt::format("More cache does not help {} on L3 {}: it moved {} MiB per CPU second to "
                        "and from memory with {} of {} "
                        "ways, and {} with {}.",
                        curve.monitor, curve.l3, mib(first.traffic), first.ways, all_ways,
                        mib(last.traffic), last.ways));
    } else {
        curve.text.push_back(fmt::format(
            "{} needs {}{} of the {} ways of L3 {} ({}). Its traffic falls from {} to {} MiB per "
            "CPU second, and {}.",
            curve.monitor, best->ways == last.ways ? "at least " : "", best->ways, all_ways,
            curve.l3, format_size(best->bytes), mib(first.traffic), mib(best->traffic),
            best->ways == last.ways ? "no more could be set aside" : "more ways gain little"));
    }
    if (!curve.steady)
        curve.text.emplace_back(
            "Its load changed during the test, so the curve may be wrong. Try again under a steady "
            "one.");
    if (!std::ranges::all_of(curve.points, &Curve::Point::settled))
        curve.text.emplace_back(
            "Points marked ? had not settled. A longer --duration gives them more time.");
}

}  // namespace rdt
