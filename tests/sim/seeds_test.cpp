// SIM_INTERVALS says how many intervals to simulate. SIM_FIRST_SEED and SIM_SEED_STEP let several
// processes share the seeds, and SIM_SEED plays one seed alone.
#include <gtest/gtest.h>

#include <chrono>

#include "base/text.h"
#include "sim/random_scene.h"

namespace rdt::sim {
namespace {

std::optional<uint64_t> setting(const char* name) {
    const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread
    return text == nullptr ? std::nullopt : parse_number(text);
}

TEST(Seeds, EveryInvariantHolds) {
    const int failures_to_show = GTEST_FLAG_GET(fail_fast) ? 1 : 10;
    const std::optional<uint64_t> only = setting("SIM_SEED");
    const uint64_t wanted = only ? 1 : setting("SIM_INTERVALS").value_or(100'000);
    const auto start = std::chrono::steady_clock::now();
    Outcome all;
    int failures = 0;
    const uint64_t first = only.value_or(setting("SIM_FIRST_SEED").value_or(1));
    const uint64_t step = setting("SIM_SEED_STEP").value_or(1);
    uint64_t seed = first;
    for (; all.intervals < wanted && failures < failures_to_show; seed += step) {
        const Outcome outcome = play_seed(seed);
        all.intervals += std::max<uint64_t>(outcome.intervals, 1);
        all.exact_samples += outcome.exact_samples;
        if (outcome.failure.empty()) continue;
        failures++;
        ADD_FAILURE() << "seed " << seed << " " << outcome.failure << "\nreplay: SIM_SEED=" << seed
                      << " SIM_LOG=1 sim_test --gtest_filter=Seeds.*";
    }
    if (only) return;
    EXPECT_GT(all.exact_samples, all.intervals / 4);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    fmt::print("{} seeds, {} intervals, {:.0f} a second; {} samples had to be exact\n",
               (seed - first) / step, all.intervals,
               static_cast<double>(all.intervals) / took.count(), all.exact_samples);
}

// In this scene a monitored CPU comes online and stays idle, while the list of CPUs cannot be read.
TEST(Seeds, ACpuThatComesOnlineUnseenHasNoExactCoreCounts) {
    EXPECT_EQ(play_seed(52'355).failure, "");
}

// In this one an L3 comes online twice in mid-round, and is offline whenever the engine looks.
TEST(Seeds, AnL3ThatComesAndGoesUnseenIsNoFaultOfItsCounters) {
    EXPECT_EQ(play_seed(43'423).failure, "");
}

// The kernel skips the hook as a task enters a slot that seems unused, and so is not read.
TEST(Seeds, ASlotThatWasNotReadDuringAGapIsNotTakenToBeEmpty) {
    EXPECT_EQ(play_seed(52'662).failure, "");
}

// While the engine is stopped, another program ends a conflict without loading a new RMID.
TEST(Seeds, AConflictThatEndsUnseenLastsNoLongerThanUntilTheNextSwitch) {
    EXPECT_EQ(play_seed(6696).failure, "");
}

// A cgroup is made, removed and made again, and only its first birth is reported.
TEST(Seeds, AMonitorThatIsBornWhileBirthsAreLostIsNotExact) {
    EXPECT_EQ(play_seed(65'612).failure, "");
}

TEST(Seeds, ASeedAlwaysPlaysAlike) {
    for (const uint64_t seed : {1, 2, 3}) {
        const Outcome first = play_seed(seed);
        const Outcome again = play_seed(seed);
        EXPECT_EQ(std::pair(first.intervals, first.exact_samples),
                  std::pair(again.intervals, again.exact_samples));
    }
}

}  // namespace
}  // namespace rdt::sim
