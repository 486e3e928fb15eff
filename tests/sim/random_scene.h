#pragma once

#include <cstdint>
#include <string>

namespace rdt::sim {

struct Outcome {
    std::string failure;  // empty if every invariant held
    uint64_t intervals = 0;
    uint64_t exact_samples = 0;
};

// The seed picks a machine, workloads, monitors and trouble. The trouble ends a while before the
// runs do, so that recovery is checked too.
Outcome play_seed(uint64_t seed);

}  // namespace rdt::sim
