#include "analysis/curve_fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "analysis/masks.h"
#include "analysis/speed.h"

namespace rdt {
namespace {

// A measurement is left out if it is this many standard deviations from what the others give. Fewer
// would throw ordinary noise away, and so make a noisy curve look clean.
constexpr double kOutlier = 5;
// The curve counts as flat unless a falling one explains this many variances more than a flat one.
// Chance does that about once in fifty. More would overlook a small gain in a noisy curve.
constexpr double kRealFall = 10;

struct Measurement {
    size_t size = 0;  // An index into the fit's sizes.
    LogTime time;
    bool left_out = false;
};
using Measurements = std::vector<Measurement>;

struct Falling {
    std::vector<double> times;  // For each size.
    double squares = 0;         // The sum of the squared residuals.
    double scatter = 0;         // The relative standard deviation of the measure itself.
};

// A run of sizes that the fit gives one time.
struct Pool {
    size_t first = 0;
    double sum = 0;
    double count = 0;
    [[nodiscard]] double mean() const { return sum / count; }
};

// The pool-adjacent-violators algorithm, which gives the least squares. A size that has no
// measurement gets the time of the next smaller one, which errs towards more ways.
Falling fall_through(const Measurements& all, size_t sizes) {
    std::vector<Pool> own(sizes);
    for (const Measurement& it : all)
        if (!it.left_out)
            own[it.size] = {it.size, own[it.size].sum + it.time.value, own[it.size].count + 1};
    std::vector<Pool> pools;
    for (Pool pool : own) {
        if (pool.count == 0) continue;
        for (; !pools.empty() && pools.back().mean() <= pool.mean(); pools.pop_back())
            pool = {pools.back().first, pools.back().sum + pool.sum,
                    pools.back().count + pool.count};
        pools.push_back(pool);
    }

    Falling fit{.times = std::vector<double>(sizes, pools.front().mean())};
    for (const Pool& pool : pools)
        for (size_t size = pool.first; size < sizes; size++) fit.times[size] = pool.mean();
    double sensitivities = 0;
    double count = 0;
    for (const Measurement& it : all) {
        if (it.left_out) continue;
        fit.squares += std::pow(it.time.value - fit.times[it.size], 2);
        sensitivities += std::pow(it.time.sensitivity, 2);
        count++;
    }
    const double freedom = count - static_cast<double>(pools.size());
    if (freedom > 0 && sensitivities > 0)
        fit.scatter = std::sqrt(fit.squares / sensitivities * count / freedom);
    return fit;
}

Falling fall_without(Measurements all, size_t sizes, size_t index) {
    all[index].left_out = true;
    return fall_through(all, sizes);
}

// Returns the measurements that each would explain most of the residuals by being wrong, with the
// fastest first. With `outvoted`, only those are considered whose size has two others.
std::vector<size_t> outliers(const Measurements& all, const CurveFit& fit, double allowed,
                             bool outvoted) {
    const size_t sizes = fit.sizes.size();
    const double squares = fall_through(all, sizes).squares;
    std::map<size_t, double> explained;
    double most = 0;
    for (size_t i = 0; i < all.size(); i++) {
        if (all[i].left_out) continue;
        if (outvoted && fit.sizes[all[i].size].measured.size() < kMostMeasurements) continue;
        const Falling rest = fall_without(all, sizes, i);
        const double off = std::sqrt(std::max(squares - rest.squares, 0.0));
        const double deviation =
            std::max(rest.scatter * all[i].time.sensitivity, all[i].time.error);
        if (off <= std::max(allowed, kOutlier * deviation)) continue;
        explained[i] = off;
        most = std::max(most, off);
    }
    std::vector<size_t> found;
    for (const auto& [index, off] : explained)
        if (off >= most - (allowed / 4)) found.push_back(index);
    std::ranges::sort(found, {}, [&](size_t it) { return all[it].time.value; });
    return found;
}

// Leaves out one measurement that disagrees with the curve, and then any that two others of the
// same size outvote. Returns the times that the other explanation of the first would give.
std::optional<std::vector<double>> leave_out_outliers(Measurements& all, CurveFit& fit,
                                                      double allowed) {
    constexpr size_t kFewestKept = 3;
    std::optional<std::vector<double>> other_times;
    for (size_t gone = 0; all.size() - gone > kFewestKept && gone < kMostMeasurements; gone++) {
        const std::vector<size_t> found = outliers(all, fit, allowed, gone > 0);
        if (found.empty()) break;
        if (gone == 0 && found.size() > 1)
            other_times = fall_without(all, fit.sizes.size(), found.back()).times;
        for (const size_t index : found) fit.sizes[all[index].size].doubtful = true;
        all[found.front()].left_out = true;
    }
    return other_times;
}

// Returns the standard deviation of a measurement of the larger half of the sizes. Those decide
// the answer, and traffic is far less noisy there than where the workload thrashes.
double deviation_of(const Measurements& all, const Falling& fit) {
    double sensitivity = 0;
    double variance = 0;
    double count = 0;
    for (const Measurement& it : all) {
        if (it.left_out || fit.times[it.size] > fit.times[fit.times.size() / 2]) continue;
        if (count == 0 || it.time.sensitivity < sensitivity) sensitivity = it.time.sensitivity;
        variance += it.time.error * it.time.error;
        count++;
    }
    return std::max(fit.scatter * sensitivity, std::sqrt(variance / std::max(count, 1.0)));
}

// Makes the fit flat if chance could explain its fall.
void flatten_if_chance(Falling& fit, const Measurements& all, double deviation) {
    Pool kept;
    for (const Measurement& it : all)
        if (!it.left_out) kept = {0, kept.sum + it.time.value, kept.count + 1};
    double explained = 0;
    for (const Measurement& it : all)
        if (!it.left_out) explained += std::pow(fit.times[it.size] - kept.mean(), 2);
    if (explained < kRealFall * deviation * deviation) std::ranges::fill(fit.times, kept.mean());
}

// Fills in the fit's measure and sizes, without their times.
Measurements gather(const Curve& curve, CurveFit& fit) {
    std::map<int, std::vector<Curve::Point>> by_ways;
    std::vector<Curve::Point> taken;
    const auto take = [&](const Curve::Point& it) {
        if (by_ways[it.ways].size() < kMostMeasurements)
            by_ways[it.ways].push_back(taken.emplace_back(it));
    };
    for (const Curve::Point& it : curve.points)
        if (it.ways >= 1 && it.ways <= kMostWays) take(it);
    for (const Curve::Point& it : curve.repeats.value_or(std::vector<Curve::Point>()))
        if (by_ways.contains(it.ways)) take(it);
    fit.measure = best_measure(taken);

    Measurements all;
    for (const auto& [ways, points] : by_ways) {
        CurveFit::Size size{.ways = ways};
        for (const Curve::Point& it : points) {
            all.push_back({fit.sizes.size(), log_time(it, fit.measure)});
            size.measured.push_back(all.back().time.value);
            size.traffic += it.traffic / static_cast<double>(points.size());
            size.settled = size.settled || it.settled;
        }
        fit.sizes.push_back(std::move(size));
    }
    return all;
}

}  // namespace

CurveFit fit_curve(const Curve& curve, double allowed) {
    CurveFit fit;
    Measurements all = gather(curve, fit);
    if (all.empty()) return fit;
    const std::optional<std::vector<double>> other = leave_out_outliers(all, fit, allowed);
    Falling falling = fall_through(all, fit.sizes.size());
    const double deviation = deviation_of(all, falling);
    flatten_if_chance(falling, all, deviation);

    fit.noise = 2 * deviation;
    fit.scatter = falling.scatter;
    fit.reference = falling.times.back();
    for (size_t i = 0; i < fit.sizes.size(); i++) {
        CurveFit::Size& size = fit.sizes[i];
        size.time = falling.times[i] - fit.reference;
        size.other_time = other ? (*other)[i] - other->back() : size.time;
        for (double& time : size.measured) time -= fit.reference;
    }
    return fit;
}

}  // namespace rdt
