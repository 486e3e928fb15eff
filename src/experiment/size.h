// `size`: gives a service more and more of the L3 to itself, and measures what it gains.
#pragma once

#include "base/time.h"
#include "experiment/files.h"
#include "experiment/rig.h"

namespace rdt {

struct SizePlan {
    std::string target;
    uint64_t budget_ns = 45 * kSecond;
    bool dry_run = false;
};

// A curve for each L3 that it runs on; none from a dry run.
Result<std::vector<Curve>> ask_size(Rig& rig, Files& files, const SizePlan& plan);

}  // namespace rdt
