// What `why` finds by watching alone, for each cause of a slowdown. The truth comes from playing
// the scene again without its neighbours and mishaps.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <functional>

#include "output/victim.h"
#include "sim/answers/counterfactuals.h"

namespace rdt::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

constexpr double kMebibyte = 1 << 20;
// The run opens at 1 s and lasts for 10 s. Harm begins in the middle of an interval.
constexpr uint64_t kOnsetNs = 5200 * kMillisecond;
constexpr Habit kCached{14 * kMebibyte, 4, 0.05};
constexpr Habit kStreaming{.stream = 2};
constexpr Habit kHog{.stream = 12};
constexpr Habit kSpinner{.stream = 0.001};
constexpr int kSibling = 1;
constexpr int kSameCache = 4;

// The victim runs on CPU 0 of a machine with SMT, RDT and a PMU. Its load wanders by half.
struct Budget : testing::Test {
    Contention::Tenant& add(Stage& stage, const std::string& name, int cpu, const Habit& habit,
                            uint64_t from_ns = kOnsetNs) const {
        Contention::Tenant& it = stage.add("pods/" + name, cpu, habit);
        it.wander.rates = 0.5;
        stage.run(it, from_ns);
        return it;
    }
    void add_loaders(Stage& stage) const {
        for (int cpu = 0; cpu < 6; cpu++) add(stage, "loader", kCpusPerL3 + cpu, kHog);
    }
    static void give_class(Stage& stage, const Contention::Tenant& tenant, const std::string& name,
                           const std::string& schemata) {
        Allocation& allocation = *stage.controls.allocation;
        ASSERT_TRUE(allocation.create_class(name) &&
                    allocation.set_schemata(name, parse_schemata(schemata)) &&
                    allocation.move_thread(tenant.task->pid, name));
    }

    void watch(const Habit& habit, const std::function<void(Stage&, Contention::Tenant&)>& play) {
        script.hardware.threads_per_core = 2;
        script.play = [=, this](Stage& stage) {
            Contention::Tenant& victim = stage.add(kVictim, 0, habit, load);
            victim.wander.rates = 0.5;
            stage.run(victim);
            add(stage, "logship", 2, {.stream = 0.02}, 0);
            play(stage, victim);
        };
        Stage stage(script.seed, script.cache, script.hardware);
        stage.pmu = pmu;
        stage.rdt = rdt;
        origin_ns = stage.now_ns();
        script.play(stage);
        stage.open();
        VictimFinder finder(kVictim);
        for (int i = 0; i < intervals; i++) {
            const Records records = stage.watch_until(stage.now_ns() + interval_ns).value();
            for (const Record& record : records) finder.observe(record);
        }
        verdict = finder.verdict();
        text = fmt::to_string(fmt::join(verdict.text, "\n"));
        accused.clear();
        for (const Accused& it : verdict.suspects) accused.push_back(it.monitor);
    }

    // The stated slowdown is within 5 points of the truth, and its bounds and its parts hold.
    void expect_true_slowdown() const {
        ASSERT_TRUE(verdict.slowdown) << text;
        const Slowdown& it = *verdict.slowdown;
        const double truth = Counterfactuals(script, verdict.harm.start_ns.value() - origin_ns,
                                             verdict.harm.end_ns.value() - origin_ns)
                                 .slowdown();
        EXPECT_NEAR(it.value, truth, 0.05) << text;
        EXPECT_LE(it.low, truth);
        EXPECT_GE(it.high.value_or(truth), truth);
        double sum = 0;
        for (const Slowdown::Part& part : it.parts) sum += part.value;
        EXPECT_NEAR(sum, it.value, 1e-6);
    }

    Script script;
    Load load{0, 10 * kMillisecond, kMillisecond};
    bool pmu = true;
    bool rdt = true;
    int intervals = 20;
    uint64_t interval_ns = kSecond / 2;

    uint64_t origin_ns = 0;
    Verdict verdict;
    std::string text;
    std::vector<std::string> accused;
};

TEST_F(Budget, ALostCacheIsSizedAndEndsWithTheSizeCommand) {
    watch(kCached, [&](Stage& stage, auto&) {
        add(stage, "hog", kSameCache, kHog);
        add(stage, "fellow", 6, {4 * kMebibyte, 3, 0.005}, 0);
        add(stage, "far", 2 * kCpusPerL3, kHog);
    });
    EXPECT_EQ(verdict.cause, Cause::kCache) << text;
    EXPECT_THAT(accused, ElementsAre("pods/hog"));
    EXPECT_EQ(verdict.text.back(), "  rdt-trace size pods/victim pods/hog");
    expect_true_slowdown();
}

TEST_F(Budget, ALoadedMemoryEndsWithTheCommandThatCapsTheHog) {
    watch(kStreaming, [&](Stage& stage, auto&) { add_loaders(stage); });
    EXPECT_EQ(verdict.cause, Cause::kBandwidth) << text;
    EXPECT_EQ(verdict.text.back(), "  rdt-trace size pods/victim pods/loader");
    expect_true_slowdown();
}

TEST_F(Budget, WithoutRdtThePmuStillTellsCacheFromBandwidth) {
    rdt = false;
    watch(kCached, [&](Stage& stage, auto&) { add(stage, "hog", kSameCache, kHog); });
    EXPECT_EQ(verdict.cause, Cause::kCache) << text;
    EXPECT_THAT(accused, ElementsAre("pods/hog"));
    EXPECT_THAT(text, HasSubstr("RDT would add how much of the cache each workload holds"));
    EXPECT_THAT(verdict.text.back(), Not(HasSubstr("rdt-trace size")));
    expect_true_slowdown();
    watch(kStreaming, [&](Stage& stage, auto&) { add_loaders(stage); });
    EXPECT_EQ(verdict.cause, Cause::kBandwidth) << text;
    expect_true_slowdown();
}

TEST_F(Budget, TrafficThatTurnsRemoteIsMemoryOnAnotherNode) {
    const auto play = [](Stage& stage, Contention::Tenant& victim) {
        stage.mishap(kOnsetNs, [&victim] { victim.habit.remote = 0.9; });
    };
    watch(kStreaming, play);
    EXPECT_EQ(verdict.cause, Cause::kNuma) << text;
    EXPECT_THAT(accused, IsEmpty());
    EXPECT_THAT(text, HasSubstr("sent 90% of its memory traffic to another node instead of 0%"));
    expect_true_slowdown();
    pmu = false;
    watch(kStreaming, play);
    EXPECT_EQ(verdict.cause, Cause::kNuma) << text;
    EXPECT_EQ(verdict.slowdown, std::nullopt);
}

TEST_F(Budget, ASpinnerOnTheSiblingIsNamedAndMovedOffTheCore) {
    watch(kCached, [&](Stage& stage, auto&) {
        add(stage, "spinner", kSibling, kSpinner);
        add(stage, "decoy", kSameCache, kSpinner);
    });
    EXPECT_EQ(verdict.cause, Cause::kSmt) << text;
    EXPECT_THAT(accused, ElementsAre("pods/spinner"));
    EXPECT_THAT(verdict.text.back(), testing::EndsWith("taskset -pc 2-23"));
    expect_true_slowdown();
}

TEST_F(Budget, ASteadySiblingIsNamedWithoutRdtOrAPmuButNotSized) {
    pmu = rdt = false;
    watch(kCached, [&](Stage& stage, auto&) { add(stage, "spinner", kSibling, kSpinner, 0); });
    EXPECT_EQ(verdict.cause, Cause::kSmt) << text;
    EXPECT_THAT(accused, ElementsAre("pods/spinner"));
    EXPECT_EQ(verdict.slowdown, std::nullopt);
    EXPECT_THAT(text, HasSubstr("How much time it loses to sharing a core is not known"));
}

TEST_F(Budget, FewerCyclesInASecondAreALowerClock) {
    for (const Habit& habit : {kSpinner, kStreaming}) {
        watch(habit, [&](Stage& stage, auto&) {
            stage.mishap(kOnsetNs, [&stage] { stage.contention.set_clock(0, 0.71); });
            add(stage, "decoy", kSameCache, kSpinner);
        });
        EXPECT_EQ(verdict.cause, Cause::kClock) << text;
        EXPECT_THAT(accused, IsEmpty());
        EXPECT_THAT(text, HasSubstr("ran at 1.42 GHz instead of 2.00"));
        expect_true_slowdown();
    }
}

TEST_F(Budget, AClockThatWasAlwaysBelowTheBaseFrequencyNeedsNoBaseline) {
    for (const Habit& habit : {kSpinner, kStreaming}) {
        watch(habit, [&](Stage& stage, auto&) {
            stage.mishap(0, [&stage] { stage.contention.set_clock(0, 0.71); });
        });
        EXPECT_EQ(verdict.cause, Cause::kClock) << text;
        EXPECT_THAT(text, HasSubstr("ran at 1.42 GHz on a processor whose base frequency is 2.00"));
        expect_true_slowdown();
    }
}

TEST_F(Budget, OnlyAVictimThatHardlyStallsGetsTheAllClear) {
    for (const bool has_pmu : {true, false}) {
        pmu = has_pmu;
        watch(kCached, [](Stage&, auto&) {});
        EXPECT_EQ(verdict.cause, Cause::kNone) << text;
        watch({.stream = 1}, [](Stage&, Contention::Tenant& it) { it.wander.rates = 0.1; });
        EXPECT_EQ(verdict.cause, Cause::kUnknown) << text;
        EXPECT_THAT(verdict.text.front(), HasSubstr("No neighbour was found to slow pods/victim."));
        EXPECT_EQ(verdict.slowdown, std::nullopt);
    }
}

TEST_F(Budget, ItsOwnHeavierWorkCountsBesideAHogOfItsCpu) {
    watch({.stream = 0.05}, [&](Stage& stage, Contention::Tenant& victim) {
        stage.mishap(kOnsetNs, [&victim] { victim.habit.stream = 1; });
        stage.run(stage.add("pods/batch", 0, kSpinner, {0}), kOnsetNs);
    });
    EXPECT_THAT(accused, ElementsAre("pods/batch")) << text;
    EXPECT_THAT(text, HasSubstr("Besides, its own work changed."));
}

TEST_F(Budget, ALastingRiseOfItsMissesByHalfIsItsOwnWork) {
    watch({.stream = 2}, [&](Stage& stage, Contention::Tenant& victim) {
        victim.wander.rates = 0.1;
        stage.mishap(kOnsetNs, [&victim] { victim.habit.stream = 3; });
    });
    EXPECT_EQ(verdict.cause, Cause::kSelf) << text;
}

// The victim's own work grows just as the streamer starts, which is as guilty as a bystander looks.
TEST_F(Budget, ANeighbourWhoseMaskSharesNoWayIsNeverBlamedForTheCache) {
    script.cache.ways = 8;
    watch(kCached, [&](Stage& stage, Contention::Tenant& victim) {
        give_class(stage, victim, "gold", "L3:0=fc");
        give_class(stage, add(stage, "hog", kSameCache, {.stream = 0.5}), "bronze", "L3:0=03");
        ASSERT_TRUE(stage.controls.allocation->set_schemata("", parse_schemata("L3:0=03")));
        stage.mishap(kOnsetNs, [&victim] { victim.habit.stream = 1; });
    });
    EXPECT_EQ(verdict.cause, Cause::kSelf) << text;
    EXPECT_THAT(accused, IsEmpty());
    EXPECT_THAT(text, HasSubstr("Its cache is protected"));
}

TEST_F(Budget, AVictimThatRuns3MsIn200IsNeverToldThatNoNeighbourIsToBlame) {
    load = {0, 3 * kMillisecond, 197 * kMillisecond};
    for (script.seed = 1; script.seed <= 4; script.seed++) {
        pmu = script.seed % 2 == 0;
        watch(kCached, [&](Stage& stage, auto&) { add(stage, "hog", kSameCache, kHog, 0); });
        EXPECT_EQ(verdict.cause, Cause::kUnknown) << text;
        EXPECT_THAT(verdict.candidates, ElementsAre("pods/hog"));
        watch({2 * kMebibyte, 4, 0.05},
              [&](Stage& stage, auto&) { add(stage, "hog", kSameCache, kHog); });
        EXPECT_EQ(verdict.cause, Cause::kCache) << text;
        EXPECT_THAT(accused, ElementsAre("pods/hog"));
    }
}

TEST_F(Budget, SeveralCausesAllAppearAndTheLargestLeads) {
    watch(kCached, [&](Stage& stage, auto&) {
        add(stage, "hog", kSameCache, {.stream = 3});
        add(stage, "spinner", kSibling, kSpinner, kOnsetNs + kSecond);
        stage.run(stage.add("pods/batch", 0, kSpinner, {0}), kOnsetNs);
        stage.run(stage.add("pods/batch", 0, kSpinner, {0}), kOnsetNs);
    });
    EXPECT_EQ(verdict.cause, Cause::kCpu) << text;
    EXPECT_THAT(accused, UnorderedElementsAre("pods/batch", "pods/hog", "pods/spinner"));
    EXPECT_THAT(verdict.text.front(),
                testing::AllOf(HasSubstr("is waiting for a CPU behind pods/batch."),
                               HasSubstr("also losing its L3 cache, probably because of pods/hog."),
                               HasSubstr("also sharing a core with pods/spinner")));
}

TEST_F(Budget, HarmInBurstsIsStatedForTheWholePeriodAndForTheBursts) {
    watch(kStreaming, [&](Stage& stage, auto&) {
        Contention::Tenant& it = stage.add("pods/spinner", kSibling, kSpinner);
        for (const uint64_t second : {2, 5, 8})
            stage.run(it, second * kSecond, (second * kSecond) + (1500 * kMillisecond));
    });
    EXPECT_THAT(accused, ElementsAre("pods/spinner")) << text;
    EXPECT_THAT(text, HasSubstr("The harm came in bursts, 4.50 s in all"));
    expect_true_slowdown();
}

TEST_F(Budget, ItsOwnHeavierWorkIsSizedToo) {
    watch({.stream = 0.05}, [&](Stage& stage, Contention::Tenant& victim) {
        stage.mishap(kOnsetNs, [&victim] { victim.habit.stream = 1; });
        add(stage, "elsewhere", kCpusPerL3, kHog);
    });
    EXPECT_EQ(verdict.cause, Cause::kSelf) << text;
    EXPECT_THAT(accused, IsEmpty());
    expect_true_slowdown();
}

TEST_F(Budget, ALastingRiseInItsOwnWorkShowsThroughItsWandering) {
    watch({.stream = 1.5}, [&](Stage& stage, Contention::Tenant& victim) {
        stage.mishap(kOnsetNs, [&victim] { victim.habit.stream = 3; });
    });
    EXPECT_EQ(verdict.cause, Cause::kSelf) << text;
    EXPECT_THAT(accused, IsEmpty());
}

TEST_F(Budget, AHogThatTakesThePlaceOfItsOwnSiblingCostsOnlyTheDifference) {
    load = {0, 10 * kMillisecond, 4 * kMillisecond};
    watch(kSpinner, [&](Stage& stage, auto&) {
        stage.run(stage.add(kVictim, kSibling, kSpinner, load));
        add(stage, "batch", 0, kSpinner);
    });
    EXPECT_THAT(accused, ElementsAre("pods/batch")) << text;
    expect_true_slowdown();
}

TEST_F(Budget, TheRefillBetweenBurstsIsNoBaseline) {
    load = {0, 3 * kMillisecond, 60 * kMillisecond};
    watch({4 * kMebibyte, 1.5, 0.02, true}, [&](Stage& stage, auto&) {
        Contention::Tenant& it = stage.add("pods/hog", kSameCache, kHog);
        for (const uint64_t second : {0, 4, 8})
            stage.run(it, second * kSecond, (second + 2) * kSecond);
    });
    EXPECT_THAT(accused, ElementsAre("pods/hog")) << text;
    expect_true_slowdown();
}

TEST_F(Budget, AHogThatStartsBesideASteadyOneIsNeverPassedOver) {
    watch({14 * kMebibyte, 0.5, 0.05}, [&](Stage& stage, auto&) {
        for (int i = 0; i < 2; i++) add(stage, "steady", kSameCache + i, kHog, 0);
        add(stage, "late", 6, {.stream = 0.5});
    });
    accused.insert(accused.end(), verdict.candidates.begin(), verdict.candidates.end());
    EXPECT_THAT(accused, UnorderedElementsAre("pods/steady", "pods/late")) << text;
}

TEST_F(Budget, NeighboursThatTurnFromComputingToStreamingAreBothNamed) {
    rdt = false;
    watch(kCached, [&](Stage& stage, auto&) {
        Contention::Tenant& first = add(stage, "first", kSameCache, kSpinner, 0);
        Contention::Tenant& second = add(stage, "second", kSameCache + 2, kSpinner, 0);
        add(stage, "fellow", kSameCache + 3, {4 * kMebibyte, 3, 0.005}, 0);
        stage.mishap(kOnsetNs, [&first, &second] { first.habit = second.habit = kHog; });
    });
    EXPECT_THAT(accused, UnorderedElementsAre("pods/first", "pods/second")) << text;
}

TEST_F(Budget, WaitsAreSizedEvenIfALargerCauseIsNot) {
    pmu = rdt = false;
    watch(kCached, [&](Stage& stage, auto&) {
        add(stage, "spinner", kSibling, kSpinner, 0);
        stage.run(stage.add("pods/batch", 0, kSpinner, {0, 4 * kMillisecond, 20 * kMillisecond}));
    });
    EXPECT_EQ(verdict.cause, Cause::kSmt) << text;
    EXPECT_THAT(text, HasSubstr("it was at least "));
    ASSERT_TRUE(verdict.slowdown);
    EXPECT_EQ(verdict.slowdown->parts.at(0).by, "pods/batch");
    EXPECT_EQ(verdict.slowdown->high, std::nullopt);
}

// The older part of a history has sums of ten seconds.
TEST_F(Budget, LongIntervalsGiveTheSameAnswer) {
    intervals = 8;
    interval_ns = 10 * kSecond;
    watch(kCached, [&](Stage& stage, auto&) { add(stage, "hog", kSameCache, kHog, 44 * kSecond); });
    EXPECT_EQ(verdict.cause, Cause::kCache) << text;
    EXPECT_THAT(accused, ElementsAre("pods/hog"));
    expect_true_slowdown();
}

TEST_F(Budget, AStreamerThatStartsAfterTheVictimsOwnChangeIsNotItsCause) {
    watch({.stream = 0.05}, [&](Stage& stage, Contention::Tenant& victim) {
        stage.mishap(kOnsetNs, [&victim] { victim.habit.stream = 0.6; });
        add(stage, "late", kSameCache, {.stream = 0.4}, kOnsetNs + kSecond);
    });
    EXPECT_THAT(accused, IsEmpty()) << text;
}

TEST_F(Budget, ASpinnerThatSharesTheHogsRmidIsNotBlamedForItsBytes) {
    pmu = false;
    script.hardware.rmids = 4;
    watch(kCached, [&](Stage& stage, auto&) {
        add(stage, "hog", kSameCache, kHog);
        for (int cpu = 5; cpu < 8; cpu++) add(stage, fmt::format("spinner{}", cpu), cpu, kSpinner);
    });
    EXPECT_THAT(accused, ElementsAre("pods/hog")) << text;
}

}  // namespace
}  // namespace rdt::sim
