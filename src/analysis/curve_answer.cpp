#include "analysis/curve_answer.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>

#include "analysis/curve_fit.h"
#include "analysis/speed.h"
#include "analysis/thresholds.h"
#include "base/ensure.h"

namespace rdt {
namespace {

// Noise may exceed the allowed slowdown by this much before there is no answer. Less would give up
// on ordinary machines, and more would promise what was not measured.
constexpr double kTolerableNoise = 0.03;
// A fall of this many times the noise shows where the working set ends, however large the noise.
constexpr double kClearFall = 5;
// Heavy traffic that varies by more than this share shows a changing load, however little stall
// time the variation implies. Less would give up on ordinary programs that stream.
constexpr double kErraticTraffic = 0.25;
// Two measurements that are both too slow still disagree if one is this many times as slow. Less
// would take the noise of a thrashing workload for a change of its load.
constexpr double kFarApart = 3;
// A plateau is this many sizes with the same speed. Fewer would stop on the step between two
// working sets, and more would squeeze the neighbours for nothing.
constexpr size_t kPlateauSizes = 3;
// No more measurements than this are repeated. More would rescue a few noisy runs, but make all of
// those longer.
constexpr size_t kMostRepeats = 8;
// A flat curve rules out a working set once the workload has had this share of the L3. More would
// doubt every program that streams, because its neighbours always hold some of the cache.
constexpr double kMostOfTheCache = 0.75;
// Until a curve shows what a miss costs, it may cost this many times the usual, as in memory that
// is loaded or far away. More would try every size on services that hardly miss.
constexpr double kSlowMemory = 4;

// The most that a workload could gain without this traffic, if its curve does not say. Speed that
// is judged by traffic has the usual latency by definition.
double most_gain_if_flat(SpeedMeasure measure, double traffic) {
    return most_gain_from(measure == SpeedMeasure::kTraffic ? traffic : kSlowMemory * traffic);
}

// Returns the time that the workload took before the experiment, on the scale of the fit.
std::optional<double> shared_time(const Curve& curve, const CurveFit& fit) {
    if (!curve.shared || !has_measure(*curve.shared, fit.measure)) return std::nullopt;
    return log_time(*curve.shared, fit.measure).value - fit.reference;
}

bool is_unchecked(const CurveFit::Size& size) { return size.doubtful && size.measured.size() == 1; }

// A fitted curve, and the questions that are asked of it. Times are logarithms, as in the fit.
class Reading {
public:
    Reading(const Curve& curve, double max_slowdown)
        : curve_(curve),
          allowed_(std::log1p(max_slowdown)),
          fit_(fit_curve(curve, allowed_)),
          margin_(std::max(allowed_, fit_.noise)) {}

    [[nodiscard]] const CurveFit& fit() const { return fit_; }

    // Returns the index of the smallest size that is fast enough.
    [[nodiscard]] size_t enough(double CurveFit::Size::* time = &CurveFit::Size::time) const {
        size_t index = 0;
        while (fit_.sizes[index].*time > margin_) index++;
        return index;
    }

    [[nodiscard]] CurveAnswer answer() const {
        if (fit_.sizes.size() < 2 || too_noisy() || ambiguous() || rests_on_one_doubt() ||
            !settled())
            return CurveAnswer::kCannotTell;
        if (faster_when_shared() || gain_beyond() > margin_ || ends_while_falling())
            return CurveAnswer::kWantsMore;
        return enough() == 0 ? CurveAnswer::kNoGain : CurveAnswer::kEnough;
    }

    // Whether larger sizes would tell nothing new.
    [[nodiscard]] bool complete() const {
        const auto& sizes = fit_.sizes;
        if (sizes.size() < 2 || faster_when_shared()) return false;
        if (most_gain_left() <= allowed_ / 2) return true;
        if (sizes.size() < kPlateauSizes || sizes.back().doubtful ||
            sizes[sizes.size() - kPlateauSizes].time > std::max(allowed_ / 2, fit_.noise) ||
            gain_beyond() > allowed_ / 2)
            return false;
        // A curve that has not fallen yet may still do so, once the working set fits.
        return enough() > 0 || held_more_when_shared();
    }

    // How often a size should be measured. The first size shows whether the load has changed, and
    // those on both sides of the answer decide it.
    [[nodiscard]] size_t measurements_wanted(size_t index) const {
        const CurveFit::Size& size = fit_.sizes[index];
        if (size.measured.size() > 1)
            return size.doubtful || disagree(size.measured[0], size.measured[1]) ? 3 : 2;
        const size_t answer = enough();
        return index == 0 || index == answer || index + 1 == answer || size.doubtful ? 2 : 1;
    }

    // One size whose repeats contradict its first measurement is an accident, and two are a change
    // of load. So is the first size alone, if nothing else bears the curve out.
    [[nodiscard]] bool steady() const {
        size_t repeated = 0;
        size_t changed = 0;
        for (const CurveFit::Size& size : fit_.sizes) {
            if (size.measured.size() > 1) repeated++;
            if (has_changed(size)) changed++;
        }
        if (changed != 1 || !has_changed(fit_.sizes.front())) return changed < 2;
        return repeated > 1 && fit_.sizes.front().measured.back() > margin_;
    }

private:
    [[nodiscard]] bool disagree(double a, double b) const {
        const auto [faster, slower] = std::minmax(a, b);
        return slower - faster > std::max(allowed_, 2 * fit_.noise) &&
               faster < std::max(margin_, slower / kFarApart);
    }

    [[nodiscard]] bool has_changed(const CurveFit::Size& size) const {
        return size.measured.size() > 1 &&
               std::all_of(size.measured.begin() + 1, size.measured.end(),
                           [&](double it) { return disagree(size.measured.front(), it); });
    }

    [[nodiscard]] bool too_noisy() const {
        const bool erratic = fit_.measure == SpeedMeasure::kTraffic &&
                             fit_.scatter > kErraticTraffic &&
                             traffic_hides_speed(fit_.sizes.back().traffic);
        // A measurement that was left out and never repeated may itself have been the noise.
        const double tolerable =
            std::ranges::any_of(fit_.sizes, is_unchecked) ? 0 : kTolerableNoise;
        return (erratic || fit_.noise > allowed_ + tolerable) &&
               fit_.sizes.front().time < kClearFall * fit_.noise;
    }

    // Whether the answer depends on which of two measurements is the wrong one.
    [[nodiscard]] bool ambiguous() const {
        const size_t one = enough();
        const size_t other = enough(&CurveFit::Size::other_time);
        return std::max(one, other) - std::min(one, other) > 1;
    }

    // The fit cannot check the ends of a curve, which have a neighbour on one side only. So the
    // answer must not rest on a doubtful first size, or on a leap at the last that was measured
    // once and that no fall of the traffic explains.
    [[nodiscard]] bool rests_on_one_doubt() const {
        const auto& sizes = fit_.sizes;
        if (enough() == 0) return is_unchecked(sizes.front());
        if (sizes.size() < kPlateauSizes || enough() + 1 < sizes.size()) return false;
        const CurveFit::Size& before = sizes[sizes.size() - 2];
        return sizes.back().measured.size() == 1 &&
               before.time > kFarApart * (sizes[sizes.size() - 3].time - before.time) &&
               sizes.back().traffic >= (1 - kMinorShare) * before.traffic;
    }

    [[nodiscard]] bool settled() const {
        return std::any_of(fit_.sizes.begin() + static_cast<ptrdiff_t>(enough()), fit_.sizes.end(),
                           [](const CurveFit::Size& it) { return it.settled; });
    }

    // Whether it ran faster before the experiment than with any size, because it missed less. Its
    // working set is then larger than the sizes that were tried.
    [[nodiscard]] bool faster_when_shared() const {
        const std::optional<double> time = shared_time(curve_, fit_);
        return curve_.shared && time && *time < -std::max(allowed_, 2 * fit_.noise) &&
               curve_.shared->traffic < (1 - kMinorShare) * fit_.sizes.back().traffic;
    }

    // Whether it held more cache before the experiment than any size that is left to try.
    [[nodiscard]] bool held_more_when_shared() const {
        if (!curve_.shared || !curve_.most_ways) return false;
        const Curve::Point& point = curve_.points.front();
        return static_cast<double>(curve_.shared->occupancy.value_or(0)) * point.ways >=
               static_cast<double>(point.bytes) * *curve_.most_ways;
    }

    // The most that the workload could gain if the traffic of the largest size went away. What a
    // miss costs differs widely between machines, so a curve that has fallen is asked for that. If
    // each miss costs the same, speed is linear in the traffic per CPU second, and the line through
    // the first and the last size gives the speed with none.
    [[nodiscard]] double most_gain_left() const {
        const CurveFit::Size& first = fit_.sizes.front();
        const double left = fit_.sizes.back().traffic;
        if (fit_.measure == SpeedMeasure::kTraffic || left <= 0 ||
            first.time <= std::max(allowed_ / 2, fit_.noise))
            return most_gain_if_flat(fit_.measure, left);
        // It sped up without less traffic, so its traffic bounds nothing.
        if (first.traffic <= left) return std::numeric_limits<double>::infinity();
        return std::max(most_gain_from(left),
                        std::log1p(-std::expm1(-first.time) * left / (first.traffic - left)));
    }

    // The same, but a speed that is judged by traffic can gain only what that traffic implies.
    [[nodiscard]] double gain_bound() const {
        return fit_.measure == SpeedMeasure::kTraffic
                   ? std::log(time_implied_by(fit_.sizes.back().traffic))
                   : most_gain_left();
    }

    // Whether only the largest size is fast enough, and nothing shows that more would not help.
    [[nodiscard]] bool ends_while_falling() const {
        return enough() + 1 == fit_.sizes.size() &&
               fit_.sizes.back().ways < curve_.all_ways.value_or(0) && gain_bound() > margin_;
    }

    // Estimates what the sizes beyond the largest would gain. The curve's last slope is taken to
    // fade away over the ways that are left, or over as many again as were tried. The traffic that
    // is left bounds the gain.
    [[nodiscard]] double gain_beyond() const {
        const auto& sizes = fit_.sizes;
        const CurveFit::Size& last = sizes.back();
        const auto slope = [&](size_t steps, double noise) {
            const CurveFit::Size& from =
                sizes[sizes.size() - 1 - std::min(steps, sizes.size() - 1)];
            return std::max(from.time - noise, 0.0) / (last.ways - from.ways);
        };
        const int left =
            std::clamp(curve_.all_ways.value_or(0), last.ways, 2 * last.ways) - last.ways;
        return std::min(std::min(slope(1, 0), slope(2, fit_.noise)) * left / 2, gain_bound());
    }

    const Curve& curve_;
    double allowed_;
    CurveFit fit_;
    double margin_;  // A size that is slower than this is too slow, and measurably so.
};

}  // namespace

void add_point(Curve& curve, const Curve::Point& point) {
    const auto place = std::ranges::lower_bound(curve.points, point.ways, {}, &Curve::Point::ways);
    if (place == curve.points.end() || place->ways != point.ways) {
        curve.points.insert(place, point);
        return;
    }
    if (!curve.repeats) curve.repeats.emplace();
    curve.repeats->push_back(point);
}

std::optional<int> next_ways(const Curve& curve, int fewest_ways, double max_slowdown) {
    ensure(curve.most_ways.has_value(), "a curve knows how many ways it may try");
    const Reading reading(curve, max_slowdown);
    const auto& sizes = reading.fit().sizes;
    if (sizes.empty()) return fewest_ways;
    if (sizes.back().ways < curve.most_ways && !reading.complete()) return sizes.back().ways + 1;
    if (curve.repeats && curve.repeats->size() >= kMostRepeats) return std::nullopt;
    // The first size comes last, so that its two measurements enclose all the others.
    for (size_t turn = 1; turn <= sizes.size(); turn++) {
        const size_t i = turn % sizes.size();
        if (sizes[i].measured.size() < reading.measurements_wanted(i)) return sizes[i].ways;
    }
    return std::nullopt;
}

bool may_fall_later(const Curve& curve) {
    if (curve.answer != CurveAnswer::kNoGain) return false;
    const Curve::Point& last = curve.points.back();
    const double way_bytes = static_cast<double>(last.bytes) / last.ways;
    const auto held = static_cast<double>(curve.shared ? curve.shared->occupancy.value_or(0) : 0);
    return most_gain_if_flat(curve.judged_by.value_or(SpeedMeasure::kTraffic), last.traffic) >
               curve.max_slowdown &&
           std::max(static_cast<double>(last.bytes), held) <
               kMostOfTheCache * way_bytes * curve.all_ways.value_or(0);
}

void answer_curve(Curve& curve, double max_slowdown) {
    std::ranges::stable_sort(curve.points, {}, &Curve::Point::ways);
    const Reading reading(curve, max_slowdown);
    const CurveFit& fit = reading.fit();
    // An older recording has no repeats, but says whether its own repeat agreed.
    if (std::ranges::any_of(fit.sizes, [](const auto& it) { return it.measured.size() > 1; }))
        curve.steady = reading.steady();
    curve.max_slowdown = max_slowdown;
    curve.judged_by = fit.measure;
    curve.noise = std::expm1(fit.noise);
    curve.answer = curve.steady ? reading.answer() : CurveAnswer::kCannotTell;
    curve.recommended_ways.reset();
    if (curve.answer == CurveAnswer::kEnough)
        curve.recommended_ways = fit.sizes[reading.enough()].ways;
    if (curve.answer == CurveAnswer::kWantsMore) curve.recommended_ways = fit.sizes.back().ways;

    for (Curve::Point& point : curve.points) {
        const auto size = std::ranges::find(fit.sizes, point.ways, &CurveFit::Size::ways);
        const bool fitted = size != fit.sizes.end();
        point.slowdown = fitted ? std::optional(std::expm1(size->time)) : std::nullopt;
        point.doubtful = !fitted || size->doubtful;
    }
    if (curve.shared) {
        const std::optional<double> time = shared_time(curve, fit);
        curve.shared->slowdown = time ? std::optional(std::expm1(*time)) : std::nullopt;
    }
}

}  // namespace rdt
