#include "analysis/pressure.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace rdt {
namespace {

double share_in_ways(const IntervalStats& interval, int l3, const Ratio& overlap) {
    const auto there = interval.busy_by_l3.find(l3);
    if (there == interval.busy_by_l3.end()) return 0;
    return there->second / interval.busy * (overlap.known() ? overlap.value() : 1);
}

IntervalStats::Use use_of(const IntervalStats& sum, const std::string& name) {
    const auto found = sum.neighbours.find({name, sum.main_l3().value_or(0)});
    return found == sum.neighbours.end() ? IntervalStats::Use{} : found->second;
}

// Turns the scores from amounts into shares, and keeps the culprits that matter. A cgroup and one
// within it count the same bytes, so the inner one is named if the rest is minor.
std::vector<Culprit> shortlist(const History& history, const std::vector<Culprit>& all,
                               const Selection& harmed, double least_share) {
    const Collector& collector = history.collector();
    std::vector<Culprit> kept;
    double total = 0;
    for (const Culprit& culprit : all) {
        const Suspect& it = culprit.suspect;
        const auto replaces = [&](const Culprit& rival) {
            const Suspect& other = rival.suspect;
            const bool inner = collector.inside(other.monitor, it.monitor);
            const bool outer = collector.inside(it.monitor, other.monitor);
            if (inner && outer) return other.monitor < it.monitor;
            return inner ? other.score >= (1 - kMinorShare) * it.score
                         : outer && it.score < (1 - kMinorShare) * other.score;
        };
        if (std::ranges::any_of(all, replaces)) continue;
        kept.push_back(culprit);
        total += it.score;
    }
    const int l3 = history.sum(harmed).main_l3().value_or(0);
    for (Culprit& it : kept) {
        it.suspect.score /= total;
        it.suspect.l3 = l3;
    }
    std::ranges::stable_sort(kept, std::greater(),
                             [](const Culprit& it) { return it.suspect.score; });
    // The threshold is relative, so that many small culprits of equal size are all named.
    const double least = kept.empty() ? 0 : least_share * kept.front().suspect.score;
    std::erase_if(kept, [&](const Culprit& it) { return it.suspect.score < least; });
    return kept;
}

// Sets the first and last times at which a culprit was at least half way up its rise.
void date(Culprit& culprit, const History& history, const Selection& harmed, auto pressure_in) {
    const double half_way = (culprit.pressure.baseline + culprit.pressure.value) / 2;
    for (size_t i = 0; i < harmed.size(); i++) {
        if (!harmed[i] || pressure_in(i) < std::min(half_way, culprit.pressure.value)) continue;
        if (culprit.suspect.end_ns == 0) culprit.suspect.start_ns = history.intervals()[i].start_ns;
        culprit.suspect.end_ns = history.intervals()[i].end_ns;
    }
}

double sibling_share(const IntervalStats& interval, const std::string& name) {
    const auto found = interval.siblings.find(name);
    return found == interval.siblings.end() ? 0 : Ratio{found->second, interval.busy}.value();
}

}  // namespace

Pressure::Pressure(const History& history, Shared shared) : history_(history), shared_(shared) {
    const Header& header = history.collector().header();
    for (const IntervalStats& interval : history.intervals()) {
        Loads& loads = loads_.emplace_back();
        if (!interval.runs()) continue;
        for (const auto& [place, use] : interval.neighbours) {
            const double share =
                shared == Shared::kWays
                    ? share_in_ways(interval, place.second, use.overlap)
                    : share_in_memory(header, interval, place.second, use.remote.value());
            if (share <= 0) continue;
            Load& load = loads[place.first];
            load.bytes += share * use.bytes;
            load.busy += share * use.busy;
            load.unmeasured += share * use.busy * use.unmeasured / interval.seconds;
            load.counted.add({share * use.counted.top, share * use.counted.bottom});
        }
    }
    fill_gaps();
    for (size_t i = 0; const IntervalStats& interval : history.intervals()) {
        double bytes = 0;
        for (const auto& [name, load] : loads_[i++]) bytes += load.bytes;
        total_.push_back(interval.runs() ? std::optional(bytes / interval.seconds) : std::nullopt);
    }
}

// While a neighbour was not measured, it is taken to have moved as much per CPU second as usual.
void Pressure::fill_gaps() {
    std::map<std::string, Ratio> usual;
    for (const Loads& loads : loads_)
        for (const auto& [name, load] : loads) usual[name].add(load.counted);
    for (Loads& loads : loads_)
        for (auto& [name, load] : loads)
            if (usual[name].known())
                load.bytes += std::exchange(load.unmeasured, 0) * usual[name].value();
}

Pressure::Loads Pressure::mean(const Selection& chosen) const {
    double seconds = 0;
    for (size_t i = 0; i < chosen.size(); i++)
        if (chosen[i] && total_[i]) seconds += history_.intervals()[i].seconds;
    Loads means;
    for (size_t i = 0; i < chosen.size(); i++) {
        if (!chosen[i]) continue;
        for (const auto& [name, load] : loads_[i]) {
            Load& sum = means[name];
            sum.bytes += load.bytes / seconds;
            sum.busy += load.busy / seconds;
            sum.unmeasured += load.unmeasured / seconds;
            sum.counted.add(load.counted);
        }
    }
    // What a neighbour moved under an RMID of its own limits its part of one that it shared.
    for (auto& [name, it] : means)
        if (it.counted.known()) it.bytes = std::min(it.bytes, it.counted.value() * it.busy);
    return means;
}

double Pressure::rate(size_t interval, const std::string& name) const {
    const auto found = loads_[interval].find(name);
    if (found == loads_[interval].end()) return 0;
    return found->second.bytes / history_.intervals()[interval].seconds;
}

std::vector<Culprit> Pressure::blame(const Episode& episode, double own_rise) const {
    Loads before = mean(episode.baseline);
    const Loads after = mean(episode.harmed);
    const IntervalStats baseline = history_.sum(episode.baseline);
    const IntervalStats harmed = history_.sum(episode.harmed);
    double largest = 0;
    for (const auto& [name, now] : after)
        largest = std::max(largest, now.bytes - before[name].bytes);

    std::vector<Culprit> risers;
    double rises = 0;
    for (const auto& [name, now] : after) {
        const Load& was = before[name];
        // A monitor that may include the victim may only show the victim's own rise.
        const double rise =
            now.bytes - was.bytes - (history_.collector().may_overlap(name) ? own_rise : 0);
        if (!now.counted.known() || rise <= 0 || now.bytes < kClearFactor * was.bytes) continue;
        // A fellow victim has more traffic too, because it misses more. A culprit also runs more,
        // or holds more of the cache, or else is among the largest and has lost none of it.
        const IntervalStats::Use from = use_of(baseline, name);
        const IntervalStats::Use to = use_of(harmed, name);
        const bool outdoes = kClearFactor * (now.bytes - was.bytes) >= largest && rise > own_rise &&
                             !surely_holds_more(to, from);
        if (now.busy < kClearFactor * was.busy && !surely_holds_more(from, to) && !outdoes)
            continue;
        Culprit& it = risers.emplace_back(Culprit{{name, rise}, {was.bytes, now.bytes}});
        it.cause = shared_ == Shared::kWays ? Cause::kCache : Cause::kBandwidth;
        date(it, history_, episode.harmed, [&](size_t i) { return rate(i, it.suspect.monitor); });
        rises += rise;
    }
    // Each line that the victim must fetch again was pushed out by another's. It may be fetched
    // several times over, though, since the victim's own fills then push out more.
    if (rises < std::max(evicting_traffic(history_), kMinorShare * own_rise)) return {};
    // A load on the memory does harm in proportion to its bytes, so a minor one does next to none.
    return shortlist(history_, risers, episode.harmed,
                     shared_ == Shared::kWays ? kLeastBlame : kMinorShare);
}

std::vector<std::string> Pressure::heavy(const Selection& chosen, double least) const {
    const Loads loads = mean(chosen);
    const bool counters = history_.collector().header().counters;
    std::vector<std::string> names;
    for (const auto& [name, load] : loads)
        if (load.bytes >= least || (counters && load.unmeasured > 0)) names.push_back(name);
    std::ranges::stable_sort(names, std::greater(),
                             [&](const std::string& name) { return loads.at(name).bytes; });
    return names;
}

bool Pressure::paused(const std::string& name) const {
    Ratio usual;
    for (size_t i = 0; const IntervalStats& it : history_.intervals())
        if (const double bytes = rate(i++, name); it.runs())
            usual.add({bytes * static_cast<double>(it.count), static_cast<double>(it.count)});
    size_t quiet = 0;
    for (size_t i = 0; const IntervalStats& it : history_.intervals())
        if (rate(i++, name) < kMinorShare * usual.value() && it.runs()) quiet += it.count;
    return quiet > kLeastIntervals;
}

double share_in_memory(const Header& header, const IntervalStats& interval, int l3, double remote) {
    std::map<int, int> package_of;
    std::set<int> packages;
    for (const DomainInfo& it : header.domains) packages.insert(package_of[it.l3] = it.package);
    if (interval.busy <= 0) return 0;
    if (packages.size() < 2) return 1;
    double near = 0;
    for (const auto& [own_l3, busy] : interval.busy_by_l3)
        if (package_of[own_l3] == package_of[l3]) near += busy / interval.busy;
    const double own = interval.remote.value();
    const auto others = static_cast<double>(packages.size() - 1);
    return (near * (((1 - own) * (1 - remote)) + (own * remote / others))) +
           ((1 - near) * (((1 - own) * remote) + (own * (1 - remote))) / others);
}

double evicting_traffic(const History& history) { return kFillsPerSecond * history.cache_bytes(); }

std::vector<Culprit> blame_siblings(const History& history, const Episode& episode) {
    const IntervalStats baseline = history.sum(episode.baseline);
    const IntervalStats harmed = history.sum(episode.harmed);
    std::vector<Culprit> all;
    for (const auto& [name, seconds] : harmed.siblings) {
        const Shift share{sibling_share(baseline, name), sibling_share(harmed, name)};
        Culprit& it = all.emplace_back(Culprit{{name, seconds}, share, Cause::kSmt});
        date(it, history, episode.harmed,
             [&](size_t i) { return sibling_share(history.intervals()[i], it.suspect.monitor); });
    }
    return shortlist(history, all, episode.harmed, kMinorShare);
}

// The mask of "(other)" is never known, because its tasks may be in any class.
bool is_partitioned(const IntervalStats& interval) {
    bool apart = false;
    for (const auto& [place, use] : interval.neighbours) {
        if (!interval.busy_by_l3.contains(place.second) || !use.overlap.known()) continue;
        if (use.overlap.value() > 0) return false;
        apart = true;
    }
    return apart;
}

}  // namespace rdt
