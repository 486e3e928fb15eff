#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "model/footprints.h"
#include "unit/model/simulation.h"

namespace rdt {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr int kIntervals = 100;
constexpr uint64_t kTurn = 100'000'000;
constexpr uint64_t kNow = 1000 * kTurn;

std::string first_error(const Scenario& scenario, int intervals) {
    Simulation simulation(scenario);
    const std::string error = simulation.run(intervals);
    return error.empty() ? simulation.finish() : error;
}

int between(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

// RC_PARAMS="seed=1 max_success=10000" makes this a million intervals.
RC_GTEST_PROP(Simulated, TruthIsAlwaysWithinBounds, ()) {
    Scenario scenario{.seed = static_cast<uint32_t>(between(0, 1 << 30)),
                      .cpus = between(1, 6),
                      .tasks = between(1, 12),
                      .task_monitors = between(0, 5),
                      .cpu_monitors = between(0, 3),
                      .slots = between(0, 8)};
    scenario.domains = between(1, std::min(3, scenario.cpus));
    RC_ASSERT(first_error(scenario, kIntervals) == "");
    // A short life has few gaps, so its summary still has upper bounds to break.
    RC_ASSERT(first_error(scenario, between(1, 5)) == "");
}

TEST(Simulated, LeavingOutARuleBreaksABound) {
    for (const Omit omit :
         {Omit::kFringe, Omit::kDoubts, Omit::kRegrouping, Omit::kUntracked, Omit::kRemoval}) {
        uint32_t seed = 0;
        while (seed < 200 && first_error({.seed = seed, .omit = omit}, kIntervals).empty()) seed++;
        EXPECT_LT(seed, 200U) << static_cast<int>(omit);
    }
}

TEST(Simulated, BoundsAreNotBoughtWithVagueness) {
    Simulation simulation(
        {.tasks = 6, .task_monitors = 6, .cpu_monitors = 0, .slots = 6, .steady = true});
    ASSERT_EQ(simulation.run(kIntervals), "");
    EXPECT_GE(simulation.exact_samples(), size_t{7} * (kIntervals - 2));
}

TEST(Simulated, SteadyRatesAreEstimatedWithinTwoPercent) {
    double worst = 0;
    for (uint32_t seed = 0; seed < 5; seed++)
        for (const int monitors : {8, 40}) {
            Simulation simulation({seed, 8, 2, monitors, monitors, 0, 4, true});
            ASSERT_EQ(simulation.run(kIntervals), "");
            ASSERT_EQ(simulation.finish(), "");
            worst = std::max(worst, simulation.worst_error());
        }
    EXPECT_LT(worst, 0.02);
    std::printf("worst error: %.2f%%\n", worst * 100);
}

// Counters that a test sets, and a log of what was read.
struct Counters : CounterReader {
    Reading read(Rmid rmid, DomainId /*domain*/, Counter counter) override {
        log.push_back(rmid);
        return {values[{rmid, counter}] + (rmid == 0 ? values[{5, counter}] : 0)};
    }
    std::map<std::pair<Rmid, Counter>, uint64_t> values;
    std::vector<Rmid> log;
};

// The root and the slot 5, which holds cell 1 of monitor 0, on two CPUs. Monitor 1 watches CPU 1.
struct OneSlot : testing::Test {
    OneSlot() {
        sampler.add(0, GroupKind::kControl, 0, true);
        sampler.add(5, GroupKind::kSlot, 0, true);
        sampler.set_holder(5, 1);
    }

    Figure total_of(MonitorId monitor, std::vector<Slice> slices, bool thorough = false) {
        counters.log.clear();
        sampler.read(std::move(slices),
                     {.counters = {true, false},
                      .thorough = thorough,
                      .domains = {false},
                      .control = {false}},
                     kTurn);
        interval = sampler.finish({}, false, {Reason::kNone});
        attribution = attribute(interval, membership, Rates());
        footprints.note(interval, attribution);
        Tally tally;
        for (const Share& share : attribution.shares)
            if (share.monitor == monitor) tally.add(share.tally);
        return tally.figure(kTotal);
    }

    Counters counters;
    Sampler sampler{counters, 1};
    Footprints footprints{counters};
    Membership membership{.run_of = {1, 1}, .cells = {{1, {{0}}}}, .of_cpu = {{}, {1}}};
    Interval interval;
    Attribution attribution;
};

TEST_F(OneSlot, CpuBorrowsItsTimeShareOfATasksBucket) {
    counters.values[{5, kTotal}] = 1000;
    EXPECT_EQ(total_of(1, {{30, 1, 0, 0, 5}, {10, 1, 1, 0, 5}}),
              (Figure{250, 0, 1000, Quality::kEstimated, Reason::kDisplaced}));
    counters.values[{5, kTotal}] = 1600;
    EXPECT_EQ(total_of(1, {{10, 1, 1, 0, 5}}), Figure::exact(600));
}

TEST_F(OneSlot, IdleBucketIsNotReadAndLosesNoLateByte) {
    counters.values[{5, kTotal}] = 1000;
    EXPECT_EQ(total_of(0, {{30, 1, 0, 0, 5}}), Figure::exact(1000));
    counters.values[{5, kTotal}] = 1064;
    EXPECT_EQ(total_of(0, {{30, kNoCell, 0, 0, 0}}), Figure::exact(0));
    EXPECT_THAT(counters.log, IsEmpty());
    EXPECT_EQ(total_of(0, {}, true), Figure::exact(64));
}

TEST_F(OneSlot, FallingCounterIsAGapAndCountingRecovers) {
    for (const auto& [count, expected] : {std::pair(1000, Figure::exact(1000)),
                                          {400, Figure::unavailable(Reason::kCounterFell)},
                                          {500, Figure::exact(100)}}) {
        counters.values[{5, kTotal}] = count;
        EXPECT_EQ(total_of(0, {{30, 1, 0, 0, 5}}), expected);
    }
}

struct RemoteOfOneSlot : OneSlot {
    // One round, in which `during_reads` bytes of local traffic follow the slot's last reading.
    Figure remote_of(std::vector<Slice> slices, std::optional<uint64_t> during_reads,
                     bool control) {
        sampler.read(
            std::move(slices),
            {.counters = {true, true}, .remote = true, .domains = {true}, .control = {control}},
            kTurn);
        count(during_reads.value_or(0), 0);
        interval =
            sampler.finish(std::vector(during_reads ? 1 : 0, kInSlot), false, {Reason::kNone});
        Tally tally;
        for (const Share& share : attribute(interval, membership, Rates()).shares)
            if (share.monitor == 0) tally.add(share.tally);
        return tally.remote();
    }

    void count(uint64_t local, uint64_t remote) {
        counters.values[{5, kLocal}] += local;
        counters.values[{5, kTotal}] += local + remote;
    }

    static constexpr Slice kInSlot{30, 1, 0, 0, 5};
    static constexpr Slice kInRoot{30, kNoCell, 0, 0, 0};
};

TEST_F(RemoteOfOneSlot, StaysExactIfItWakesWhileOnlyOthersAreRead) {
    for (const bool control : {false, true}) {
        remote_of({kInRoot}, 64, control);
        count(1000, 200);
        EXPECT_EQ(remote_of({kInSlot}, {}, control), Figure::exact(200)) << control;
    }
}

TEST_F(RemoteOfOneSlot, AllowsForTrafficDuringItsOwnReadUntilTheNext) {
    count(1000, 200);
    EXPECT_EQ(remote_of({kInSlot}, 64, false),
              (Figure{200, 200, 264, Quality::kEstimated, Reason::kReadSkew}));
    count(1000, 200);
    EXPECT_EQ(remote_of({kInSlot}, {}, false),
              (Figure{200, 136, 200, Quality::kEstimated, Reason::kReadSkew}));
}

TEST_F(OneSlot, OccupancyAllowsForResidueAndStrangers) {
    counters.values[{5, kOccupancy}] = 100;
    footprints.begin_group(5, GroupKind::kSlot, 0, 1);
    footprints.begin_monitor(0);
    counters.values[{5, kOccupancy}] = 900;
    total_of(0, {{30, 1, 0, 0, 5}});
    EXPECT_THAT(footprints.of_monitor(0, 1),
                ElementsAre(Figure{900, 800, 900, Quality::kEstimated, Reason::kResidue}));
    total_of(0, {{30, kNoCell, 0, 0, 5}});
    EXPECT_THAT(footprints.of_monitor(0, 1),
                ElementsAre(Figure{900, 0, 900, Quality::kEstimated, Reason::kShared}));
}

TEST(Plan, EveryBusyCellGetsTheSameNumberOfTurns) {
    std::vector<Demand> demands;
    for (CellId cell = 1; cell <= 10; cell++) demands.push_back({cell});
    std::vector<Slot> slots{{1}, {2}, {3}};

    for (uint64_t now = kNow; now < kNow + (100 * kTurn); now += kTurn) {
        for (Demand& demand : demands) demand.active_ns = now;
        const std::vector<Slot> before = std::exchange(slots, plan(demands, slots, now, kTurn));
        for (Demand& demand : demands)
            if (std::ranges::count(slots, demand.cell, &Slot::cell) !=
                std::ranges::count(before, demand.cell, &Slot::cell))
                demand.since_ns = now;
        for (const Slot& slot : slots) demands[slot.cell - 1].turns++;
    }
    for (const Demand& demand : demands) EXPECT_NEAR(demand.turns, 30, 1) << demand.cell;
}

TEST(Plan, PinsComeFirstAndKeepersLeaveOneSlotForTurns) {
    const std::vector<Demand> demands{{1, 0, Priority::kKeeps},
                                      {2, 0, Priority::kKeeps},
                                      {3, 0, Priority::kShares, kNow},
                                      {4, 0, Priority::kPinned}};
    const std::vector<Slot> slots{{1, 0, 2}, {2}, {3}};
    std::vector<CellId> holders;
    for (const Slot& slot : plan(demands, slots, kNow, kTurn)) holders.push_back(slot.cell);
    EXPECT_THAT(holders, ElementsAre(2, testing::AnyOf(3, 4), testing::AnyOf(3, 4)));
}

TEST(Resize, SlotThatOnlyKeepsOldLinesStaysUntilRmidsRunShort) {
    const std::vector<Demand> demands{{2, 8, Priority::kShares, kNow}};
    const std::vector<Slot> slots{{1, 7, 1}};
    EXPECT_THAT(resize(demands, slots, 2, kNow, false).remove, IsEmpty());
    EXPECT_THAT(resize(demands, slots, 2, kNow, false).create, ElementsAre(8));
    EXPECT_THAT(resize(demands, slots, 1, kNow, false).remove, ElementsAre(1));
}

TEST(Resize, HomesTakeTurnsAtTheOnlySlot) {
    const std::vector<Demand> demands{{1, 7, Priority::kShares, kNow, kNow},
                                      {2, 8, Priority::kShares, kNow, 1}};
    const std::vector<Slot> slots{{1, 7, 1}};
    EXPECT_THAT(resize(demands, slots, 1, kNow, false).remove, IsEmpty());
    EXPECT_THAT(resize(demands, slots, 1, kNow, true).remove, ElementsAre(1));
    EXPECT_THAT(resize(demands, {}, 1, kNow, false).create, ElementsAre(8));
}

}  // namespace
}  // namespace rdt
