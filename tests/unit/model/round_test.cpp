// Single rounds, with the numbers written out.
#include "model/round.h"

#include <gmock/gmock.h>

#include "model/meter.h"

namespace rdt {
namespace {

constexpr Slice kInSlot{30, 1, 0, 0, 5};
constexpr Slice kInRoot{30, kNoCell, 0, 0, 0};

// The root and the slot 5, which holds cell 1 of monitor 0, on two CPUs. Monitor 1 watches CPU 1.
struct OneSlot : testing::Test, CounterReader {
    OneSlot() {
        count_from_zero(groups.add({"", 1, 1}, {0, 0}, GroupKind::kControl, 1), false);
        Group& slot = groups.add({"mon_groups/slot", 2, 1}, {0, 5}, GroupKind::kSlot, 1);
        count_from_now(slot, *this, false);
        slot.cell = 1;
        membership.cells[1].monitors = {0};
    }

    Reading read(Group& /*group*/, DomainId /*domain*/, Counter counter) override {
        reads++;
        if (std::exchange(unavailable_once, false)) return {0, Reason::kCounterUnavailable};
        return {counts[counter]};
    }
    uint64_t now_ns() override { return 0; }
    void count(uint64_t local, uint64_t remote) {
        counts[kLocal] += local;
        counts[kTotal] += local + remote;
    }

    // `meanwhile` is local traffic that follows the slot's first reading.
    Sample round(MonitorId monitor, const std::vector<Slice>& slices,
                 std::optional<uint64_t> meanwhile = {}) {
        const ReadPlan plan{.elapsed_ns = 100,
                            .counters = {true, true},
                            .remote = true,
                            .occupancy = true,
                            .domains = {false},
                            .control = {false}};
        reads = 0;
        read_counters(groups, *this, slices, plan);
        count(meanwhile.value_or(0), 0);
        const std::vector<Slice> late(meanwhile ? 1 : 0, kInSlot);
        reread_counters(groups, *this, late, plan);
        const Interval interval = close_round(groups, slices, late, {{}}, Reason::kNone, plan);
        for (const Share& share : attribute(interval, membership).shares)
            if (share.monitor == monitor) meter.add(share);
        meter.close_round();
        Sample sample;
        meter.take_interval(sample, {{}, domains});
        return sample;
    }

    Groups groups;
    Membership membership{.monitors = {{1}, {1}}, .of_cpu = {{}, {1}}};
    std::array<uint64_t, 3> counts{};
    std::array<DomainInfo, 1> domains;
    Meter meter;
    int reads = 0;
    bool unavailable_once = false;
};

TEST_F(OneSlot, CpuBorrowsItsTimeShareOfATasksBucket) {
    count(1000, 0);
    EXPECT_EQ(round(1, {kInSlot, {10, 1, 1, 0, 5}}).total,
              (Figure{250, 0, 1000, Quality::kEstimated, Reason::kDisplaced}));
    count(600, 0);
    EXPECT_EQ(round(1, {{10, 1, 1, 0, 5}}).total, Figure::exact(600));
}

TEST_F(OneSlot, IdleBucketIsNotReadAndLosesNoLateByte) {
    count(1000, 0);
    EXPECT_EQ(round(0, {kInSlot}).total, Figure::exact(1000));
    count(64, 0);
    EXPECT_EQ(round(0, {kInRoot}).total, Figure::exact(0));
    EXPECT_EQ(reads, 0);
    EXPECT_EQ(round(0, {kInSlot}).total, Figure::exact(64));
}

TEST_F(OneSlot, FallingCounterIsAGapAndCountingRecovers) {
    for (const auto& [reading, expected] : {std::pair(1000, Figure::exact(1000)),
                                            {400, Figure::unavailable(Reason::kCounterFell)},
                                            {500, Figure::exact(100)}}) {
        counts[kTotal] = reading;
        EXPECT_EQ(round(0, {kInSlot}).total, expected);
    }
}

TEST_F(OneSlot, RemoteStaysExactIfItWakesWhileOnlyOthersAreRead) {
    round(0, {kInRoot}, 64);
    count(1000, 200);
    EXPECT_EQ(round(0, {kInSlot}).remote, Figure::exact(200));
}

TEST_F(OneSlot, RemoteAllowsForTrafficDuringItsOwnReadUntilTheNext) {
    count(1000, 200);
    EXPECT_EQ(round(0, {kInSlot}, 64).remote,
              (Figure{200, 200, 264, Quality::kEstimated, Reason::kReadSkew}));
    count(1000, 200);
    EXPECT_EQ(round(0, {kInSlot}).remote,
              (Figure{200, 136, 200, Quality::kEstimated, Reason::kReadSkew}));
    Sample summary;
    meter.summarize(summary, {{}, domains});
    EXPECT_EQ(summary.remote, Figure::exact(400));
}

// On AMD, the first read after an RMID's first run says Unavailable, as if it had never run.
TEST_F(OneSlot, AFirstRunThatTheLedgerMissedIsReadAndNotLeftForLater) {
    Group& slot = *groups.at(5);
    count_from_zero(slot, true);
    counts[kTotal] = 640;
    unavailable_once = true;
    read_counters(groups, *this, {},
                  {.counters = {true, false},
                   .watched = {5},
                   .domains = {true},
                   .control = {false},
                   .on_demand = true});
    EXPECT_EQ(slot.domains[0].tracks[kTotal].last, 640U);
}

TEST_F(OneSlot, ARemovedSlotMayTakeAnUnseenStepOutOfItsControlGroup) {
    Track& root = groups.at(0)->domains[0].tracks[kTotal];
    root.last = 1000;
    groups.remove(5, Reason::kUntagged);
    counts[kTotal] = 900;
    read_counters(
        groups, *this, {},
        {.counters = {true, false}, .domains = {true}, .control = {true}, .step_bytes = 100});
    EXPECT_EQ(root.delta, Figure::exact(0));
}

}  // namespace
}  // namespace rdt
