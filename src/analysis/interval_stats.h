// The statistics of one victim over one interval, or over the sum of several: its own figures, and
// what its neighbours did meanwhile. Times are in seconds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "analysis/delays.h"
#include "analysis/ratio.h"
#include "analysis/thresholds.h"

namespace rdt {

// A miss of the L3 moves one cache line.
constexpr double kBytesPerMiss = 64;

struct IntervalStats {
    // What one neighbour used in one L3.
    struct Use {
        double bytes = 0;  // Where RDT has not counted them, these come from its cache misses.
        double busy = 0;
        double unmeasured = 0;  // The time in which its traffic is unknown.
        Ratio occupancy;
        Ratio least_occupancy;
        Ratio most_occupancy;
        // Bytes per CPU second that were surely its own. The rest of `bytes` is its estimated part
        // of an RMID that it shared, and may be another's.
        Ratio counted;
        Ratio remote;   // The share of its traffic that went to other nodes.
        Ratio overlap;  // The share of its ways that are the victim's too, if the masks are known.

        // The bytes that went into ways which the victim uses too.
        [[nodiscard]] double evicting() const {
            return overlap.known() ? bytes * overlap.value() : bytes;
        }
        void add(const Use& other);
    };
    using Place = std::pair<std::string, int>;  // A neighbour's name, and an L3.

    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    size_t count = 0;  // How many of the run's intervals have been added up here.
    double seconds = 0;
    double busy = 0;
    std::map<int, double> busy_by_l3;
    std::set<int> ran_on;  // The CPUs on which it was seen.
    Ratio traffic;         // Bytes per CPU second.
    Ratio occupancy;
    Ratio least_occupancy;
    Ratio most_occupancy;
    Ratio allowed;  // The bytes of cache that its class may fill.
    Ratio capped;   // The share of its CPU time under a cap on bandwidth.
    Ratio wait;     // Seconds of waiting per CPU second.
    Ratio ipc;
    Ratio misses;  // Misses of the L3 per instruction.
    Ratio clock;   // Cycles per CPU second.
    Ratio remote;  // The share of its traffic that went to other nodes.
    // The shares of its CPU time in which a neighbour, or another of its own threads, ran on the
    // same core.
    Ratio sibling;
    Ratio own_sibling;
    Ratio probe;  // Seconds per run of the user's probe.
    Delays delays;
    std::optional<uint32_t> cpu_weight;

    std::map<Place, Use> neighbours;
    std::map<std::string, double> siblings;  // How long each neighbour ran on the victim's cores.

    [[nodiscard]] Ratio cpus() const { return {busy, seconds}; }
    // Whether it ran enough for its figures per CPU second to be more than noise.
    [[nodiscard]] bool runs() const;
    // Returns the L3 in which it ran longest.
    [[nodiscard]] std::optional<int> main_l3() const;

    void add(const IntervalStats& other);
    // Drops the smallest neighbours, so that memory does not grow with their number.
    void keep_largest();
};

}  // namespace rdt
