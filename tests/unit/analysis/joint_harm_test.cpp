#include "analysis/joint_harm.h"

#include <gmock/gmock.h>

#include <map>
#include <string>

namespace rdt {
namespace {

constexpr uint64_t kCacheBytes = 32 << 20;

// A second in which the victim ran at 2 GHz, beside neighbours with these bytes in its L3.
IntervalStats window(double cpi, double misses, const std::map<std::string, double>& neighbours) {
    const double instructions = 2e9 / cpi;
    IntervalStats it{.count = 1,
                     .seconds = 1,
                     .busy = 1,
                     .busy_by_l3 = {{0, 1}},
                     .traffic = {misses * instructions * kBytesPerMiss, 1},
                     .ipc = {instructions, 2e9},
                     .misses = {misses * instructions, instructions},
                     .clock = {2e9, 1}};
    for (const auto& [name, bytes] : neighbours) it.neighbours[{name, 0}] = {bytes, 1};
    return it;
}

Contrast against_pauses(const IntervalStats& running) {
    Contrast contrast(kCacheBytes);
    for (size_t round = 0; round < kLeastRounds; round++)
        contrast.add(running, window(1, 0.001, {}));
    return contrast;
}

// Together, a large and a small neighbour make the victim 50% slower.
struct Attributing : testing::Test {
    Attributing() { history.observe(Header{.domains = {{0, 0, {0, 1}, kCacheBytes}}}); }

    void finish(const Trial& large, const Trial& small) {
        trials = {.suspects = {large, small}, .together = against_pauses(running)};
        const Monitors held = {"large", "small"};
        JointHarm(history, held, trials).finish();
    }
    static Trial unfinished(const std::string& name) {
        return {name, TestOutcome::kInconclusive, TestObstacle::kTooLittleData};
    }
    static Trial confirmed(double harm) {
        return {.monitor = "large",
                .outcome = TestOutcome::kConfirmed,
                .harm = HarmEstimate{Measure::kSpeed, harm, harm, harm},
                .alone = against_pauses(window(1 + harm, 0.004, {{"large", 2e9}}))};
    }

    History history{"web"};
    IntervalStats running = window(1.5, 0.009, {{"large", 2e9}, {"small", 2e8}});
    Trials trials;
};

TEST_F(Attributing, HarmThatNobodyElseExplainsAccusesTheHeavySuspectWithoutConfirmingIt) {
    finish(unfinished("large"), unfinished("small"));
    EXPECT_TRUE(trials.of("large").probable());
    EXPECT_EQ(largest_cause(trials.of("large").causes), Cause::kCache);
    EXPECT_FALSE(trials.of("small").probable());
}

TEST_F(Attributing, ASlightSuspectIsConfirmedOnlyIfTheCulpritLeavesHarmUnexplained) {
    const Trial slight{.monitor = "small",
                       .outcome = TestOutcome::kInconclusive,
                       .obstacle = TestObstacle::kSlight,
                       .harm = HarmEstimate{Measure::kSpeed, 0.06, 0.04, 0.08},
                       .alone = against_pauses(window(1.06, 0.002, {{"small", 2e8}}))};
    finish(confirmed(0.25), slight);
    EXPECT_TRUE(trials.of("small").confirmed());
    EXPECT_TRUE(trials.of("small").jointly);
    finish(confirmed(0.42), slight);
    EXPECT_FALSE(trials.of("small").confirmed() || trials.of("small").probable());
}

TEST_F(Attributing, SureMissesOfUnknownCostAccuseASuspectBesideACulprit) {
    const Trial evicts{.monitor = "small",
                       .outcome = TestOutcome::kInconclusive,
                       .obstacle = TestObstacle::kNoSpeed,
                       .harm = HarmEstimate{Measure::kMoreTraffic, 0.06, 0.04, 0.08}};
    finish(confirmed(0.5), evicts);
    EXPECT_TRUE(trials.of("small").probable());
    finish(unfinished("large"), evicts);
    EXPECT_FALSE(trials.of("small").probable());
}

TEST_F(Attributing, WaitsBetweenThePausesAccuseASuspectWhoseTestWasCutShort) {
    running.delays.losses[{Delay::kNeighbour, "small"}] = {0.1, 0.1};
    finish(confirmed(0.5), unfinished("small"));
    EXPECT_TRUE(trials.of("small").probable());
    EXPECT_EQ(largest_cause(trials.of("small").causes), Cause::kCpu);
}

}  // namespace
}  // namespace rdt
