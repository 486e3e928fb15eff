#include "analysis/episode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <span>

#include "analysis/student.h"
#include "records/quantities.h"

namespace rdt {
namespace {

struct Point {
    double x = 0;       // What divides the run into states.
    double y = 0;       // What is compared between them.
    double weight = 0;  // The victim's CPU time.
    double count = 0;   // How many of the run's intervals it stands for.
    size_t interval = 0;
};
using Points = std::vector<Point>;

struct Spread {
    double x = 0;
    double y = 0;
    double variance = 0;  // Of y.
    double weight = 0;
    double count = 0;
    // Kish's effective sample size. An interval in which the victim ran little counts for little.
    double effective = 0;
};

Spread spread_of(std::span<const Point> points) {
    Spread it;
    double squared_weights = 0;
    for (const Point& point : points) {
        it.weight += point.weight;
        it.count += point.count;
        squared_weights += point.weight * point.weight / point.count;
        it.x += (point.x - it.x) * point.weight / it.weight;
        it.y += (point.y - it.y) * point.weight / it.weight;
    }
    for (const Point& point : points)
        it.variance += std::pow(point.y - it.y, 2) * point.weight / it.weight;
    if (squared_weights > 0) it.effective = it.weight * it.weight / squared_weights;
    return it;
}

Points points_of(const History& history, const Series& x, const Series& y) {
    Points points;
    for (size_t i = 0; const IntervalStats& it : history.intervals()) {
        if (x[i] && y[i] && it.runs())
            points.push_back({*x[i], *y[i], it.busy, static_cast<double>(it.count), i});
        i++;
    }
    return points;
}

// Cuts the points in two by Otsu's method. Returns the size of the lower part, or 0 if there is no
// cut.
size_t best_cut(std::span<const Point> sorted) {
    const Spread all = spread_of(sorted);
    double weight = 0;
    double count = 0;
    double pull = 0;
    std::pair<double, size_t> best;
    for (size_t i = 0; i + 1 < sorted.size(); i++) {
        weight += sorted[i].weight;
        count += sorted[i].count;
        pull += sorted[i].weight * (all.x - sorted[i].x);
        if (std::min(count, all.count - count) >= kLeastIntervals && sorted[i].x < sorted[i + 1].x)
            best = std::max(best, {pull * pull / (weight * (all.weight - weight)), i + 1});
    }
    return best.second;
}

// Says whether the state `high` is clearly worse than the state `low` just below it.
using Test = std::function<bool(std::span<const Point> low, std::span<const Point> high)>;

// Returns the highest x of the lowest state that passes the test. There may be several states, as
// when two hogs start one after the other.
std::optional<double> top_of_baseline(Points points, const Test& differ) {
    std::ranges::stable_sort(points, {}, &Point::x);
    std::optional<double> top;
    for (std::span<const Point> rest = points; const size_t cut = best_cut(rest);) {
        if (differ(rest.first(cut), rest.subspan(cut))) top = rest[cut - 1].x;
        rest = rest.first(cut);
    }
    return top;
}

Episode episode_above(const History& history, const Points& points, double top) {
    Episode episode{Selection(history.intervals().size()), Selection(history.intervals().size())};
    Selection inner = episode.baseline;
    double inner_count = 0;
    const auto is_high = [&](size_t at) { return at < points.size() && points[at].x > top; };
    for (size_t at = 0; at < points.size(); at++) {
        (is_high(at) ? episode.harmed : episode.baseline)[points[at].interval] = true;
        if (is_high(at) || is_high(at + 1) || (at > 0 && is_high(at - 1))) continue;
        inner[points[at].interval] = true;
        inner_count += points[at].count;
    }
    if (inner_count >= kLeastIntervals) episode.baseline = inner;
    return episode;
}

// Where bursts follow each other closely, most of the lower state has some pressure too. Harm
// measured from there would be too small, so the baseline keeps only what is near the least.
void keep_quietest(Episode& episode, const Points& points, double harmful) {
    const double least = std::ranges::min(points, {}, &Point::x).x;
    Selection quiet(episode.baseline.size());
    Selection both = quiet;
    for (const Point& it : points) {
        quiet[it.interval] =
            !episode.harmed[it.interval] && it.x - least <= kMinorShare * (harmful - least);
        both[it.interval] = quiet[it.interval] && episode.baseline[it.interval];
    }
    episode.baseline = any(both) ? both : quiet;
}

double median(std::vector<double> values) {
    const auto middle = values.begin() + (std::ssize(values) / 2);
    std::ranges::nth_element(values, middle);
    return *middle;
}

// Student's t-test of whether y is higher in the high state.
bool is_significant(const Points& points, double top, const Spread& low, const Spread& high,
                    double tails) {
    std::vector<double> residuals;
    for (const Point& it : points) residuals.push_back(it.y - (it.x > top ? high : low).y);
    const double freedom = low.effective + high.effective - 2;
    if (freedom < 1) return false;
    const double variance =
        ((low.variance * low.effective) + (high.variance * high.effective)) / freedom;
    const double error = std::sqrt(variance * variance_inflation(residuals) *
                                   ((1 / low.effective) + (1 / high.effective)));
    return high.y - low.y > student_quantile(tails, freedom) * error;
}

// Whether the response keeps step with the pressure: the victim was still well just before the
// pressure rose, and at least a little harmed an interval later. Otherwise a neighbour has only
// started at about the time at which something else happened. Where the pressure never rises, the
// same is asked of its fall.
bool is_timely(const Points& points, double top, double least_rise, double effect) {
    std::vector<double> steps;
    std::vector<double> lows;
    std::array<Ratio, 2> well;  // At falls, and at rises.
    std::array<Ratio, 2> harmed;
    const auto is_high = [&](size_t at) { return points[at].x > top; };
    for (size_t at = 0; at < points.size(); at++) {
        if (!is_high(at)) lows.push_back(points[at].y);
        if (at == 0) continue;
        steps.push_back(std::abs(points[at].y - points[at - 1].y));
        const bool rises = is_high(at);
        if (rises == is_high(at - 1)) continue;
        // The pressure may have begun to change in the course of the interval before.
        const bool partial = at > 1 && is_high(at - 2) != rises &&
                             std::abs(points[at - 1].x - points[at - 2].x) >= least_rise;
        const bool lasts = at + 1 < points.size() && is_high(at + 1) == rises;
        (rises ? well : harmed).at(rises ? 1 : 0).add({points[at - (partial ? 2 : 1)].y, 1});
        (rises ? harmed : well).at(rises ? 1 : 0).add({points[at + (lasts ? 1 : 0)].y, 1});
    }
    const size_t edge = well[1].known() ? 1 : 0;
    // The median step between intervals is about one standard deviation, and ignores real changes.
    const double noise = kClearDeviations * median(steps) / std::sqrt(well.at(edge).bottom);
    const double usual = median(lows);
    return well.at(edge).value() - usual <= std::max(effect / 2, noise) &&
           harmed.at(edge).value() - usual >= std::min(effect / 4, effect - noise);
}

}  // namespace

Series series_of(const History& history, Ratio IntervalStats::* field) {
    Series all;
    for (const IntervalStats& it : history.intervals())
        all.push_back((it.*field).known() ? std::optional((it.*field).value()) : std::nullopt);
    return all;
}

Series minus_log(Series figure) {
    for (std::optional<double>& it : figure)
        it = it > 0 ? std::optional(-std::log(*it)) : std::nullopt;
    return figure;
}

std::optional<Episode> find_change(const History& history, const Series& figure,
                                   double least_rise) {
    const Points points = points_of(history, figure, figure);
    const auto top = top_of_baseline(points, [&](auto low, auto high) {
        const Spread usual = spread_of(low);
        return spread_of(high).y - usual.y >=
               std::max(least_rise, kClearDeviations * std::sqrt(usual.variance));
    });
    if (!top) return std::nullopt;
    Episode episode = episode_above(history, points, *top);
    // With nothing else to support it, one bad interval between good ones is only a spike.
    const auto is_high = [&](size_t at) { return at < points.size() && points[at].x > *top; };
    for (size_t at = 0; at < points.size(); at++)
        if (points[at].count < kLeastIntervals && !is_high(at + 1) && (at == 0 || !is_high(at - 1)))
            episode.harmed[points[at].interval] = false;
    return any(episode.harmed) ? std::optional(episode) : std::nullopt;
}

std::optional<Episode> find_step(const History& history, const Series& figure, double least_rise,
                                 double least_seconds) {
    // In the order of time, Otsu's cut is the likeliest moment of a step.
    Points points = points_of(history, figure, figure);
    const size_t cut = best_cut(points);
    if (cut == 0) return std::nullopt;
    for (size_t at = 0; at < points.size(); at++) points[at].x = at < cut ? 0 : 1;
    const Spread low = spread_of(std::span(points).first(cut));
    const Spread high = spread_of(std::span(points).subspan(cut));
    Episode episode = episode_above(history, points, 0);
    const IntervalStats after = history.sum(episode.harmed);
    // The best of several moments was chosen, so the test is stricter than that of a response.
    if (high.y - low.y < least_rise ||
        seconds_between(after.start_ns, after.end_ns) < least_seconds ||
        !is_significant(points, 0, low, high, kRepeatedTails))
        return std::nullopt;
    return episode;
}

std::optional<Episode> find_lulls(const History& history, const Series& figure, double top) {
    const Episode episode = episode_above(history, points_of(history, figure, figure), top);
    const bool enough = history.sum(episode.baseline).count >= kLeastIntervals;
    return enough && any(episode.harmed) ? std::optional(episode) : std::nullopt;
}

std::optional<Episode> find_response(const History& history, const Series& pressure,
                                     double least_rise, const Series& response) {
    const Points points = points_of(history, pressure, response);
    const auto top = top_of_baseline(points, [&](auto low, auto high) {
        const Spread below = spread_of(low);
        const Spread above = spread_of(high);
        Points both;
        std::ranges::copy_if(points, std::back_inserter(both),
                             [&](const Point& it) { return it.x <= high.back().x; });
        return std::min(above.x - below.x, 2 * (high.front().x - below.x)) >= least_rise &&
               is_significant(both, low.back().x, below, above, kSingleTails) &&
               is_timely(both, low.back().x, least_rise, above.y - below.y);
    });
    if (!top) return std::nullopt;
    Episode episode = episode_above(history, points, *top);
    keep_quietest(episode, points, mean_of(history, pressure, episode.harmed));
    return episode;
}

double mean_of(const History& history, const Series& figure, const Selection& chosen) {
    Ratio mean;
    for (size_t i = 0; const IntervalStats& it : history.intervals()) {
        if (chosen[i] && figure[i]) mean.add({*figure[i] * it.busy, it.busy});
        i++;
    }
    return mean.value();
}

double variance_inflation(const std::vector<double>& residuals) {
    Ratio correlation;
    for (size_t i = 0; i < residuals.size(); i++)
        correlation.add({i > 0 ? residuals[i] * residuals[i - 1] : 0, residuals[i] * residuals[i]});
    const double lag_one = std::max(correlation.value(), 0.0);
    return (1 + lag_one) / (1 - lag_one);
}

}  // namespace rdt
