#include "machine/linux/perf_counters.h"

#include <gmock/gmock.h>

namespace rdt {
namespace {

TEST(ScaleCount, IsExactOnlyIfTheCounterRanThroughout) {
    EXPECT_EQ(scale_count({100, 50, 50}), Figure::exact(100));
    EXPECT_EQ(scale_count({0, 0, 0}), Figure::exact(0));
    EXPECT_EQ(scale_count({100, 80, 20}),
              (Figure{400, 100, {}, Quality::kEstimated, Reason::kMultiplexed}));
    EXPECT_EQ(scale_count({0, 80, 0}), Figure::unavailable(Reason::kMultiplexed));
}

TEST(ScaleCount, DoesNotOverflowOnLongRuns) {
    const uint64_t cycles = uint64_t{1} << 55;
    EXPECT_EQ(scale_count({cycles, uint64_t{1} << 50, uint64_t{1} << 49}).value, 2 * cycles);
}

TEST(PerfCounters, RefusesAnUnknownEvent) {
    EXPECT_TRUE(PerfCounters::open({}, Fd(), {0}, {"bogomips"}).error().usage);
}

TEST(PerfCounters, CannotCountAResctrlGroup) {
    auto counters = PerfCounters::open({.kind = TargetKind::kResctrlGroup}, Fd(), {0}, {"cycles"});
    ASSERT_TRUE(counters);
    EXPECT_EQ(counters->read().at("cycles"), Figure::unavailable(Reason::kUnsupported));
}

}  // namespace
}  // namespace rdt
