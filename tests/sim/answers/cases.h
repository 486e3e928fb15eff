// Seeded scenes whose answers are known, and how `why` and `size` do on them.
#pragma once

#include "experiment/why.h"
#include "sim/answers/stage.h"

namespace rdt::sim {

// A seed's remainder picks one.
constexpr auto kPlots = std::to_array<std::string_view>(
    {"cache", "two culprits", "bandwidth", "CPU", "own doing", "no harm", "steady hog"});

struct Score {
    int scenes = 0;
    int right = 0;
    int unjust = 0;    // an innocent was accused
    std::string said;  // in the scenes that went wrong

    void add(const Score& other);
    [[nodiscard]] double share(int count) const { return static_cast<double>(count) / scenes; }
};

// Right is the cause and the first suspect. Without an experiment, a hog that never changes is
// rightly "cannot tell", with the hog as the first candidate.
Score judge_why(uint64_t seed, Depth depth);
// Right is within one way of the working set, or no gain for a workload that has none.
Score judge_size(uint64_t seed);

}  // namespace rdt::sim
