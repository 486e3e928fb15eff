// What an experiment of pauses has found out. analysis/search.h and attribution.h work it out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/contrast.h"
#include "analysis/history.h"
#include "records/answers.h"

namespace rdt {

// Why a suspect is neither confirmed nor cleared.
enum class TestObstacle : uint8_t {
    kRefused,         // It may not be paused. Trial::refusal says why.
    kNotHeld,         // It went on running during its pauses.
    kVictimStopsToo,  // The victim works less without it, so it may be the victim's client.
    kWentQuiet,       // It stopped what it had been doing.
    kPauseTooShort,   // The victim needs a longer pause to refill its cache.
    kNoSpeed,         // The harm that it may do shows only in a probe or a count of instructions.
    kMasked,          // A busy neighbour that could not be paused may do the same harm.
    kWaitedBehind,    // The victim waited behind it, though it did no better without it.
    kSlight,          // It does a little harm: too much to clear it, and too little to confirm it.
    kOnlyTogether,    // The suspects do harm together, and none of them does alone.
    kTooLittleData,   // The victim ran in too few pauses.
    kTooNoisy,        // The measurements varied too much for the time that there was.
};

// One suspect's part in an experiment.
struct Trial {
    std::string monitor;
    TestOutcome outcome = TestOutcome::kUntested;
    std::optional<TestObstacle> obstacle;
    std::string refusal;
    // How much it slows the victim while the other suspects are paused. Unless it is confirmed,
    // this may be the figure of a whole group that it was in.
    std::optional<HarmEstimate> harm;
    std::map<Cause, double> causes;  // If it is confirmed or probable, this splits that harm.
    bool jointly = false;            // It does its harm only together with others.
    // The rounds in which it ran alone, if they show harm that is surely or probably its own.
    std::optional<Contrast> alone;
    double duty = 1;  // The share of the time between pauses for which it was as busy as in those.

    [[nodiscard]] bool confirmed() const { return outcome == TestOutcome::kConfirmed; }
    // Its pauses point to it, but were too few for proof.
    [[nodiscard]] bool probable() const { return !confirmed() && !causes.empty(); }
};

struct Trials {
    std::vector<Trial> suspects;
    Contrast together;                 // With nobody paused, against all the suspects paused.
    IntervalStats running;             // All that was measured between the pauses.
    std::vector<IntervalStats> rests;  // The settled part of each of those times.
    // The bytes per CPU second with which the victim was still refilling its cache in the pauses of
    // all suspects, probably and at most.
    double likely_refill = 0;
    double most_refill = 0;
    bool harmful = false;   // The suspects as a whole surely harm the victim.
    bool recovered = true;  // That refill was too slight to matter.
    size_t pauses = 0;
    uint64_t pause_ns = 0;        // Their length in the end.
    uint64_t most_pause_ns = 0;   // The limit on that.
    uint64_t unfit_probe_ns = 0;  // If the probe does not fit into a pause, how long it takes.
    bool cut_short = false;
    bool interrupted = false;  // It was the user who cut it short, and not the time limit.

    [[nodiscard]] bool empty() const { return suspects.empty(); }
    [[nodiscard]] TestOutcome outcome_of(const std::string& monitor) const;
    Trial& of(const std::string& monitor);  // It must be a suspect.
};

// Returns the first of the estimates that shows a culprit's harm, and is surely above `least`.
std::optional<HarmEstimate> proof_in(const std::vector<HarmEstimate>& estimates,
                                     double least = kHarmless);

// Returns the slowdown by the victim's speed, which covers all of its work. A probe is only a
// sample of that, and stands in where there is no PMU or where the speed shows no harm. It does not
// if the victim waits for CPUs, because then the probe's time depends on which thread happens to
// serve it.
std::optional<HarmEstimate> slowdown_in(const Contrast& contrast);

// Returns about what a miss costs the victim while the memory is idle, or 0 without a PMU. The
// model is fitted to the pauses too, because they vary its conditions far more than a watch does.
double cycles_per_miss(const History& watched, const Contrast& together);

// Splits a slowdown of `harm`, which the contrast shows for these neighbours, among its causes.
std::map<Cause, double> split_by_cause(const Contrast& contrast, double harm,
                                       const std::vector<std::string>& neighbours,
                                       double miss_cycles);

// Returns kUnknown if there is none.
Cause largest_cause(const std::map<Cause, double>& causes);

}  // namespace rdt
