// Chooses the neighbours that are worth a pause, and guesses how likely each is to be a culprit.
#pragma once

#include <string>
#include <vector>

#include "analysis/finding.h"
#include "analysis/history.h"

namespace rdt {

using Monitors = std::vector<std::string>;

// A neighbour is a suspect if it moves this many times the cache's size each second. A pause will
// tell, so that is less than watching needs: its traffic may double, and so may the number of hogs.
constexpr double kLeastFills = kFillsPerSecond / (kClearFactor * kClearFactor);

// What one neighbour did near the victim, per second.
struct Activity {
    double cpus = 0;
    double traffic = 0;   // To the victim's memory. It is a guess where it was not measured.
    double evicting = 0;  // The part of that which went into the victim's ways of its L3.
    bool measured = true;
    // Its traffic from other packages, if it is not known to whose memory that went.
    double unplaced = 0;
};
Activity activity_of(const Header& header, const IntervalStats& stats, const std::string& name);

// The share of the victim's CPU time in which the neighbour ran on the same core.
double shared_core_with(const IntervalStats& stats, const std::string& name);
// How long the victim waited behind the neighbour, for each second of its own CPU time.
double waited_behind(const IntervalStats& stats, const std::string& name);

struct RankedSuspect {
    std::string monitor;
    double weight = 0;  // This only decides the order of the search, and never its answer.
};

// Returns the culprits and candidates of the finding, and all others that could have harmed the
// victim in `seen`, the likeliest first. Tasks that have no monitor are left out. With a
// `margin`, the others must have so many times the traffic that is otherwise enough.
std::vector<RankedSuspect> choose_suspects(const History& history, const Finding& finding,
                                           const IntervalStats& seen, double margin = 1);

}  // namespace rdt
