#include "analysis/stall_costs.h"

#include <algorithm>
#include <cmath>

namespace rdt {
namespace {

double log_time(const CpiModel& model, const Conditions& it) {
    return std::log(model.cpi(it) / it.clock);
}

// Returns the victim's real CPI in its healthy intervals, as a share of the model's. The fit is a
// compromise among all intervals, but a slowdown is measured from these.
double bias(const History& history, const CpiModel& model, const StallFactors& factors) {
    Selection healthy = model.known();
    for (const StallFactor& it : factors)
        if (it.factor.measured && any(it.episode.baseline))
            for (size_t i = 0; i < healthy.size(); i++)
                healthy[i] = healthy[i] && it.episode.baseline[i];
    if (history.sum(healthy).count < kLeastIntervals) return 1;
    return mean_of(history,
                   model.series([&](const Conditions& it) { return it.cpi / model.cpi(it); }),
                   healthy);
}

// A cautious guess lets the victim's own misses wander as far again as they did in the baseline.
Conditions unharmed(const History& history, const CpiModel& model, const StallFactors& factors,
                    size_t interval, bool cautious) {
    Conditions it = model.conditions()[interval].value();
    for (const StallFactor& found : factors) {
        if (!found.may_act(interval)) continue;
        found.cure(it);
        const Selection& baseline = found.episode.baseline;
        if (!any(baseline)) continue;
        // A load that came with the factor goes with it. The fit can hardly tell the two apart, and
        // this way the sum does not depend on how it divides them.
        it.load = std::min(
            it.load, mean_of(history, model.series(std::mem_fn(&Conditions::load)), baseline));
        if (!found.raises_misses || !cautious) continue;
        std::vector<double> seen;
        for (size_t i = 0; i < baseline.size(); i++)
            if (baseline[i]) seen.push_back(model.conditions()[i].value().misses);
        it.misses = (2 * std::ranges::max(seen)) - std::ranges::min(seen);
    }
    return it;
}

}  // namespace

// Factors interact: a miss costs more when the memory is slow. So each one is charged the mean of
// what it would cost alone, and of what would be saved by removing only it.
void share_costs(const CpiModel& model, StallFactors& factors) {
    for (size_t i = 0; i < model.conditions().size(); i++) {
        const std::optional<Conditions>& actual = model.conditions()[i];
        if (!actual) continue;
        const auto log_time_without = [&](const auto& is_removed) {
            Conditions it = *actual;
            for (const StallFactor& other : factors)
                if (other.cure && other.episode.harmed[i] && is_removed(other)) other.cure(it);
            return log_time(model, it);
        };
        const double all = log_time(model, *actual);
        const double none = log_time_without([](const StallFactor&) { return true; });
        for (StallFactor& it : factors) {
            if (!it.cure) continue;
            const double alone =
                log_time_without([&](const StallFactor& other) { return &other != &it; });
            const double rest =
                log_time_without([&](const StallFactor& other) { return &other == &it; });
            it.costs[i] = ((alone - none) + (all - rest)) / 2;
        }
    }
}

// The upper bound is what the work would take if it never missed the L3 and had its cores to
// itself. That holds even if neighbours already harmed the victim in its baseline.
std::optional<Stalls> total_cost(const History& history, const CpiModel& model,
                                 const StallFactors& factors, const Selection& during) {
    const IntervalStats sum = history.sum(during);
    if (!model.is_fitted() || !sum.ipc.known()) return std::nullopt;
    const double scale = bias(history, model, factors);
    double busy = 0;
    double needed = 0;  // The CPU time that the same work needs unharmed.
    double most_needed = 0;
    double least_needed = 0;
    for (size_t i = 0; i < during.size(); i++) {
        const std::optional<Conditions>& actual = model.conditions()[i];
        if (!during[i] || !actual) continue;
        const double seconds = history.intervals()[i].busy;
        const auto time_in = [&](const Conditions& it, double deviations) {
            const double error =
                std::hypot(model.error(it), model.noise() * actual->cpi / std::sqrt(sum.count));
            return seconds * (model.cpi(it) + (deviations * error)) / it.clock /
                   (actual->cpi / actual->clock);
        };
        const auto cured = [&](bool cautious) {
            return scale * time_in(unharmed(history, model, factors, i, cautious),
                                   cautious ? kClearDeviations : 0);
        };
        const bool harmed =
            std::ranges::any_of(factors, [&](const StallFactor& it) { return it.may_act(i); });
        busy += seconds;
        needed += harmed ? cured(false) : seconds;
        most_needed += harmed ? cured(true) : seconds;
        least_needed += time_in({actual->cpi, 0, 0, actual->own_sibling}, -kClearDeviations);
    }
    if (busy <= 0) return std::nullopt;
    Stalls stalls{std::max((busy / needed) - 1, 0.0)};
    stalls.low = std::clamp((busy / most_needed) - 1, 0.0, stalls.value);
    if (least_needed > 0 && sum.misses.known())
        stalls.high = std::max((busy / least_needed) - 1, stalls.value);
    return stalls;
}

std::vector<Factor> lasting_costs(const CpiModel& model, const StallFactors& factors,
                                  Conditions conditions) {
    std::vector<Factor> lasting;
    for (const StallFactor& it : factors) {
        const Cause cause = it.factor.cause;
        if (!it.factor.measured || (cause != Cause::kClock && cause != Cause::kNuma)) continue;
        const double with = log_time(model, conditions);
        it.cure(conditions);
        const double cost = with - log_time(model, conditions);
        if (cost > 0) lasting.push_back({it.factor.basis, cause, cost, true});
    }
    return lasting;
}

}  // namespace rdt
