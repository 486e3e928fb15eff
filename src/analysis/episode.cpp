#include "analysis/episode.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace rdt {
namespace {

// Noise that is cut in two leaves halves under 3.5 of their own deviations apart.
constexpr double kLeastDeviations = 4;
// A spell lasts while moments are this far along the way from calm to clearly bad.
constexpr double kEdge = 0.6;
constexpr double kLeastCalmIntervals = 3;
constexpr double kLeastCalmShare = 0.2;

struct Level {
    double value = 0;
    double weight = 0;  // intervals
    size_t moment = 0;
};

struct Spread {
    double weight = 0;
    double mean = 0;
    double deviation = 0;
};

Spread spread_of(std::span<const Level> levels) {
    Spread it;
    for (const Level& level : levels) {
        it.weight += level.weight;
        it.mean += (level.value - it.mean) * level.weight / it.weight;
    }
    for (const Level& level : levels)
        it.deviation += std::pow(level.value - it.mean, 2) * level.weight / it.weight;
    it.deviation = std::sqrt(it.deviation);
    return it;
}

// Otsu's method: the size of the lower part that leaves the two parts furthest apart, or 0.
size_t best_cut(std::span<const Level> sorted, double least_weight) {
    const Spread all = spread_of(sorted);
    double weight = 0;
    double pull = 0;
    std::pair<double, size_t> best;
    for (size_t i = 0; i + 1 < sorted.size(); i++) {
        weight += sorted[i].weight;
        pull += sorted[i].weight * (all.mean - sorted[i].value);
        if (weight >= least_weight)
            best = std::max(best, {pull * pull / (weight * (all.weight - weight)), i + 1});
    }
    return best.second;
}

// The lowest state that stands clear of the one above it; all of them if there is one state only.
std::span<const Level> calm_part(std::span<const Level> sorted, double least_step) {
    const double least_weight =
        std::min(kLeastCalmIntervals, kLeastCalmShare * spread_of(sorted).weight);
    std::span<const Level> calm = sorted;
    while (const size_t cut = best_cut(sorted, least_weight)) {
        const Spread low = spread_of(sorted.first(cut));
        const double step = spread_of(sorted.subspan(cut)).mean - low.mean;
        sorted = sorted.first(cut);
        if (step >= std::max(least_step, kLeastDeviations * low.deviation)) calm = sorted;
    }
    return calm;
}

// Marks the part of a spell that is in the range, unless it is a blip or only a recovery.
bool mark(Episode& episode, const History& history, std::span<const Level> spell, double clear) {
    const std::vector<Moment>& moments = history.moments();
    std::vector<Level> inside;
    std::vector<Level> before;
    for (const Level& level : spell) {
        if (history.in_range(moments[level.moment]))
            inside.push_back(level);
        else if (inside.empty())
            before.push_back(level);
    }
    const Spread all = spread_of(spell);
    const Spread part = spread_of(inside);
    if (inside.empty() || all.mean < clear) return false;
    if (all.weight < 2 && (all.mean < 2 * clear || spell.front().moment == 0)) return false;
    const size_t next = spell.back().moment + 1;
    const bool ends_inside = next < moments.size() && history.in_range(moments[next]);
    if (!before.empty() && ends_inside &&
        (part.weight < 2 || part.mean < spread_of(before).mean / 2))
        return false;
    for (const Level& level : inside) {
        episode.is_harmed[level.moment] = true;
        episode.harmed.add(moments[level.moment]);
    }
    return true;
}

}  // namespace

std::optional<Episode> find_episode(const History& history, const Badness& badness,
                                    double least_factor) {
    const std::vector<Moment>& moments = history.moments();
    std::vector<Level> levels;
    std::vector<Level> pool;
    for (size_t i = 0; i < moments.size(); i++) {
        const std::optional<double> bad = badness(moments[i]);
        if (!bad) continue;
        levels.push_back({std::log(*bad), static_cast<double>(moments[i].intervals), i});
        if (!history.in_range(moments[i])) pool.push_back(levels.back());
    }
    if (spread_of(pool).weight < kLeastCalmIntervals) pool = levels;
    std::ranges::stable_sort(pool, {}, &Level::value);
    const std::span<const Level> calm = calm_part(pool, std::log(least_factor));
    const Spread usual = spread_of(calm);
    const double clear = std::max(std::log(least_factor), kLeastDeviations * usual.deviation);

    Episode episode{.excess = std::vector<double>(moments.size()),
                    .is_calm = std::vector<bool>(moments.size()),
                    .is_harmed = std::vector<bool>(moments.size())};
    for (Level& level : levels) episode.excess[level.moment] = level.value -= usual.mean;
    const auto is_bad = [&](const Level& level) { return level.value > kEdge * clear; };
    for (auto first = std::ranges::find_if(levels, is_bad); first != levels.end();) {
        const auto end = std::find_if_not(first, levels.end(), is_bad);
        if (mark(episode, history, {first, end}, clear))
            episode.spells.push_back({first->moment, (end - 1)->moment});
        first = std::find_if(end, levels.end(), is_bad);
    }
    for (const Level& level : calm) {
        if (episode.excess[level.moment] > kEdge * clear) continue;
        episode.is_calm[level.moment] = true;
        episode.calm.add(moments[level.moment]);
    }
    if (episode.spells.empty() || episode.calm.intervals == 0) return std::nullopt;
    return episode;
}

}  // namespace rdt
