#include "analysis/trial_slowdown.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/stalls.h"
#include "analysis/suspects.h"
#include "base/ensure.h"

namespace rdt {
namespace {

// Slowdowns multiply, so until the very end a part's value is log(1 + the slowdown that it causes).
using Parts = std::vector<Slowdown::Part>;

double sum_of(const Parts& parts) {
    double sum = 0;
    for (const Slowdown::Part& it : parts) sum += it.value;
    return sum;
}

void append_scaled(Parts& to, const Parts& parts, double total) {
    const double sum = sum_of(parts);
    if (sum <= 0 || total <= 0) return;
    for (const Slowdown::Part& it : parts)
        if (it.value > 0) to.push_back({it.cause, it.by, it.value * total / sum});
}

double cost_of(double slowdown) { return std::log1p(std::max(slowdown, 0.0)); }

// What the pauses measured, as logarithms.
struct Measured {
    double waits = 0;
    double stalls = 0;
    double margin = 0;         // The half-width of the 95% interval of their sum.
    bool knows_stalls = true;  // Otherwise they are a guess, which only ranks the causes.
};

double margin_of(const HarmEstimate& it) { return std::log1p(it.high) - std::log1p(it.value); }

// A culprit's own test has the hogs of the CPU paused, so there a probe shows only stalls.
void add_stalls_of_culprits(Measured& it, const Trials& trials) {
    for (const Trial& trial : trials.suspects) {
        if (!trial.confirmed() || !trial.harm || largest_cause(trial.causes) == Cause::kCpu)
            continue;
        it.stalls += cost_of(trial.duty * trial.harm->value);
        it.margin = std::hypot(it.margin, margin_of(*trial.harm));
        it.knows_stalls = it.knows_stalls && trial.harm->measure == Measure::kProbe;
    }
    it.knows_stalls = it.knows_stalls && it.stalls > 0;
}

// Waits are back as soon as a pause ends, so they are those of the whole period. Stalls take time
// to come back, so the moments after the pauses are left out of them.
Measured measure(const History& history, const IntervalStats& period, const Trials& trials) {
    const Contrast& together = trials.together;
    IntervalStats during = together.with();
    for (const IntervalStats& it : history.intervals())
        if (it.start_ns >= period.start_ns) during.add(it);
    const HarmEstimate waits =
        together.estimate_for(Measure::kWait, period).value_or(HarmEstimate());
    Measured it{.waits = cost_of(waits.value), .margin = margin_of(waits)};
    std::optional<HarmEstimate> all = slowdown_in(together);
    if (all && all->measure == Measure::kSpeed) all = together.estimate_for(all->measure, during);
    if (!all || all->measure == Measure::kWait) {
        add_stalls_of_culprits(it, trials);
        if (all || it.stalls > 0) return it;
        for (const HarmEstimate& guess : together.estimates(kReportedTails))
            it.stalls = std::max(it.stalls, cost_of(guess.value));
        return it;
    }
    const HarmEstimate own_waits = together.estimate_for(Measure::kWait, during).value_or(waits);
    // A victim that waits may stall less, since its threads get in each other's way less.
    const double stalls = cost_of(all->value) - cost_of(own_waits.value);
    it.waits = std::max(it.waits + std::min(stalls, 0.0), 0.0);
    it.stalls = std::max(stalls, 0.0);
    it.margin = margin_of(*all);
    return it;
}

// A victim that was still refilling its cache would have become faster yet. Its time is linear in
// its misses, so this extends the line through the two states to where that refill is gone.
double cost_of_refill(double refill, const Measured& measured, const Contrast& together) {
    const double stalls = std::expm1(measured.stalls);
    const double gone =
        (together.with().traffic.value() * (1 + stalls)) - together.without().traffic.value();
    if (gone <= 0) return 0;
    // The line is too steep if there are other stalls too, so a typical miss puts a limit on it.
    const double hidden =
        std::min(stalls * refill / gone, kClearFactor * together.cost_of_traffic(refill));
    return -std::log1p(-std::min(hidden, kMostStalled));
}

// Hogs load the memory far more together than alone, so the pauses of all say best how the harm
// divides between the cache and bandwidth.
void rebalance(Parts& stalls, std::map<Cause, double> together) {
    std::map<Cause, double> alone;
    for (const Slowdown::Part& it : stalls) alone[it.cause] += it.value;
    const auto both = [](std::map<Cause, double>& it) {
        return it[Cause::kCache] > 0 && it[Cause::kBandwidth] > 0
                   ? it[Cause::kCache] + it[Cause::kBandwidth]
                   : 0;
    };
    if (both(alone) <= 0 || both(together) <= 0) return;
    for (Slowdown::Part& it : stalls)
        if (it.cause == Cause::kCache || it.cause == Cause::kBandwidth)
            it.value *= together[it.cause] / both(together) * both(alone) / alone[it.cause];
}

// Waits are split as the scheduler saw them, and stalls by the harm that each culprit does alone.
Parts split(const Measured& measured, const IntervalStats& during, const Trials& trials,
            double miss_cycles) {
    Parts waits;
    Parts stalls;
    std::vector<std::string> names;
    for (const Trial& trial : trials.suspects) {
        if (trial.outcome != TestOutcome::kUntested && trial.outcome != TestOutcome::kCleared)
            names.push_back(trial.monitor);
        for (const auto& [cause, value] : trial.causes) {
            if (cause == Cause::kCpu)
                waits.push_back({cause, trial.monitor, waited_behind(during, trial.monitor)});
            else
                stalls.push_back({cause, trial.monitor, cost_of(trial.duty * value)});
        }
    }
    const std::map<Cause, double> together = split_by_cause(
        trials.together, std::expm1(measured.waits + measured.stalls), names, miss_cycles);
    rebalance(stalls, together);
    // Nobody may have been tested alone for these, and then they name nobody.
    if (stalls.empty())
        for (const auto& [cause, value] : together)
            if (cause != Cause::kCpu) stalls.push_back({cause, {}, value});
    if (sum_of(waits) <= 0) waits = {{Cause::kCpu, std::string(kOtherMonitor), 1}};
    Parts parts;
    // A slight stall without a cause of its own is the price of being preempted.
    if (stalls.empty() && measured.stalls < std::min(kHarmless, measured.waits)) {
        append_scaled(parts, waits, measured.waits + measured.stalls);
        return parts;
    }
    if (stalls.empty()) stalls.push_back({Cause::kUnknown, {}, 1});
    append_scaled(parts, stalls, measured.stalls);
    append_scaled(parts, waits, measured.waits);
    return parts;
}

// Returns the time that the victim still lost while all suspects were paused. A quota may show
// only then, once the victim has the CPU to itself.
Parts remaining_waits(const Verdict& verdict, const Finding& finding, const IntervalStats& paused) {
    Parts parts;
    const double useful = paused.busy - paused.delays.in_cpu_time();
    for (const auto& [source, loss] : paused.delays.losses) {
        const double value = Ratio{loss.lasting, useful}.value();
        if (value <= kHarmless) continue;
        if (source.delay == Delay::kQuota)
            parts.push_back({Cause::kSelf, source.by.empty() ? verdict.monitor : source.by, value});
        if (source.delay == Delay::kOwnThreads) parts.push_back({Cause::kSelf, {}, value});
        if (source.delay == Delay::kNeighbour) parts.push_back({Cause::kCpu, source.by, value});
        if (is_in_cpu_time(source.delay) && finding.delay == source.delay)
            parts.push_back(
                {source.delay == Delay::kSteal ? Cause::kSteal : Cause::kInterrupts, {}, value});
    }
    Parts costs;
    append_scaled(costs, parts, cost_of(sum_of(parts)));
    return costs;
}

// The victim's misses in its baseline show how far they would have fallen in a longer pause. Its
// own work may account for a minor difference.
double refill_to_baseline(const Finding& finding, const IntervalStats& paused) {
    if (!finding.harm.misses || !paused.misses.known() ||
        std::ranges::count(finding.factors, Basis::kEvicted, &Factor::basis) == 0)
        return 0;
    const double healthy = (1 + kMinorShare) * finding.harm.misses->baseline / 1000;
    return paused.traffic.value() *
           Ratio{std::max(paused.misses.value() - healthy, 0.0), paused.misses.value()}.value();
}

// Returns the stalls that watching found, and that went on while all suspects were paused.
Parts remaining_stalls(const Slowdown& watched, const History& history, const Finding& finding,
                       const Trials& trials) {
    const bool own_stalls = std::ranges::any_of(finding.factors, [](const Factor& it) {
        return it.cause == Cause::kSelf && it.basis != Basis::kDelayed;
    });
    Parts parts;
    for (const Slowdown::Part& it : watched.parts) {
        const bool untested = it.by && it.by != kOtherMonitor && it.cause != Cause::kCpu &&
                              trials.outcome_of(*it.by) == TestOutcome::kUntested;
        if (it.cause == Cause::kSelf ? own_stalls && !it.by : untested)
            parts.push_back({it.cause, it.by, cost_of(watched.value) * it.value / watched.value});
    }
    const History all = history.followed_by(trials.together.windows());
    for (const Factor& it :
         StallFinder(all, find_slow_clock(history)).lasting_factors(trials.together.without()))
        parts.push_back({it.cause, {}, it.cost});
    return parts;
}

Cause largest_cause_of(const Parts& parts) {
    std::map<Cause, double> causes;
    for (const Slowdown::Part& it : parts) causes[it.cause] += it.value;
    return largest_cause(causes);
}

}  // namespace

void add_trials_to_slowdown(Verdict& verdict, const History& history, const Finding& finding,
                            const Trials& trials) {
    ensure(trials.harmful, "only harm is split into parts");
    const Contrast& together = trials.together;
    Measured measured = measure(history, finding.period, trials);
    const double refill =
        std::max(trials.likely_refill, refill_to_baseline(finding, together.without()));
    const double most_hidden =
        cost_of_refill(std::max(trials.most_refill, refill), measured, together);
    const double hidden = cost_of_refill(refill, measured, together);
    double surely =
        measured.waits + (measured.knows_stalls ? measured.stalls : 0) - measured.margin;
    measured.stalls += hidden;

    const Parts waits = remaining_waits(verdict, finding, together.without());
    const Parts stalls =
        remaining_stalls(verdict.slowdown.value_or(Slowdown()), history, finding, trials);
    const double miss_cycles = cycles_per_miss(history, together);
    const auto all_parts = [&] {
        Parts parts = split(measured, finding.during, trials, miss_cycles);
        parts.insert(parts.end(), waits.begin(), waits.end());
        parts.insert(parts.end(), stalls.begin(), stalls.end());
        std::ranges::stable_sort(parts, std::greater(), &Slowdown::Part::value);
        return parts;
    };
    verdict.cause = largest_cause_of(all_parts());
    if (!measured.knows_stalls) measured.stalls = 0;

    const Parts parts = all_parts();
    const double cost = sum_of(parts);
    verdict.slowdown.reset();
    if (cost <= 0 || (!measured.knows_stalls && cost < kHarmless)) return;
    surely = std::clamp(surely + sum_of(waits), 0.0, cost);
    Slowdown slowdown{std::expm1(cost), std::expm1(surely)};
    append_scaled(slowdown.parts, parts, slowdown.value);
    // A probe shows what the suspects do. Only a PMU limits what else, such as the clock, may add.
    if (together.with().ipc.known() && measured.knows_stalls && stalls.empty() && trials.recovered)
        slowdown.high = std::expm1(cost - hidden + most_hidden + measured.margin);
    verdict.slowdown = std::move(slowdown);
}

}  // namespace rdt
