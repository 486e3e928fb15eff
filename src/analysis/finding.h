// What a run's figures alone say about a victim: whether it is harmed, through what, and by whom.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/interval_stats.h"
#include "records/records.h"

namespace rdt {

// The observation on which a finding rests.
enum class Basis : uint8_t {
    kTooShort,          // The run has too few intervals.
    kIdle,              // The victim hardly ran.
    kNoTraffic,         // Its counters could not be read.
    kHealthy,           // Nothing that was measured shows harm.
    kSteadyNeighbours,  // Nothing changed, but neighbours are busy enough to do harm all along.
    kSteadyStalls,      // Nothing changed, but its own misses cost enough to be the trouble.
    kDelayed,           // It lost CPU time. Finding::delay says to what.
    kEvicted,           // It missed the cache more when a neighbour began to fill it.
    kSlowMemory,        // It slowed down when a neighbour began to load the memory.
    kSharedCore,        // A neighbour ran on the other hardware thread of its core.
    kRemoteMemory,      // Its traffic went to another node.
    kLowerClock,        // It got fewer cycles in each second of CPU time.
    kOwnClass,          // The mask or the cap of its resctrl class was tightened.
    kOwnWork,           // It missed the cache more, and no neighbour changed.
    kUnexplained,       // It got worse, and neither a neighbour nor its own work accounts for that.
};

struct Culprit {
    Suspect suspect;  // Its score is its share of the harm.
    // Its memory traffic in bytes per second, the seconds per second that the victim waited for it,
    // or the share of the victim's CPU time for which it ran on the same core.
    Shift pressure;
    Cause cause = Cause::kUnknown;
};

// One of the things that slow the victim down. Slowdowns multiply, so their logarithms add up.
struct Factor {
    Basis basis = Basis::kDelayed;
    Cause cause = Cause::kUnknown;
    double cost = 0;  // log(1 + the slowdown that it causes).
    // Otherwise the cost is a guess from typical hardware, which ranks it but is never stated.
    bool measured = false;
    std::vector<Culprit> culprits;  // Their scores are their shares of this factor.
};

// How much more CPU time the victim's work took because of the factors that were measured.
struct Stalls {
    double value = 0;
    double low = 0;
    std::optional<double> high;
};

// The basis and the cause are those of the largest factor.
struct Finding {
    Basis basis = Basis::kTooShort;
    Cause cause = Cause::kUnknown;
    std::optional<Delay> delay;  // The main kind of lost CPU time, if that is among the factors.
    Harm harm;
    // Each monitor is here once, under the cause through which it does most harm. Those of the
    // largest factor come first.
    std::vector<Culprit> culprits;
    std::vector<std::string> candidates;  // The busiest neighbours, which are not accused.
    // The sum of the intervals in which the victim was harmed or, without harm, of all in the
    // range.
    IntervalStats during;
    // The time that the slowdown is of. For harm that comes in bursts, it includes the gaps.
    IntervalStats period;
    std::optional<Stalls> burst_stalls;  // Those of `during`, if that is less than the period.
    double baseline_seconds = 0;         // How much healthy time the baseline rests on.
    bool from_start = false;             // The harm was there in the run's first interval.
    bool ongoing = false;                // It was still there in the last one.
    std::vector<Factor> factors;         // The largest comes first.
    // These were measured, and are parts of the slowdown, but too small to be called its causes.
    std::vector<Factor> minor_factors;
    std::optional<Stalls> stalls;  // Those of the period. This needs a PMU.
    // Where no harm was found, the share of its CPU time for which it waits for its misses, if that
    // is enough to make it slow. Nothing in the run says whether it always does.
    std::optional<double> steady_stalls;
    bool below_base_clock = false;  // The baseline of its clock is the processor's base frequency.
    bool partitioned = false;       // No neighbour that ran in its L3s could fill any of its ways.
};

}  // namespace rdt
