#include "analysis/waiting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/slowdown.h"
#include "records/quantities.h"

namespace rdt {
namespace {

struct Tolerance {
    Delay delay;
    double of_cpu_time;
};

// A healthy program may lose these shares of its CPU time. Lower shares would report the ordinary
// noise of a machine, and higher ones would miss mild harm. Where several kinds of delay are large,
// the first in this list is the cause, except that neighbours never come before a larger loss to
// its own threads.
constexpr auto kTolerances = std::to_array<Tolerance>({
    // A victim that uses up its quota would gain nothing from having the CPU to itself.
    {Delay::kQuota, kHarmless},
    {Delay::kNeighbour, kHarmless},
    // Steal is only an estimate, from the whole CPU's.
    {Delay::kSteal, kHarmful},
    {Delay::kOwnThreads, kHarmless},
    // A network server's own packets are handled in interrupts, and can take a third of its time.
    {Delay::kInterrupts, 0.3},
    // In an older recording this includes the time that idle CPUs took to wake up.
    {Delay::kUnexplained, kMinorShare},
});

// However little a program runs, it may lose kNegligibleTime, and this many seconds more in an
// episode, which is about ten time slices. Less would turn chance meetings with a daemon into harm.
// More would miss a hog beside a lightly loaded server, which the scheduler favours so much that
// only a few of its requests wait.
constexpr double kLeastExcess = 0.03;

// An episode is over once the loss has not grown for this many seconds, and no run counts as
// shorter. Less splits the bursts of one neighbour into episodes too small to count, and reports
// every spike of a short run. More dilutes the slowdown.
constexpr double kLongestGap = kShortestHarm / 2;

// A kind of delay can be the cause if it reaches this share of the largest kind. A smaller share
// blames a minor neighbour for a victim's own overload, and a larger one hides a real neighbour.
constexpr double kMajorShare = 1.0 / 3;

using Intervals = std::vector<const IntervalStats*>;
using Names = std::set<std::string>;

Intervals in_range(const History& history) {
    Intervals all;
    for (const IntervalStats& it : history.intervals())
        if (history.in_range(it)) all.push_back(&it);
    return all;
}

// Returns the neighbours that held a CPU for a moment, once or twice, as a kernel thread does that
// cannot be preempted. That is an accident and no cause, unless it costs as much as the least harm
// to a busy thread. kLeastExcess already allows for briefer ones.
Names find_passers_by(const Intervals& all) {
    struct Waits {
        double total = 0;
        double longest = 0;
    };
    std::map<std::string, Waits> behind;
    for (const IntervalStats* it : all) {
        const double longest = to_seconds(it->delays.lengths.longest_ns);
        for (const auto& [source, loss] : it->delays.losses) {
            if (source.delay != Delay::kNeighbour) continue;
            Waits& waits = behind[source.by];
            waits.total += loss.lasting;
            waits.longest = std::max(waits.longest, std::min(loss.lasting, longest));
        }
    }
    Names names;
    double total = 0;
    for (const auto& [name, it] : behind) {
        if (it.longest < kLeastExcess || it.total > 2 * it.longest) continue;
        names.insert(name);
        total += it.total;
    }
    return total < kHarmless * kShortestHarm ? names : Names();
}

double lost_in(const IntervalStats& it, Delay delay, const Names& excused) {
    double seconds = 0;
    for (const auto& [source, loss] : it.delays.losses)
        if (source.delay == delay && (delay != Delay::kNeighbour || !excused.contains(source.by)))
            seconds += loss.lasting;
    return seconds;
}

// Returns the intervals in which one kind of delay did harm. This is Page's CUSUM test: it sums the
// loss beyond the tolerance, and an episode runs from where the sum leaves 0 to where it peaks. So
// the result hardly depends on how long the intervals are. The peak must reach what is tolerated in
// `horizon` seconds.
Intervals find_harmed(const Intervals& all, const Tolerance& tolerance, double horizon,
                      const Names& excused) {
    struct Sums {
        double excess = 0;
        double tolerated = 0;
        double seconds = 0;
        size_t end = 0;
    };
    Intervals harmed;
    size_t start = 0;
    Sums sums;
    Sums peak;
    for (size_t i = 0; i < all.size(); i++) {
        const IntervalStats& it = *all[i];
        const double tolerated =
            std::max(tolerance.of_cpu_time * it.busy, kNegligibleTime * it.seconds);
        sums = {sums.excess + lost_in(it, tolerance.delay, excused) - tolerated,
                sums.tolerated + tolerated, sums.seconds + it.seconds, i + 1};
        if (sums.excess > peak.excess) peak = sums;
        if (sums.excess > 0 && sums.seconds - peak.seconds < kLongestGap && i + 1 < all.size())
            continue;
        if (peak.excess >= kLeastExcess && peak.excess >= horizon * peak.tolerated / peak.seconds)
            for (size_t at = start; at < peak.end; at++) harmed.push_back(all[at]);
        start = i + 1;
        sums = peak = {};
    }
    return harmed;
}

IntervalStats sum_of(const Intervals& intervals) {
    IntervalStats sum;
    for (const IntervalStats* it : intervals) sum.add(*it);
    return sum;
}

// Sets the times at which the suspect began and ceased to be in the victim's way, which is
// measured against its own peak.
void date(Suspect& suspect, const Intervals& harmed) {
    const auto rate = [&](const IntervalStats* it) {
        return it->delays.behind(suspect.monitor) / it->seconds;
    };
    const double least = kLeastBlame * rate(std::ranges::max(harmed, {}, rate));
    for (const IntervalStats* it : harmed) {
        if (rate(it) < least) continue;
        if (suspect.end_ns == 0) suspect.start_ns = it->start_ns;
        suspect.end_ns = it->end_ns;
    }
}

std::vector<Culprit> find_culprits(const Intervals& harmed, const Names& excused) {
    const IntervalStats sum = sum_of(harmed);
    const auto is_named = [&](const Delays::Source& it) {
        return it.delay == Delay::kNeighbour && it.by != kOtherMonitor && !excused.contains(it.by);
    };
    // "(other)" counts as the worst too. In a crowd of small neighbours, none is to be singled out.
    double largest = 0;
    for (const auto& [source, loss] : sum.delays.losses)
        if (source.delay == Delay::kNeighbour) largest = std::max(largest, loss.lasting);

    std::vector<Culprit> culprits;
    for (const auto& [source, loss] : sum.delays.losses) {
        if (!is_named(source) || loss.lasting < kLeastBlame * largest) continue;
        Suspect suspect{source.by, loss.seconds / sum.delays.harm(), sum.main_l3().value_or(0)};
        date(suspect, harmed);
        culprits.push_back({std::move(suspect), {0, loss.seconds / sum.seconds}, Cause::kCpu});
    }
    std::ranges::stable_sort(culprits, std::greater(),
                             [](const Culprit& it) { return it.suspect.score; });
    return culprits;
}

Cause cause_of(Delay delay) {
    if (delay == Delay::kQuota || delay == Delay::kOwnThreads) return Cause::kSelf;
    if (delay == Delay::kSteal) return Cause::kSteal;
    return delay == Delay::kInterrupts ? Cause::kInterrupts : Cause::kCpu;
}

struct Kind {
    Delay delay;
    Intervals harmed;
    double lost = 0;
};

Waiting describe(const History& history, const Kind& kind) {
    Waiting waiting{{{Basis::kDelayed, cause_of(kind.delay), 0, true}}, kind.delay};
    for (const IntervalStats& it : history.intervals()) {
        const bool harmed = std::ranges::binary_search(kind.harmed, &it);
        waiting.episode.harmed.push_back(harmed);
        waiting.episode.baseline.push_back(!harmed && history.in_range(it));
        waiting.costs.push_back(std::log1p(delay_slowdown(it)));
    }
    return waiting;
}

}  // namespace

std::optional<Waiting> find_waiting(const History& history) {
    const Intervals all = in_range(history);
    double watched = 0;
    for (const IntervalStats* it : all) watched += it->seconds;
    const double horizon = std::clamp(watched, kLongestGap, kShortestHarm);
    const Names excused = find_passers_by(all);

    std::vector<Kind> kinds;
    for (const Tolerance& tolerance : kTolerances) {
        Kind kind{tolerance.delay, find_harmed(all, tolerance, horizon, excused)};
        for (const IntervalStats* it : kind.harmed) kind.lost += lost_in(*it, kind.delay, excused);
        if (!kind.harmed.empty()) kinds.push_back(std::move(kind));
    }
    if (kinds.empty()) return std::nullopt;
    const double least = kMajorShare * std::ranges::max_element(kinds, {}, &Kind::lost)->lost;
    const Kind& cause =
        *std::ranges::find_if(kinds, [&](const Kind& it) { return it.lost >= least; });
    const auto own = std::ranges::find(kinds, Delay::kOwnThreads, &Kind::delay);
    const bool mostly_own =
        cause.delay == Delay::kNeighbour && own != kinds.end() && own->lost > cause.lost;
    Waiting waiting = describe(history, mostly_own ? *own : cause);
    if (cause.delay == Delay::kNeighbour)
        waiting.factor.culprits = find_culprits(cause.harmed, excused);
    return waiting;
}

void drop_passers_by(const History& history, Finding& finding) {
    for (const std::string& name : find_passers_by(in_range(history)))
        for (IntervalStats* it : {&finding.during, &finding.period})
            it->delays.losses.erase({Delay::kNeighbour, name});
}

void drop_usual_interrupts(Finding& finding) {
    const double tolerance =
        std::ranges::find(kTolerances, Delay::kInterrupts, &Tolerance::delay)->of_cpu_time;
    if (finding.delay == Delay::kInterrupts ||
        finding.during.delays.total(Delay::kInterrupts).seconds > tolerance * finding.during.busy)
        return;
    for (IntervalStats* it : {&finding.during, &finding.period})
        it->delays.losses.erase({Delay::kInterrupts});
}

}  // namespace rdt
