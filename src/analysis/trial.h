// The statistics of pausing suspects: how much better is the victim without each of them?
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/diagnosis.h"

namespace rdt {

// In the order in which they decide the cause. kPace is IPC or, without a PMU, traffic.
enum class Measure : uint8_t { kWait, kTraffic, kOccupancy, kPace, kProbe };

// The numbers of rounds after which the evidence is weighed. Each look is paid for in the bounds.
constexpr std::array<size_t, 5> kLooks = {4, 6, 9, 14, 20};
constexpr double kConfidence = 0.95;  // that the bounds of all suspects hold together

// One suspect's part in an experiment.
struct Trial {
    struct Round {
        Moment running;  // the round's windows in which nobody was paused
        Moment paused;
    };
    struct Outcome {
        Measure measure = Measure::kTraffic;
        Effect effect;
        Shift shift;  // the baseline is what was measured in the pauses
        bool against_calm = false;
    };

    std::string monitor;
    std::vector<Round> rounds;
    std::string excuse;             // why it has no outcome
    std::vector<Outcome> outcomes;  // the most telling first
    bool confirmed = false;
    bool clear = false;  // more rounds would not change the answer
};

// Draws a trial's outcome from its rounds so far. `suspects` is how many are being tried.
void weigh(Trial& trial, const History& history, const Finding& finding, size_t suspects);

}  // namespace rdt
