// Which neighbours changed when the victim did, and were quiet while it was well?
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/episode.h"

namespace rdt {

// How hard each neighbour pressed, per second. It is infinite where that is unknown.
using Pressures = std::map<std::string, double>;

// One way in which neighbours can do harm.
struct Channel {
    std::function<Pressures(const Moment&)> pressures;
    double unlisted = 0;  // the most that a neighbour may have pressed unnoticed in the calm
    double lead = 0;      // pressure times seconds that it may take before harm shows
    // Whether a neighbour whose pressure rose by so much can have done the harm.
    std::function<bool(const std::string& name, double rise)> plausible;
};

struct Culprit {
    Suspect suspect;  // its score is the share of the harm that falls to it
    Shift pressure;
};

// Best first.
std::vector<Culprit> blame(const History& history, const Episode& episode, const Channel& channel);

}  // namespace rdt
