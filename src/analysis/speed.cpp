#include "analysis/speed.h"

#include <algorithm>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <utility>
#include <vector>

#include "analysis/interval_stats.h"
#include "analysis/student.h"
#include "base/ensure.h"

namespace rdt {
namespace {

// The model of stalls. By Little's law, a CPU that moves `traffic` bytes per second has
// n = traffic * latency / line size lines in flight on average. Misses that overlap stall it only
// once, so what counts is the share of the time in which any line is in flight. Misses come in
// bursts, and as in a simple queue with a mean length of n, that share is n / (1 + n). The CPU is
// stalled for a part of that time, and works for the rest:
//
//     time = 1 / (1 - kShareWaitedFor * n / (1 + n))
//
// So the first misses are dear, and those of a program that streams are cheap, as they are on real
// processors.
//
// A server's latency to local memory. A longer one would recommend more ways.
constexpr double kLatencySeconds = 90e-9;
// Write-backs, prefetching and out-of-order execution leave the CPU working for the rest. A larger
// share is safer for programs that chase pointers, but spends ways on those that walk arrays.
constexpr double kShareWaitedFor = 0.4;

// A single measurement that has no error of its own is taken to be off by this share. Less would
// let one lucky measurement count as a gain.
constexpr double kUnknownError = 0.1;

double lines_in_flight(double traffic) {
    return std::max(traffic, 0.0) * kLatencySeconds / kBytesPerMiss;
}

struct Mean {
    double value = 0;
    double variance = 0;  // That of the mean.
    double freedom = 0;
    double traffic = 0;
};

Mean mean_of(std::span<const Curve::Point> points, SpeedMeasure measure) {
    const auto count = static_cast<double>(points.size());
    std::vector<double> times;
    double own_variance = 0;
    double traffic = 0;
    for (const Curve::Point& it : points) {
        const LogTime time = log_time(it, measure);
        times.push_back(time.value);
        own_variance += time.error * time.error / count;
        traffic += it.traffic / count;
    }
    using boost::math::statistics::mean;
    using boost::math::statistics::sample_variance;
    const double unknown = own_variance > 0 ? 0 : kUnknownError * kUnknownError;
    const double spread = times.size() > 1 ? sample_variance(times) : unknown;
    // A point's own error comes from at least two windows.
    const double freedom = count - 1 + (own_variance > 0 ? count : 0);
    return {mean(times), std::max(spread, own_variance) / count, freedom, traffic};
}

}  // namespace

bool has_measure(const Curve::Point& point, SpeedMeasure measure) {
    if (measure == SpeedMeasure::kTraffic) return true;
    return (measure == SpeedMeasure::kProbe ? point.probe : point.ipc).value_or(0) > 0;
}

SpeedMeasure best_measure(std::span<const Curve::Point> points) {
    for (const SpeedMeasure measure : {SpeedMeasure::kProbe, SpeedMeasure::kIpc}) {
        const auto has_it = [&](const Curve::Point& it) { return has_measure(it, measure); };
        if (!points.empty() && std::ranges::all_of(points, has_it)) return measure;
    }
    return SpeedMeasure::kTraffic;
}

double most_gain_from(double traffic) { return std::log1p(lines_in_flight(traffic)); }

bool traffic_hides_speed(double traffic) { return lines_in_flight(traffic) > 1; }

double time_implied_by(double traffic) {
    const double lines = lines_in_flight(traffic);
    return 1 / (1 - (kShareWaitedFor * lines / (1 + lines)));
}

LogTime log_time(const Curve::Point& point, SpeedMeasure measure) {
    if (measure == SpeedMeasure::kTraffic) {
        const double lines = lines_in_flight(point.traffic);
        const double time = time_implied_by(point.traffic);
        // This is the derivative of the time's logarithm.
        const double per_line = kShareWaitedFor * time / (1 + lines) / (1 + lines);
        return {std::log(time), per_line * lines_in_flight(point.traffic_error.value_or(0)),
                per_line * lines};
    }
    const bool probe = measure == SpeedMeasure::kProbe;
    const double value = (probe ? point.probe : point.ipc).value_or(0);
    ensure(value > 0, "a point has the measure that it is judged by");
    return {probe ? std::log(value) : -std::log(value),
            std::abs((probe ? point.probe_error : point.ipc_error).value_or(0)) / value};
}

SpeedChange compare_speed(std::string monitor, std::span<const Curve::Point> before,
                          std::span<const Curve::Point> after) {
    ensure(!before.empty() && !after.empty(), "both sides of a comparison were measured");
    std::vector<Curve::Point> all(before.begin(), before.end());
    all.insert(all.end(), after.begin(), after.end());
    const SpeedMeasure measure = best_measure(all);
    const Mean old = mean_of(before, measure);
    const Mean now = mean_of(after, measure);
    const double gain = old.value - now.value;
    const double margin =
        student_quantile(kReportedTails, std::max(old.freedom + now.freedom, 1.0)) *
        std::sqrt(old.variance + now.variance);
    return {.monitor = std::move(monitor),
            .judged_by = measure,
            .value = std::expm1(gain),
            .low = std::expm1(gain - margin),
            .high = std::expm1(gain + margin),
            .traffic_before = old.traffic,
            .traffic_after = now.traffic};
}

}  // namespace rdt
