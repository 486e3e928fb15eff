#include "analysis/trial.h"

#include <algorithm>

#include "analysis/cpi_model.h"
#include "analysis/pressure.h"
#include "analysis/slow_clock.h"
#include "analysis/suspects.h"
#include "base/ensure.h"

namespace rdt {
namespace {

// Returns by what share the first exceeds the second, or 0 if it does not or either is unknown.
double excess(const Ratio& more, const Ratio& less) {
    return more.known() && less.value() > 0 ? std::max(0.0, (more.value() / less.value()) - 1) : 0;
}

// Returns the slowdown that the victim's extra misses would cause if the memory were idle.
double cost_of_misses(const Contrast& contrast, double miss_cycles) {
    const IntervalStats& without = contrast.without();
    const double more = contrast.with().misses.value() - without.misses.value();
    return more <= 0 || contrast.misses_are_its_own() ? 0
                                                      : more * miss_cycles * without.ipc.value();
}

}  // namespace

TestOutcome Trials::outcome_of(const std::string& monitor) const {
    const auto found = std::ranges::find(suspects, monitor, &Trial::monitor);
    return found == suspects.end() ? TestOutcome::kUntested : found->outcome;
}

Trial& Trials::of(const std::string& monitor) {
    const auto found = std::ranges::find(suspects, monitor, &Trial::monitor);
    ensure(found != suspects.end(), "an experiment pauses only its suspects");
    return *found;
}

double cycles_per_miss(const History& watched, const Contrast& together) {
    if (!together.with().misses.known()) return 0;
    const History all = watched.followed_by(together.windows());
    const CpiModel model(all, Pressure(all, Shared::kMemory).total(),
                         clock_shares(all, find_slow_clock(watched)));
    return mean_of(all, model.series([&](const Conditions& it) { return model.idle_latency(it); }),
                   model.known());
}

std::optional<HarmEstimate> proof_in(const std::vector<HarmEstimate>& estimates, double least) {
    const auto found = std::ranges::find_if(estimates, [&](const HarmEstimate& it) {
        return it.low > least && it.value > kBorderline;
    });
    return found == estimates.end() ? std::nullopt : std::optional(*found);
}

std::optional<HarmEstimate> slowdown_in(const Contrast& contrast) {
    for (const Measure measure : {Measure::kSpeed, Measure::kWait, Measure::kProbe})
        if (const auto it = contrast.estimate(measure, kReportedTails); it && it->value > kHarmless)
            return it;
    return contrast.estimate(Measure::kSpeed, kReportedTails);
}

std::map<Cause, double> split_by_cause(const Contrast& contrast, double harm,
                                       const std::vector<std::string>& neighbours,
                                       double miss_cycles) {
    const IntervalStats& with = contrast.with();
    const IntervalStats& without = contrast.without();
    double behind = 0;
    double beside = 0;
    for (const std::string& name : neighbours) {
        behind += waited_behind(with, name);
        beside += shared_core_with(with, name);
    }
    const auto value_of = [&](Measure measure) {
        return contrast.estimate(measure, kReportedTails).value_or(HarmEstimate()).value;
    };
    std::map<Cause, double> causes;
    const auto note = [&](Cause cause, double value) {
        if (value > 0) causes[cause] += value;
    };
    // A victim that is slowed in any way waits more, but only behind those who hold its CPUs.
    if (behind > kHarmless) note(Cause::kCpu, value_of(Measure::kWait));

    const bool shares_core = beside > kHarmful;
    Cause of_stalls = contrast.may_load_memory() ? Cause::kBandwidth : Cause::kUnknown;
    if (shares_core) of_stalls = Cause::kSmt;
    if (with.ipc.known() && without.ipc.known()) {
        const double slower = excess(without.clock, with.clock);
        const double stalls =
            ((1 + value_of(Measure::kSpeed)) / (1 + value_of(Measure::kWait)) / (1 + slower)) - 1;
        const double misses = std::min(stalls, cost_of_misses(contrast, miss_cycles));
        if (misses > kHarmless / 2) note(Cause::kCache, misses);
        if (stalls - misses > kHarmless / 2 && of_stalls != Cause::kUnknown)
            note(of_stalls, stalls - misses);
        if (slower > kHarmless) note(Cause::kClock, slower);
    } else {
        const double more = contrast.misses_are_its_own() ? 0 : value_of(Measure::kMoreTraffic);
        const double less = value_of(Measure::kLessTraffic);
        const double waits = behind > kHarmless ? value_of(Measure::kWait) : 0;
        const double stalls = std::max({((1 + harm) / (1 + waits)) - 1, more, less});
        // A probe shows all of the stalls, and traffic only what the cache's part may be.
        const double misses = kClearFactor * more <= kHarmless ? 0 : shares_core ? more : stalls;
        note(Cause::kCache, misses);
        if (stalls - misses > kHarmless && (shares_core || causes.empty() || less > kHarmless))
            note(shares_core || with.traffic.known() ? of_stalls : Cause::kUnknown,
                 stalls - misses);
    }
    if (causes.empty()) note(shares_core ? Cause::kSmt : Cause::kUnknown, harm);
    return causes;
}

Cause largest_cause(const std::map<Cause, double>& causes) {
    const auto most =
        std::ranges::max_element(causes, {}, [](const auto& it) { return it.second; });
    return most == causes.end() ? Cause::kUnknown : most->first;
}

}  // namespace rdt
