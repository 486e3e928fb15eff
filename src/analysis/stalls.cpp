#include "analysis/stalls.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace rdt {
namespace {

// The victim's own work has changed if it misses this many times as often. A smaller factor would
// report its ordinary phases, and a larger one would leave a real change unmentioned.
constexpr double kOwnChange = 2.5;

// A victim refills its cache after a hog has stopped, and begins to lose it before the next burst
// shows. So each stretch of the baseline loses the ends at which it misses clearly more.
void keep_settled(Selection& baseline, const Series& log_misses) {
    const auto trim = [&](size_t at, size_t next) {
        if (baseline[at] && baseline[next] &&
            log_misses[at].value_or(0) > log_misses[next].value_or(0) + std::log1p(kMinorShare))
            baseline[at] = false;
    };
    for (size_t i = 0; i + 1 < baseline.size(); i++)
        if (i == 0 || !baseline[i - 1]) trim(i, i + 1);
    for (size_t i = 1; i + 1 < baseline.size(); i++)
        if (!baseline[i + 1]) trim(i, i - 1);
}

}  // namespace

StallFinder::StallFinder(const History& history, std::optional<SlowClock> slow_clock)
    : history_(history),
      ways_(history, Shared::kWays),
      memory_(history, Shared::kMemory),
      slow_clock_(std::move(slow_clock)),
      model_(history, memory_.total(), clock_shares(history, slow_clock_)),
      explained_(history.intervals().size()) {
    if (slow_clock_) add_slow_clock(slow_clock_->episode);
    find_sibling();
    find_remote();
    find_cache();
    find_bandwidth();
    share_costs(model_, found_);
    // A cost that rests on typical hardware must be larger, unless the victim was seen to get
    // worse.
    for (StallFactor& it : found_) {
        const bool seen_to_harm =
            it.factor.measured || (any(it.episode.baseline) && it.factor.cause != Cause::kSmt);
        it.minor = !is_harmful(it, seen_to_harm ? kHarmless : kHarmful);
        if (it.minor) it.factor.culprits.clear();
    }
    std::erase_if(found_, [](const StallFactor& it) { return it.minor && !it.factor.measured; });
    share_costs(model_, found_);
}

double StallFinder::usual(const Episode& episode, double Conditions::* field) const {
    return mean_of(history_, model_.series(std::mem_fn(field)), episode.baseline);
}

Episode StallFinder::all_along() const { return {model_.known(), Selection(explained_.size())}; }

// Misses that would cost a fraction of the least harm are added to all, so that a rise from next to
// nothing to little does not look large.
Series StallFinder::log_misses() const {
    const IntervalStats all = history_.sum(model_.known());
    const double usual_pace = all.clock.value() * all.ipc.value();
    const double stall = typical_stall(history_);
    Series logs;
    for (size_t i = 0; const IntervalStats& it : history_.intervals()) {
        const double traffic = model_.is_fitted() ? it.misses.value() * kBytesPerMiss * usual_pace
                                                  : it.traffic.value();
        const double stalled = (traffic * stall) + (kMinorShare * kHarmless);
        const bool known = model_.conditions()[i++] && it.traffic.known();
        logs.push_back(known ? std::optional(std::log(stalled)) : std::nullopt);
    }
    return logs;
}

// A slow memory shows as more cycles than the victim's misses explain. Without a PMU it shows only
// as less traffic than a busy sibling and remote memory explain.
Series StallFinder::log_latency() const {
    Series logs = model_.series([&](Conditions it) {
        it.load = 0;
        if (!model_.is_fitted()) it.sibling = it.own_sibling = it.remote = 0;
        return std::log(it.cpi / model_.cpi(it));
    });
    if (model_.is_fitted()) return logs;
    const Series misses = log_misses();
    for (size_t i = 0; i < logs.size(); i++)
        logs[i] = misses[i] ? std::optional(-*misses[i] - logs[i].value_or(0)) : std::nullopt;
    return logs;
}

double StallFinder::own_rise(const Episode& episode) const {
    const IntervalStats harmed = history_.sum(episode.harmed);
    const double more = harmed.traffic.value() - history_.sum(episode.baseline).traffic.value();
    return std::max(more, 0.0) * harmed.cpus().value();
}

// Returns the share of its CPU time for which a typical program with its traffic would be stalled.
double StallFinder::typical_stalls(const Selection& during) const {
    return typical_stall(history_) * history_.sum(during).traffic.value();
}

StallFactor& StallFinder::add(Factor factor, Episode episode, Cure cure) {
    return found_.emplace_back(
        StallFactor{{std::move(factor), std::move(episode), std::vector<double>(explained_.size())},
                    std::move(cure)});
}

void StallFinder::add_on_misses(Factor factor, Episode episode) {
    std::transform(explained_.begin(), explained_.end(), episode.harmed.begin(), explained_.begin(),
                   std::logical_or());
    factor.measured = model_.is_fitted();
    const double was = usual(episode, &Conditions::misses);
    add(std::move(factor), std::move(episode), [was](Conditions& it) {
        it.misses = was;
    }).raises_misses = true;
}

// The cost is the rise of `log_cost` over its baseline.
void StallFinder::add_unmodelled(Factor factor, Episode episode, const Series& log_cost) {
    const double cost =
        mean_of(history_, log_cost, episode.harmed) - mean_of(history_, log_cost, episode.baseline);
    StallFactor& it = add(std::move(factor), std::move(episode), nullptr);
    for (size_t i = 0; i < it.costs.size(); i++) it.costs[i] = it.episode.harmed[i] ? cost : 0;
}

void StallFinder::add_slow_clock(Episode episode) {
    episode.harmed.resize(explained_.size(), true);
    episode.baseline.resize(explained_.size(), false);
    add({Basis::kLowerClock, Cause::kClock, 0, true}, episode,
        [load = usual(episode, &Conditions::load)](Conditions& it) {
            // The neighbours slow down too, and would load the memory more at the full clock.
            it.load = std::clamp(load, it.load, std::max(it.load, it.load / it.clock));
            it.clock = 1;
        });
}

// What a sibling costs is measured only if the victim had its cores much more to itself at times.
// Small changes in a large share say too little about having none.
void StallFinder::find_sibling() {
    const Series shared = model_.series(&Conditions::sibling);
    std::optional<Episode> change = find_change(history_, shared, kHarmful);
    if (change && kClearFactor * mean_of(history_, shared, change->baseline) >
                      mean_of(history_, shared, change->harmed))
        change.reset();
    // Bursts that are about as long as an interval give all sorts of shares, and no two states.
    if (const double mean = mean_of(history_, shared, model_.known());
        !change && mean >= kMinorShare)
        change = find_lulls(history_, shared, mean / kClearFactor);
    const Episode episode = change.value_or(all_along());
    add({Basis::kSharedCore, Cause::kSmt, 0, model_.is_fitted() && change,
         blame_siblings(history_, episode)},
        episode, [own = usual(episode, &Conditions::own_sibling)](Conditions& it) {
            // A neighbour that holds one of the victim's CPUs takes the place of its own thread.
            it.own_sibling = std::clamp(own, it.own_sibling, it.own_sibling + it.sibling);
            it.sibling = 0;
        });
}

// A workload that spans two nodes has half of its traffic remote by design. So where nothing has
// changed, its memory is in the wrong place only if most of it is remote.
void StallFinder::find_remote() {
    const Series remote = model_.series(&Conditions::remote);
    const std::optional<Episode> change = find_change(history_, remote, kHarmful);
    const Episode episode = change.value_or(all_along());
    if (!change && 2 * mean_of(history_, remote, episode.harmed) <= 1) return;
    add({Basis::kRemoteMemory, Cause::kNuma, 0, model_.is_fitted() && change}, episode,
        [was = usual(episode, &Conditions::remote)](Conditions& it) { it.remote = was; });
}

void StallFinder::find_cache() {
    const Series misses = log_misses();
    const Series narrowness = minus_log(series_of(history_, &IntervalStats::allowed));
    if (const auto narrowed = find_response(history_, narrowness, kHarmless, misses))
        return add_on_misses({Basis::kOwnClass, Cause::kSelf}, *narrowed);
    auto episode = find_response(history_, ways_.total(), evicting_traffic(history_), misses);
    if (!episode ||
        surely_holds_more(history_.sum(episode->baseline), history_.sum(episode->harmed)))
        return;
    std::vector<Culprit> culprits = ways_.blame(*episode, own_rise(*episode));
    if (culprits.empty()) return;
    keep_settled(episode->baseline, misses);
    add_on_misses({Basis::kEvicted, Cause::kCache, 0, false, std::move(culprits)}, *episode);
}

void StallFinder::find_bandwidth() {
    const bool pmu = model_.is_fitted();
    const Series slowness =
        minus_log(series_of(history_, pmu ? &IntervalStats::ipc : &IntervalStats::traffic));
    const Series capped = series_of(history_, &IntervalStats::capped);
    if (const auto episode = find_response(history_, capped, kMinorShare, slowness))
        return add_unmodelled({Basis::kOwnClass, Cause::kSelf}, *episode, slowness);

    // The fit must tell the load's effect from those of other factors. Half the usual margin does,
    // since the timing is tested too.
    if (pmu && model_.certainty(CpiModel::kLoad) < kClearDeviations / 2) return;
    // A small part of what one CPU can stream fills no queue. Without a PMU it takes all of that,
    // because less traffic may only be lighter work.
    const double least_rise = (pmu ? kMinorShare : 1) / typical_stall(history_);
    const auto episode = find_response(history_, memory_.total(), least_rise, log_latency());
    if (!episode || !(pmu || typical_stalls(episode->baseline) >= kHarmful)) return;
    Factor factor{Basis::kSlowMemory, Cause::kBandwidth, 0, pmu,
                  memory_.blame(*episode, own_rise(*episode))};
    if (factor.culprits.empty()) return;
    if (!pmu) return add_unmodelled(std::move(factor), *episode, log_latency());
    add(std::move(factor), *episode,
        [was = usual(*episode, &Conditions::load)](Conditions& it) { it.load = was; });
}

bool StallFinder::is_harmful(const TimedFactor& it, double least) const {
    Ratio cost;
    double watched = 0;
    double harmed = 0;
    for (size_t i = 0; i < it.costs.size(); i++) {
        const IntervalStats& interval = history_.intervals()[i];
        if (!history_.in_range(interval) || !interval.runs()) continue;
        watched += interval.seconds;
        if (!it.episode.harmed[i]) continue;
        harmed += interval.seconds;
        cost.add({it.costs[i] * interval.busy, interval.busy});
    }
    return harmed > 0 && std::expm1(cost.value()) * harmed >=
                             least * std::max(harmed, std::min(watched, kShortestHarm));
}

std::vector<TimedFactor> StallFinder::factors() const {
    std::vector<TimedFactor> factors;
    std::ranges::remove_copy_if(found_, std::back_inserter(factors), &StallFactor::minor);
    return factors;
}

std::vector<TimedFactor> StallFinder::minor_factors() const {
    std::vector<TimedFactor> factors;
    std::ranges::copy_if(found_, std::back_inserter(factors), &StallFactor::minor);
    return factors;
}

std::optional<Stalls> StallFinder::measure(const Selection& during) const {
    return total_cost(history_, model_, found_, during);
}

std::vector<Factor> StallFinder::lasting_factors(const IntervalStats& paused) const {
    if (!paused.ipc.known()) return {};
    Conditions it{1 / paused.ipc.value(), paused.misses.value(), paused.sibling.value(),
                  paused.own_sibling.value(), paused.remote.value()};
    if (slow_clock_ && paused.clock.value() > 0)
        it.clock = std::min(paused.clock.value() / slow_clock_->usual, 1.0);
    return lasting_costs(model_, found_, it);
}

double StallFinder::stalled_share(const Selection& during) const {
    const Series shares = model_.series([&](Conditions it) {
        const double all = model_.cpi(it);
        it.misses = 0;
        return 1 - (model_.cpi(it) / all);
    });
    return mean_of(history_, shares, during);
}

// A change that comes and goes must have this `factor`. One that lasts needs only its fourth root,
// if it stands out from the noise and costs more than the victim's ordinary phases do.
std::optional<TimedFactor> StallFinder::find_worsening(Series figure, double factor,
                                                       bool only_clear) const {
    for (size_t i = 0; i < figure.size(); i++)
        if (explained_[i]) figure[i].reset();
    if (std::optional<Episode> episode = find_change(history_, figure, std::log(factor)))
        if (TimedFactor it = worsening(figure, std::move(*episode)); is_harmful(it, kHarmless))
            return it;
    if (only_clear) return std::nullopt;
    if (std::optional<Episode> step =
            find_step(history_, figure, std::log(factor) / 4, kShortestHarm / 2))
        if (TimedFactor it = worsening(figure, std::move(*step)); is_harmful(it, kHarmful))
            return it;
    return std::nullopt;
}

// A victim that is at its worst when the run begins, or when a factor ends, is only refilling its
// cache.
TimedFactor StallFinder::worsening(const Series& figure, Episode episode) const {
    TimedFactor it{{Basis::kUnexplained}, std::move(episode)};
    const Series cost = model_.series([](const Conditions& now) { return std::log(now.cpi); });
    const double usual_cost = mean_of(history_, cost, it.episode.baseline);
    bool refilling = true;
    for (size_t i = 0; i < figure.size(); i++) {
        if (explained_[i]) refilling = true;
        if (figure[i] && !it.episode.harmed[i]) refilling = false;
        if (refilling) it.episode.harmed[i] = false;
        it.costs.push_back(it.episode.harmed[i] ? cost[i].value_or(usual_cost) - usual_cost : 0);
    }
    return it;
}

// A workload that reads more holds no less of the cache for it.
bool StallFinder::is_own_work(const Episode& episode) const {
    const IntervalStats baseline = history_.sum(episode.baseline);
    const IntervalStats harmed = history_.sum(episode.harmed);
    const bool lost_cache =
        harmed.occupancy.value() < (1 - kMinorShare) * baseline.occupancy.value();
    const double least = std::max(evicting_traffic(history_), own_rise(episode));
    const bool beside_hog = !ways_.heavy(episode.harmed, least).empty();
    return surely_holds_more(baseline, harmed) ||
           (!lost_cache && !beside_hog && baseline.main_l3() == harmed.main_l3());
}

// Beside other harm, only a count of instructions shows the victim's own work, and only a far
// larger change in it is worth a part of the slowdown.
void StallFinder::find_own_change(bool beside_other_harm) {
    if (beside_other_harm && (!model_.is_fitted() || any(explained_))) return;
    std::optional<TimedFactor> change = find_worsening(
        log_misses(), (beside_other_harm ? kClearFactor : 1) * kOwnChange, beside_other_harm);
    if (change && is_own_work(change->episode)) {
        add_on_misses({Basis::kOwnWork, Cause::kSelf}, std::move(change->episode));
        return share_costs(model_, found_);
    }
    if (beside_other_harm) return;
    if (!change && model_.is_fitted()) change = find_worsening(log_latency(), 1 + kHarmful, false);
    if (change) found_.push_back({std::move(*change)});
}

// A neighbour that came or went without being found guilty has shown itself harmless. That does not
// hold for a load on the memory without a PMU, whose effect on traffic is easily lost in noise.
std::vector<std::string> StallFinder::candidates(const Selection& during, bool unexplained) const {
    std::vector<std::string> names;
    const double stalled = typical_stalls(during);
    // An all-clear must hold even if its misses cost more than is typical.
    if (kClearFactor * stalled < kHarmless) return names;
    const IntervalStats sum = history_.sum(during);
    const double least =
        std::max(evicting_traffic(history_), kMinorShare * sum.traffic.top / sum.seconds);
    const auto add_from = [&](const Pressure& pressure, bool only_steady) {
        for (const std::string& name : pressure.heavy(during, least))
            if (std::ranges::count(names, name) == 0 &&
                (unexplained || !only_steady || !pressure.paused(name)))
                names.push_back(name);
    };
    add_from(ways_, true);
    // Beside a steady hog, another finds little left to evict.
    if (!names.empty()) add_from(ways_, false);
    if (mean_of(history_, memory_.total(), during) * typical_stall(history_) >= 1)
        add_from(memory_, model_.is_fitted() || stalled < kMinorShare);
    return names;
}

}  // namespace rdt
