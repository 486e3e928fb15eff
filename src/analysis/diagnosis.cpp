#include "analysis/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "analysis/slowdown.h"
#include "analysis/stalls.h"
#include "analysis/waiting.h"
#include "records/quantities.h"

namespace rdt {
namespace {

Selection range_of(const History& history) {
    Selection chosen;
    for (const IntervalStats& it : history.intervals()) chosen.push_back(history.in_range(it));
    return chosen;
}

// Harm begins and ends in the middle of an interval, which would dilute the slowdown. So the first
// and last intervals of a period are left out if they are clearly milder than those next to them.
void trim_edges(Selection& during, const std::vector<TimedFactor>& factors) {
    const Selection whole = during;
    const auto inside = [&](size_t i) { return i < whole.size() && whole[i]; };
    const auto cost = [&](size_t i) {
        double sum = 0;
        for (const TimedFactor& it : factors) sum += it.costs[i];
        return sum;
    };
    for (size_t i = 1; i + 1 < whole.size(); i++) {
        const bool first = !inside(i - 1) && inside(i + 1) && inside(i + 2);
        const bool last = !inside(i + 1) && inside(i - 1) && i > 1 && inside(i - 2);
        if ((first || last) && cost(i) < (1 - kMinorShare) * cost(first ? i + 1 : i - 1))
            during[i] = false;
    }
}

// The budget covers the times of all factors. One that was there all along would stretch it over
// the whole run and dilute the others, so it does that only if it has cost the most.
Selection time_of_harm(const History& history, const std::vector<TimedFactor>& factors) {
    const Selection range = range_of(history);
    const auto total = [&](const TimedFactor& it) {
        double sum = 0;
        for (size_t i = 0; i < range.size(); i++)
            if (range[i] && it.episode.harmed[i])
                sum += it.costs[i] * history.intervals()[i].seconds;
        return sum;
    };
    const TimedFactor& largest = *std::ranges::max_element(factors, {}, total);
    Selection during(range.size());
    for (const TimedFactor& it : factors)
        if (&it == &largest || any(it.episode.baseline))
            for (size_t i = 0; i < range.size(); i++)
                during[i] = during[i] || (range[i] && it.episode.harmed[i]);
    trim_edges(during, factors);
    return during;
}

// A service's users feel bursts of harm as one slow period, so its gaps count. Episodes that lie
// far apart stay apart, because the mean over so much healthy time would say nothing.
Selection with_gaps(const History& history, const Selection& during) {
    const IntervalStats harmed = history.sum(during);
    if (harmed.seconds < kMinorShare * seconds_between(harmed.start_ns, harmed.end_ns))
        return during;
    Selection period;
    for (const IntervalStats& it : history.intervals())
        period.push_back(it.start_ns >= harmed.start_ns && it.end_ns <= harmed.end_ns);
    return period;
}

// Returns the time that is healthy by every factor of stalls or, if there is none, by the largest.
// Waits need no baseline, so theirs serves only where they are the only factor.
Selection healthy_time(const std::vector<TimedFactor>& largest_first) {
    Selection healthy;
    for (const TimedFactor& it : largest_first) {
        if (it.factor.basis == Basis::kDelayed && largest_first.size() > 1) continue;
        Selection both = it.episode.baseline;
        for (size_t i = 0; i < healthy.size(); i++) both[i] = both[i] && healthy[i];
        if (any(both)) healthy = std::move(both);
    }
    return healthy;
}

double cost_during(const History& history, const TimedFactor& it, const Selection& during) {
    if (it.factor.basis == Basis::kDelayed) return std::log1p(delay_slowdown(history.sum(during)));
    Series needed;
    for (const double cost : it.costs) needed.emplace_back(std::exp(-cost));
    const double share = mean_of(history, needed, during);
    return share > 0 ? std::max(-std::log(share), 0.0) : 0;
}

Harm harm_of(const IntervalStats& baseline, const IntervalStats& during,
             const std::vector<Factor>& factors) {
    const auto shift = [&](const Ratio IntervalStats::* field, double scale = 1) {
        const Ratio& before = baseline.*field;
        const Ratio& after = during.*field;
        return before.known() && after.known()
                   ? std::optional(Shift{scale * before.value(), scale * after.value()})
                   : std::nullopt;
    };
    // These are harm in themselves, so one that lasted the whole run is set against 0.
    const auto level = [&](const Ratio IntervalStats::* field) {
        return Shift{(baseline.*field).value(), (during.*field).value()};
    };
    Harm harm{.start_ns = during.start_ns, .end_ns = during.end_ns, .l3 = during.main_l3()};
    harm.wait = shift(&IntervalStats::wait);
    if (baseline.count > 0) harm.cpus = Shift{baseline.cpus().value(), during.cpus().value()};
    for (const Factor& it : factors) {
        if (it.basis == Basis::kDelayed) {
            if (during.wait.known()) harm.wait = level(&IntervalStats::wait);
            continue;
        }
        harm.traffic = shift(&IntervalStats::traffic);
        harm.ipc = shift(&IntervalStats::ipc);
        harm.misses = shift(&IntervalStats::misses, 1000);
        if (during.occupancy.value() <= baseline.occupancy.value() ||
            surely_holds_more(baseline, during))
            harm.occupancy = shift(&IntervalStats::occupancy);
        if (it.cause == Cause::kSmt) harm.sibling = level(&IntervalStats::sibling);
        if (it.cause == Cause::kNuma) harm.remote = level(&IntervalStats::remote);
    }
    return harm;
}

// A monitor may harm the victim in several ways. One that only loads the memory, and does little
// harm by that, is not accused: a small part of a small factor is where a model errs most.
std::vector<Culprit> merge_culprits(const History& history,
                                    const std::vector<TimedFactor>& factors) {
    double all = 0;
    for (const TimedFactor& it : factors) all += it.factor.cost;
    struct Entry {
        Culprit culprit;
        double most = 0;
        bool sure = false;
        bool leads = false;
    };
    std::map<std::string, Entry> entries;
    double worst = 0;
    for (const TimedFactor& timed : factors) {
        const Factor& factor = timed.factor;
        const double while_it_lasted = cost_during(history, timed, timed.episode.harmed);
        for (const Culprit& it : factor.culprits) {
            Entry& entry = entries[it.suspect.monitor];
            const double share = it.suspect.score * (all > 0 ? factor.cost / all : 1);
            const double sum = entry.culprit.suspect.score + share;
            if (share >= entry.most) entry = {it, share, entry.sure, entry.leads};
            entry.culprit.suspect.score = sum;
            entry.leads = entry.leads || &timed == factors.data();
            entry.sure = entry.sure || entry.leads || factor.cause != Cause::kBandwidth ||
                         it.suspect.score * while_it_lasted >= std::log1p(kMinorShare);
            worst = std::max(worst, sum);
        }
    }
    std::vector<Entry> kept;
    for (const auto& [name, it] : entries)
        if (it.sure || it.culprit.suspect.score >= kMinorShare * worst) kept.push_back(it);
    std::ranges::stable_sort(kept, std::greater(), [](const Entry& it) {
        return std::pair(it.leads, it.culprit.suspect.score);
    });
    std::vector<Culprit> culprits;
    for (Entry& it : kept) culprits.push_back(std::move(it.culprit));
    return culprits;
}

// The model says how the stalls divide. Their sum is measured, and is the better figure.
void set_costs(const History& history, const Selection& during, std::optional<Stalls>& stalls,
               std::vector<TimedFactor>& factors, std::vector<TimedFactor>& minor) {
    std::vector<Factor*> modelled;
    double sum = 0;
    for (std::vector<TimedFactor>* list : {&factors, &minor}) {
        for (TimedFactor& it : *list) {
            it.factor.cost = cost_during(history, it, during);
            if (!it.factor.measured || it.factor.basis == Basis::kDelayed) continue;
            modelled.push_back(&it.factor);
            sum += it.factor.cost;
        }
    }
    if (!stalls) return;
    if (sum <= 0) {
        stalls->value = stalls->low = 0;
        return;
    }
    for (Factor* it : modelled) it->cost *= std::log1p(stalls->value) / sum;
}

Finding budget(const History& history, const StallFinder& stalls,
               std::vector<TimedFactor> factors) {
    const Selection during = time_of_harm(history, factors);
    const Selection period = with_gaps(history, during);
    Finding finding{.during = history.sum(during),
                    .period = history.sum(period),
                    .stalls = stalls.measure(period)};
    if (period != during) finding.burst_stalls = stalls.measure(during);
    std::vector<TimedFactor> minor = stalls.minor_factors();
    set_costs(history, period, finding.stalls, factors, minor);
    for (const TimedFactor& it : minor)
        if (it.factor.cost > 0) finding.minor_factors.push_back(it.factor);
    std::ranges::stable_sort(factors, std::greater(),
                             [](const TimedFactor& it) { return it.factor.cost; });
    const IntervalStats baseline = history.sum(healthy_time(factors));
    finding.culprits = merge_culprits(history, factors);
    for (TimedFactor& it : factors) finding.factors.push_back(std::move(it.factor));

    finding.basis = finding.factors.front().basis;
    finding.cause = finding.factors.front().cause;
    finding.harm = harm_of(baseline, finding.during, finding.factors);
    if (const std::optional<SlowClock>& slow = stalls.slow_clock();
        slow && std::ranges::count(finding.factors, Cause::kClock, &Factor::cause) > 0) {
        finding.harm.clock = Shift{slow->usual, finding.during.clock.value()};
        finding.below_base_clock = !any(slow->episode.baseline);
    }
    finding.baseline_seconds = baseline.seconds;
    finding.from_start = history.begins_with(finding.during);
    finding.ongoing = history.ends_with(finding.during);
    finding.candidates = stalls.candidates(during, finding.basis == Basis::kUnexplained);
    std::erase_if(finding.candidates, [&](const std::string& name) {
        return std::ranges::count(finding.culprits, name,
                                  [](const Culprit& it) { return it.suspect.monitor; }) > 0;
    });
    return finding;
}

Finding without_harm(const History& history, const StallFinder& stalls) {
    Finding finding{.during = history.whole()};
    finding.period = finding.during;
    const IntervalStats& whole = finding.during;
    const bool only_waits = !history.collector().header().counters && !whole.traffic.known();
    // A comparison needs a baseline and something more, but waits speak for themselves.
    const size_t needed = only_waits ? 1 : kLeastIntervals + 1;
    const auto& intervals = history.intervals();
    if (intervals.size() < needed) return finding;
    finding.basis = Basis::kIdle;
    if (std::cmp_less(std::ranges::count_if(intervals, &IntervalStats::runs), needed) ||
        !whole.runs())
        return finding;
    finding.basis = Basis::kNoTraffic;
    if (only_waits ? !whole.delays.measured : !whole.traffic.known()) return finding;

    finding.candidates = stalls.candidates(range_of(history), false);
    if (const double share = stalls.stalled_share(range_of(history)); share >= kHarmful)
        finding.steady_stalls = share;
    finding.basis = finding.steady_stalls ? Basis::kSteadyStalls : Basis::kHealthy;
    if (!finding.candidates.empty()) finding.basis = Basis::kSteadyNeighbours;
    if (finding.basis == Basis::kHealthy) finding.cause = Cause::kNone;
    return finding;
}

}  // namespace

Finding diagnose(const History& history) {
    if (history.intervals().empty()) return {};
    StallFinder stalls(history, find_slow_clock(history));
    const std::optional<Waiting> waiting = find_waiting(history);
    stalls.find_own_change(waiting || !stalls.factors().empty());
    std::vector<TimedFactor> factors = stalls.factors();
    if (waiting) factors.push_back(*waiting);

    Finding finding = factors.empty() ? without_harm(history, stalls)
                                      : budget(history, stalls, std::move(factors));
    if (waiting) finding.delay = waiting->delay;
    if (!finding.factors.empty()) {
        drop_usual_interrupts(finding);
        drop_passers_by(history, finding);
    }
    finding.candidates.resize(std::min(finding.candidates.size(), kMostListed));
    finding.partitioned = is_partitioned(finding.during) &&
                          std::ranges::count(finding.factors, Cause::kCache, &Factor::cause) == 0;
    return finding;
}

}  // namespace rdt
