#include "output/trial_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "output/phrases.h"
#include "output/units.h"

namespace rdt {
namespace {

// A sentence names so many suspects. More would bury the answer, and JSON has them all.
constexpr size_t kMostNamed = 6;

// Converts waiting per CPU second to a share of the time in which the victim wanted a CPU.
std::string waited(double per_cpu_second) { return percent(per_cpu_second / (1 + per_cpu_second)); }

std::string describe_pauses(const Trials& trials) {
    const IntervalStats& with = trials.together.with();
    const IntervalStats& without = trials.together.without();
    const auto differs = [&](Ratio IntervalStats::* field) {
        const auto [least, most] = std::minmax({(with.*field).value(), (without.*field).value()});
        return (with.*field).known() && (without.*field).known() && most > (1 + kHarmless) * least;
    };
    std::vector<std::string> changes;
    if (with.probe.known() && without.probe.known())
        changes.push_back(fmt::format("the probe went from {} to {} ms",
                                      format_number(1000 * with.probe.value()),
                                      format_number(1000 * without.probe.value())));
    if (with.wait.value() > without.wait.value() + kHarmless)
        changes.push_back(fmt::format("waiting went from {} to {} of the time",
                                      waited(with.wait.value()), waited(without.wait.value())));
    if (differs(&IntervalStats::ipc))
        changes.push_back(fmt::format("IPC went from {} to {}", format_number(with.ipc.value()),
                                      format_number(without.ipc.value())));
    if (differs(&IntervalStats::traffic))
        changes.push_back(fmt::format("traffic went from {} to {} MiB per CPU second",
                                      mib(with.traffic.value()), mib(without.traffic.value())));
    if (changes.empty()) return {};
    return fmt::format("In {} pauses of about {}, {}.", trials.pauses,
                       format_duration(trials.pause_ns), listed(changes));
}

std::string describe_confirmed(const Trial& trial) {
    const HarmEstimate harm = trial.harm.value_or(HarmEstimate());
    const std::string amount =
        fmt::format("{} ({} interval: {} to {})", percent(harm.value), percent(1 - kReportedTails),
                    percent(std::max(harm.low, 0.0)), percent(harm.high));
    std::string what = "on its own, it slows the victim by " + amount;
    if (harm.measure == Measure::kWait) what = "waiting behind it slows the victim by " + amount;
    if (harm.measure == Measure::kMoreTraffic)
        what = "on its own, it makes the victim miss the cache far more";
    if (harm.measure == Measure::kLessTraffic)
        what = "on its own, it slows the victim's memory traffic by " + amount;
    if (trial.jointly) what = "it does little alone, but much together with the others";
    return fmt::format("Confirmed {}: {}.", trial.monitor, what);
}

std::string reason_for(const Trial& trial, const Trials& trials) {
    switch (trial.obstacle.value_or(TestObstacle::kTooLittleData)) {
        case TestObstacle::kRefused:
            return trial.refusal;
        case TestObstacle::kNotHeld:
            return "it went on running while it should have been paused";
        case TestObstacle::kVictimStopsToo:
            return "the victim does less work while it is paused, so it may be the victim's client";
        case TestObstacle::kWentQuiet:
            return "it has gone quiet, so a pause could show nothing";
        case TestObstacle::kPauseTooShort:
            return fmt::format("the victim needs more than {} to refill its cache",
                               format_duration(trials.most_pause_ns));
        case TestObstacle::kNoSpeed:
            return "the harm that it may do cannot be seen without a PMU or a probe";
        case TestObstacle::kMasked:
            return "a busy neighbour that could not be paused may hide its effect";
        case TestObstacle::kWaitedBehind:
            return "the victim waited behind it, but did no better while it was paused";
        case TestObstacle::kSlight:
            return "it slows the victim, but by too little to be called a culprit";
        case TestObstacle::kOnlyTogether:
            return "these slow the victim together, but none of them does alone";
        case TestObstacle::kTooLittleData:
            return "there was time for too few pauses in which the victim ran";
        case TestObstacle::kTooNoisy:
            break;
    }
    return "the measurements varied too much to tell in the time";
}

// Returns the words that follow "try".
std::string remedy_for(const Trial& trial, const Trials& trials) {
    switch (trial.obstacle.value_or(TestObstacle::kRefused)) {
        case TestObstacle::kWentQuiet:
            return "again while it is busy";
        case TestObstacle::kNotHeld:
            return "stopping it by hand for a moment";
        case TestObstacle::kVictimStopsToo:
        case TestObstacle::kNoSpeed:
            return "--probe with a command that times the victim";
        case TestObstacle::kPauseTooShort:
            return "a longer --pause";
        case TestObstacle::kSlight:
            return "again once the larger causes are dealt with";
        case TestObstacle::kMasked:
            return "again when that neighbour is quiet";
        case TestObstacle::kOnlyTogether:
        case TestObstacle::kWaitedBehind:
            return "moving the victim away from its neighbours";
        case TestObstacle::kTooLittleData:
        case TestObstacle::kTooNoisy:
            return trials.interrupted ? "letting it finish" : "a longer --time-limit";
        case TestObstacle::kRefused:
            break;
    }
    return {};
}

bool harms_through_memory(const Trial& it) {
    return it.confirmed() && largest_cause(it.causes) != Cause::kCpu;
}

bool may_be_of_cache(const Trial& it) {
    return it.causes.contains(Cause::kCache) || it.causes.contains(Cause::kUnknown);
}

bool is_open(const Trial& it) {
    return it.outcome == TestOutcome::kInconclusive || it.outcome == TestOutcome::kUntested;
}

// Suspects that are open for the same reason share a sentence.
void describe_open(const Conclusion& conclusion, std::vector<std::string>& text) {
    const Trials& trials = conclusion.trials;
    std::map<std::pair<TestOutcome, std::string>, std::vector<std::string>> alike;
    for (const Trial& it : trials.suspects) {
        if (!is_open(it) || (it.monitor == kOtherMonitor && conclusion.confirmed())) continue;
        const std::string remedy = remedy_for(it, trials);
        alike[{it.outcome, reason_for(it, trials) + (remedy.empty() ? "" : "; try " + remedy)}]
            .push_back(it.monitor);
    }
    for (const auto& [key, names] : alike) {
        const auto& [outcome, reason] = key;
        const std::string who = listed(names, kMostNamed);
        text.push_back(outcome == TestOutcome::kUntested
                           ? fmt::format("{} {} not tested: {}.", who,
                                         names.size() == 1 ? "was" : "were", reason)
                           : fmt::format("The test of {} was inconclusive: {}.", who, reason));
    }
}

}  // namespace

std::vector<std::string> describe_trials(const Conclusion& conclusion) {
    const Trials& trials = conclusion.trials;
    std::vector<std::string> text;
    if (trials.harmful) text.push_back(describe_pauses(trials));
    std::vector<std::string> cleared;
    for (const Trial& it : trials.suspects) {
        if (it.confirmed()) text.push_back(describe_confirmed(it));
        if (it.outcome == TestOutcome::kCleared) cleared.push_back(it.monitor);
    }
    if (!cleared.empty())
        text.push_back(fmt::format("Cleared {}: on its own, {} slows the victim by less than {}.",
                                   listed(cleared, kMostNamed), cleared.size() == 1 ? "it" : "each",
                                   percent(kHarmful)));
    describe_open(conclusion, text);
    const Contrast& together = trials.together;
    if (conclusion.confirmed() && conclusion.verdict.slowdown && !together.with().ipc.known() &&
        !together.with().probe.known() &&
        std::ranges::any_of(trials.suspects, harms_through_memory))
        text.emplace_back(
            "The slowdown counts only waits, because the cost of cache misses and slow memory "
            "needs "
            "a PMU or --probe.");
    if (trials.harmful && !trials.recovered &&
        std::ranges::any_of(trials.suspects, may_be_of_cache))
        text.emplace_back(
            "The victim may still have been refilling its cache when the pauses ended, so the harm "
            "may be larger; try a longer --pause.");
    if (trials.unfit_probe_ns > 0)
        text.push_back(fmt::format(
            "The probe was not used, because it takes {} and no pause may last more than {}; try a "
            "shorter probe or a longer --pause.",
            format_duration(trials.unfit_probe_ns), format_duration(trials.most_pause_ns)));
    if (trials.cut_short)
        text.push_back(fmt::format("The experiment was cut short by {}.",
                                   trials.interrupted ? "a signal" : "its time limit"));
    return text;
}

std::string doubt_after_trials(const Conclusion& conclusion) {
    const Trials& trials = conclusion.trials;
    if (trials.harmful)
        return "it does better while its neighbours are paused, but the pauses did not show which "
               "of them is to blame";
    const bool open =
        std::ranges::count(trials.suspects, TestOutcome::kInconclusive, &Trial::outcome) > 0;
    return open ? "the pauses were inconclusive" : "";
}

std::string step_after_trials(const Conclusion& conclusion) {
    if (conclusion.confirmed()) return {};
    for (const Trial& it : conclusion.trials.suspects)
        if (it.outcome == TestOutcome::kInconclusive)
            if (const std::string remedy = remedy_for(it, conclusion.trials); !remedy.empty())
                return fmt::format("to settle the part of {}, try {}.", it.monitor, remedy);
    return {};
}

}  // namespace rdt
