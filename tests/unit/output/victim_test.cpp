#include "output/victim.h"

#include <gmock/gmock.h>

#include "output/verdict_text.h"
#include "unit/output/synthetic.h"

namespace rdt {
namespace {

using namespace synthetic;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

// Four seconds of each kind.
Records run_of(const std::vector<Second>& kinds) {
    std::vector<Second> seconds;
    for (const Second& kind : kinds) seconds.insert(seconds.end(), 4, kind);
    return intervals(seconds);
}

VictimFinder watch(const Records& records, TimeRange range = {}) {
    VictimFinder finder("web", range);
    for (const Record& record : records) finder.observe(record);
    return finder;
}

Verdict verdict(const std::vector<Second>& kinds) { return watch(run_of(kinds)).verdict(); }

struct Millions {
    uint64_t cycles = 0;
    uint64_t instructions = 0;
};

// Gives web these counts in each of its first four seconds, and in each later one.
Records with_counts(Records records, Millions before, Millions after) {
    for (Record& record : records) {
        auto* it = std::get_if<Sample>(&record);
        if (it == nullptr || it->monitor != "web") continue;
        const Millions& now = it->start_ns < kStartNs + (4 * kSecond) ? before : after;
        it->core = {{"cycles", Figure::exact(now.cycles * 1'000'000)},
                    {"instructions", Figure::exact(now.instructions * 1'000'000)}};
    }
    return records;
}

auto Named(const char* monitor) { return Field(&Accused::monitor, monitor); }

struct Victim : testing::Test {
    Load well{"web", 0, 20, 5};
    Load evicted{"web", 0, 6, 400};
    Load logship{"logship", 0, 1, 20};
    Load asleep{"backup", 0, 0, 0, 0};
    Load backup{"backup", 0, 25, 990};
};

TEST_F(Victim, BlamesWhoChangedOnItsCacheNotASteadyOrAFarNeighbour) {
    const VictimFinder finder = watch(run_of({{well, logship, asleep, {"far", 4, 1, 0}},
                                              {evicted, logship, backup, {"far", 4, 30, 9000}}}));
    const Verdict it = finder.verdict();
    EXPECT_EQ(it.cause, Cause::kCache);
    EXPECT_THAT(it.suspects, ElementsAre(Named("backup")));
    EXPECT_EQ(it.harm.traffic, (Shift{5 * kMebibyte, 400 * kMebibyte}));
    EXPECT_THAT(it.text, Contains(HasSubstr("backup went from 0 to 990 MiB/s on L3 0")));

    Records last = {summary(well), end(8)};
    finder.annotate(last);
    EXPECT_THAT(
        std::get<Sample>(last.at(0)).suspects.value(),
        ElementsAre(Suspect{"backup", 1, 0, kStartNs + (4 * kSecond), kStartNs + (8 * kSecond)}));
    EXPECT_EQ(std::get<Verdict>(last.at(1)), it);
}

TEST_F(Victim, IpcGivesTheSlowdownOfALostCacheAndWithoutItThereIsNone) {
    Records records = run_of({{well, asleep}, {evicted, backup}});
    EXPECT_EQ(watch(records).verdict().slowdown, std::nullopt);
    const Verdict it = watch(with_counts(records, {2'000, 2'000}, {2'000, 1'600})).verdict();
    const Slowdown slowdown = it.slowdown.value();
    EXPECT_NEAR(slowdown.value, 0.25, 0.002);
    EXPECT_THAT(slowdown.low, testing::AllOf(testing::Gt(0.15), testing::Lt(0.25)));
    EXPECT_THAT(slowdown.high.value(), testing::AllOf(testing::Gt(0.25), testing::Lt(0.35)));
    EXPECT_THAT(slowdown.parts, ElementsAre(testing::FieldsAre(Cause::kCache, "backup",
                                                               testing::DoubleEq(slowdown.value))));
    EXPECT_EQ(it.suspects.at(0).cause, Cause::kCache);
    EXPECT_THAT(it.text, Contains(HasSubstr("it was about 25% slower")));
}

TEST_F(Victim, FewerCyclesAtTheSameIpcAreALowerClock) {
    const Records records = run_of({{well, logship}, {well, logship}});
    const Verdict it = watch(with_counts(records, {2'800, 2'800}, {2'000, 2'000})).verdict();
    EXPECT_EQ(it.cause, Cause::kClock);
    EXPECT_THAT(it.suspects, IsEmpty());
    EXPECT_NEAR(it.slowdown.value().value, 0.4, 0.005);
}

TEST_F(Victim, OnlyAFrequencyInTheProcessorsNameShowsAClockThatNeverChanges) {
    const auto cause = [&](const char* processor) {
        Records records = run_of({{well, logship}});
        std::get<Header>(records.at(0)).origin = Origin{.processor = processor};
        return watch(with_counts(records, {2'000, 2'000}, {})).verdict().cause;
    };
    EXPECT_EQ(cause("Intel(R) Xeon(R) CPU @ 2.80GHz"), Cause::kClock);
    for (const char* name : {"CPU @ 2.10GHz", "AMD EPYC", "", "@ ", "@ infGHz", "@ 2800MHz"})
        EXPECT_EQ(cause(name), Cause::kNone) << name;
}

TEST_F(Victim, ASecondHogWithAnEighthOfTheBytesIsNamed) {
    const Verdict it = verdict({{well, asleep}, {evicted, backup, {"join", 0, 5, 125}}});
    EXPECT_THAT(it.suspects, ElementsAre(Named("backup"), Named("join")));
}

TEST_F(Victim, ANarrowerMaskOrANewCapIsItsOwnClass) {
    const auto cause = [&](const Load& before, const Load& after, auto tighten) {
        Records records = run_of({{before, asleep}, {after, {"backup", 0, 25, 9000}}});
        for (Record& record : records)
            if (auto* it = std::get_if<Sample>(&record);
                it != nullptr && it->monitor == "web" && it->start_ns >= kStartNs + (4 * kSecond))
                tighten(*it);
        const Verdict it = watch(records).verdict();
        EXPECT_THAT(it.text.front(), HasSubstr("its resctrl class were tightened"));
        return it.cause;
    };
    EXPECT_EQ(cause(well, evicted, [](Sample& it) { it.allowed_bytes = 6 * kMebibyte; }),
              Cause::kSelf);
    EXPECT_EQ(cause({"web", 0, 6, 1500}, evicted, [](Sample& it) { it.cap = Cap{10}; }),
              Cause::kSelf);
}

TEST_F(Victim, ARangeTakesItsBaselineFromTheRest) {
    const Second calm = {well, logship, asleep};
    const Records records = run_of({calm, {evicted, logship, backup}, calm});
    EXPECT_THAT(watch(records, {4 * kSecond, 8 * kSecond}).verdict().suspects,
                ElementsAre(Named("backup")));
    const Verdict after = watch(records, {8 * kSecond, 12 * kSecond}).verdict();
    EXPECT_EQ(after.cause, Cause::kNone);
    EXPECT_THAT(after.suspects, IsEmpty());
}

TEST_F(Victim, ItsOwnScanIsNoOnesFault) {
    const Verdict it = verdict({{well, logship}, {{"web", 0, 30, 400}, logship}});
    EXPECT_EQ(it.cause, Cause::kSelf);
    EXPECT_THAT(it.suspects, IsEmpty());
}

TEST_F(Victim, AHogThatNeverChangesIsOnlyACandidate) {
    const Verdict it = verdict({{evicted, backup}, {evicted, backup}});
    EXPECT_EQ(it.cause, Cause::kUnknown);
    EXPECT_THAT(it.suspects, IsEmpty());
    EXPECT_THAT(it.candidates, ElementsAre("backup"));
    EXPECT_THAT(it.text.back(), HasSubstr("rdt-trace why web --confirm"));
}

TEST_F(Victim, MoreWorkOrAnotherCacheIsNoHarm) {
    const Load busy = {"web", 0, 20, 100};
    for (const Load& then : {Load{"web", 0, 20, 400, 4 * kSecond}, Load{"web", 4, 20, 100}})
        EXPECT_THAT(verdict({{busy, asleep}, {then, backup}}).suspects, IsEmpty());
}

TEST_F(Victim, OtherCanBeTheSuspect) {
    EXPECT_THAT(verdict({{well, {"(other)"}}, {evicted, {"(other)", 0, 25, 900}}}).suspects,
                ElementsAre(Named("(other)")));
}

TEST_F(Victim, IsNotItsOwnSuspectThroughAMonitorThatOverlapsIt) {
    EXPECT_THAT(verdict({{well, {"web/worker"}, {"web2"}},
                         {evicted, {"web/worker", 0, 6, 400}, {"web2", 0, 25, 900}}})
                    .suspects,
                ElementsAre(Named("web2")));
}

TEST_F(Victim, ACpuIsNotBlamedForItsMonitoredTasks) {
    Records records = run_of({{well, asleep, {"cpu1"}}, {evicted, backup, {"cpu1", 0, 25, 1000}}});
    for (Record& record : records) {
        if (auto* it = std::get_if<Sample>(&record); it != nullptr && it->monitor == "cpu1") {
            it->kind = TargetKind::kCpu;
            it->conflict_ns = kMillisecond;
        }
    }
    EXPECT_THAT(watch(records).verdict().suspects, ElementsAre(Named("backup")));
}

TEST_F(Victim, AShortEpisodeKeepsItsEdgesInALongRun) {
    std::vector<Second> seconds(20'000, {well, asleep});
    std::fill_n(seconds.begin() + 7000, 5, Second{evicted, backup});
    const Verdict it = watch(intervals(seconds)).verdict();
    EXPECT_THAT(it.suspects, ElementsAre(Named("backup")));
    EXPECT_EQ(it.harm.start_ns, kStartNs + (7000 * kSecond));
    EXPECT_EQ(it.harm.end_ns, kStartNs + (7005 * kSecond));
}

// In second 2, web waits for so long behind logship.
Records with_a_wait(Records records, uint64_t wait_ns) {
    for (Record& record : records)
        if (auto* it = std::get_if<Sample>(&record); it != nullptr && it->monitor == "web")
            set_waits(*it,
                      {behind("logship", it->start_ns == kStartNs + (2 * kSecond) ? wait_ns : 0)});
    return records;
}

TEST_F(Victim, ABriefWaitHidesNoLongEvictionAndASlightOneIsNoHarm) {
    well.busy_ns = evicted.busy_ns = kSecond / 10;
    const Second calm = {well, logship, asleep};
    const auto cause = [&](const Second& then, uint64_t wait_ns) {
        return watch(with_a_wait(run_of({calm, then}), wait_ns)).verdict().cause;
    };
    EXPECT_EQ(cause(calm, kSecond / 2), Cause::kCpu);
    EXPECT_EQ(cause(calm, kSecond / 100), Cause::kNone);
    EXPECT_EQ(cause({evicted, logship, backup}, kSecond / 20), Cause::kCache);
    const Records both = with_a_wait(run_of({calm, {evicted, logship, backup}}), kSecond / 2);
    EXPECT_THAT(watch(both).verdict().suspects, ElementsAre(Named("backup"), Named("logship")));
}

TEST_F(Victim, WaitsOnlyForASuspectThatHoldsItsCpus) {
    const auto cause = [](double held) {
        IntervalStats paused{.seconds = 1, .busy = 1, .traffic = {1e6, 1}};
        paused.delays.measured = true;
        IntervalStats running = paused;
        running.traffic.top = 3e8;
        running.delays.losses[{Delay::kNeighbour, "backup"}].seconds = held;
        running.delays.losses[{Delay::kOwnThreads, ""}].seconds = 0.5 - held;
        Contrast contrast(32 << 20);
        for (size_t round = 0; round < kLeastRounds; round++) contrast.add(running, paused);
        return largest_cause(split_by_cause(contrast, 0.5, {"backup"}, 0));
    };
    EXPECT_EQ(cause(0.3), Cause::kCpu);
    EXPECT_EQ(cause(0), Cause::kCache);
}

}  // namespace
}  // namespace rdt
