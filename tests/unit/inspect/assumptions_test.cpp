#include "inspect/assumptions.h"

#include <gtest/gtest.h>

#include "records/names.h"

namespace rdt {
namespace {

constexpr uint64_t kMiB = 1 << 20;

// Starts as a Xeon that does what its manual says.
struct Assumptions : testing::Test {
    [[nodiscard]] std::string complaints() const {
        std::string text;
        for (const Check& check : judge_assumptions(seen))
            if (check.verdict != Grade::kOk)
                text += std::string(name_of(check.verdict)) + " " + check.name + ";";
        return text;
    }

    Observations seen{.features = {32, true, true, true, false, 65'536},
                      .l3_bytes = 32 * kMiB,
                      .unused = {0, 0, 0},
                      .streamed_bytes = 128 * kMiB,
                      .streamed = {130 * kMiB, 129 * kMiB, 30 * kMiB},
                      .again = Counted{131 * kMiB, 0, 30 * kMiB},
                      .strided_bytes = 16 * kMiB,
                      .strided = {30 * kMiB, 30 * kMiB, kMiB},
                      .modified = {16 * kMiB, 16 * kMiB, 15 * kMiB},
                      .written_back = {16 * kMiB, 16 * kMiB, 0},
                      .common_divisor = 65'536};
};

TEST_F(Assumptions, HoldOnAFaithfulMachineWithObservedBesideExpected) {
    EXPECT_EQ(complaints(), "");
    EXPECT_EQ(format_check(judge_assumptions(seen).at(1)),
              "ok    traffic          the first CPU counted 130 MiB (+1.6%); expected 128 MiB, "
              "within 15%\n");
}

TEST_F(Assumptions, WrongCountsFail) {
    seen.again = Counted{0};
    seen.in_other_l3s = 100 * kMiB;
    seen.streamed.occupancy = 64 * kMiB;
    seen.common_divisor = 64;
    EXPECT_EQ(complaints(), "fail traffic;fail other-l3s;fail occupancy;fail steps;");
}

TEST_F(Assumptions, OnlyAmdMayHaveNoNumberAndOnlyBeforeAnythingRan) {
    seen.unused = {};
    EXPECT_EQ(complaints(), "fail unused-rmid;");
    seen.features.counters_on_demand = true;
    EXPECT_EQ(complaints(), "");
    seen.streamed.total.reset();
    EXPECT_EQ(complaints(), "fail traffic;");
}

TEST_F(Assumptions, SamplingAndSurprisingWriteBacksWarn) {
    seen.strided.total = 0;
    seen.features.remote_is_difference = false;
    EXPECT_EQ(complaints(), "warn sampling;warn local-writes;");
    seen.written_back = {60 * kMiB, 0};
    EXPECT_EQ(complaints(), "warn sampling;warn write-backs;");
}

TEST_F(Assumptions, ATaskFillsOnlyItsSubNumaNodesPart) {
    seen.features.nodes_per_l3 = 2;
    EXPECT_EQ(complaints(), "warn occupancy;");
}

TEST_F(Assumptions, ARedefinedEventIsNotJudged) {
    seen.features.total_redefined = true;
    seen.streamed.total = 0;
    EXPECT_EQ(complaints(), "");
}

TEST(Monitor, PassesOnlyWithACloseCountAndNoDoubtOfItsOwn) {
    const auto passes = [](const Figure& total) { return ready({judge_monitor(total, 1000)}); };
    EXPECT_TRUE(passes(Figure::exact(1100)));
    EXPECT_TRUE(passes({1000, 900, 1000, Quality::kEstimated, Reason::kResidue}));
    EXPECT_FALSE(passes(Figure::exact(2000)));
    EXPECT_FALSE(passes(Figure::exact(0)));
    EXPECT_FALSE(passes({1000, 0, 5000, Quality::kEstimated, Reason::kParked}));
    EXPECT_FALSE(passes(Figure::unavailable(Reason::kSubNuma)));
}

}  // namespace
}  // namespace rdt
