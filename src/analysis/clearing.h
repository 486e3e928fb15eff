// Decides whether pauses that showed no harm could have shown it. Only then do they clear a
// suspect.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/finding.h"
#include "analysis/history.h"
#include "analysis/trial.h"

namespace rdt {

// Returns the estimate by which a contrast shows that there is no harm, if it does.
std::optional<HarmEstimate> lack_of_harm(const Contrast& contrast, double tails);

// The circumstances in which a group of suspects showed no harm.
struct NullResult {
    const History& history;
    const Finding& finding;
    const Contrast& contrast;
    const IntervalStats& running;  // The windows of the same rounds in which nobody was paused.
    const IntervalStats& usual;    // All such windows, and the time in which it was only watched.
    const std::vector<Trial>& suspects;
    bool recovered = false;  // The pauses were long enough to show a loss of cache.
};

// Returns what keeps this member of the group from being cleared.
std::optional<TestObstacle> obstacle_to_clearing(const NullResult& result, const std::string& name);

}  // namespace rdt
