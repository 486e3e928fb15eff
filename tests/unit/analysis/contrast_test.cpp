#include "analysis/contrast.h"

#include <gtest/gtest.h>

namespace rdt {
namespace {

double cost_at(double cycles_per_second) {
    const IntervalStats window{.busy = 1, .ipc = {1, 1}, .clock = {cycles_per_second, 1}};
    Contrast contrast(1 << 20);
    contrast.add(window, window);
    return contrast.cost_of_traffic(1e6 * kBytesPerMiss);
}

// A refill that is thought to be cheap would end the pauses before the victim has recovered.
TEST(Contrast, AMissTakesLongerOnlyAtAVerySlowClock) {
    EXPECT_DOUBLE_EQ(cost_at(2e9), cost_at(4e9));
    EXPECT_DOUBLE_EQ(cost_at(1e8), 0.5);
}

// A second at 20 MHz, of which timer ticks take 2 million instructions. Each line that the victim
// streams takes 10 more.
IntervalStats streaming(double lines) {
    const double instructions = 2e6 + (10 * lines);
    return {.seconds = 1,
            .busy = 1,
            .traffic = {lines * kBytesPerMiss, 1},
            .ipc = {instructions, 2e7},
            .misses = {lines, instructions},
            .clock = {2e7, 1}};
}

TEST(Contrast, InstructionsThatComeWithTimeDoNotHideTheSlowdownOfAStreamer) {
    Contrast contrast(2 << 20);
    for (size_t round = 0; round < kLeastRounds; round++)
        contrast.add(streaming(200'000), streaming(280'000));
    EXPECT_NEAR(contrast.estimate(Measure::kSpeed, kReportedTails).value().value, 0.4, 1e-6);
}

}  // namespace
}  // namespace rdt
