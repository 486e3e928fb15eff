// A number that says how far it can be trusted.
#pragma once

#include <cstdint>
#include <optional>

namespace rdt {

enum class Quality : uint8_t { kExact, kEstimated, kLowerBound, kUnavailable };

// Why a figure is not exact. Where several apply, the last one here is given.
enum class Reason : uint8_t {
    kNone,
    kCounterStep,   // counters move in steps, and a step may be part someone else's
    kReadSkew,      // remote is total minus local, and the two were read moments apart
    kResidue,       // the RMID still tagged lines of an earlier owner
    kMultiplexed,   // perf shared a core counter
    kShared,        // its RMID also counted others for a while
    kUntagged,      // threads ran before they could be moved to their RMID
    kDisplaced,     // tasks with an RMID of their own ran on its CPUs
    kForeignGroup,  // read through another tool's group
    kParked,        // waited for an RMID
    kLateAttach,    // ran before it was tagged, so older lines are uncounted
    kRotated,       // occupancy of an RMID that changes hands
    kUntracked,     // more groups exist than AMD hardware is sure to track
    kGroupRemoved,
    kDomainOffline,
    kCounterFell,
    kCounterJumped,
    kCounterUnavailable,
    kCounterUnassigned,
    kCounterError,
    kRecordsLost,  // the ledger was full
    kMsrWrite,     // someone programmed a CPU behind the kernel's back
    kUnmounted,
    kEventConfig,  // the events are set to count other kinds of traffic than their names say
    kSubNuma,      // the kernel misreads the counters under sub-NUMA clustering
    kNoPmu,
    kUnsupported,  // the machine lacks the event
    kNoCounters,   // --no-counters
};

// The truth lies in [low, high]; no `high` means no upper bound is known.
struct Figure {
    std::optional<uint64_t> value;
    uint64_t low = 0;
    std::optional<uint64_t> high;
    Quality quality = Quality::kUnavailable;
    Reason reason = Reason::kNone;

    static Figure exact(uint64_t value) { return {value, value, value, Quality::kExact}; }
    static Figure unavailable(Reason reason) { return {.reason = reason}; }
    bool operator==(const Figure&) const = default;
};

// The figure is the last reading; mean and peak are of the values read during the span.
struct Occupancy : Figure {
    std::optional<uint64_t> mean;
    std::optional<uint64_t> peak;
    bool rising = false;  // a lower bound that is still growing
    bool operator==(const Occupancy&) const = default;
};

// The figure of two disjoint things together: domains, or intervals.
Figure operator+(const Figure& a, const Figure& b);

}  // namespace rdt
