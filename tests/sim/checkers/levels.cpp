// The mean and the peak of occupancy agree with its readings, and a summary's with its samples'.
// fields_test.cpp holds them, and `rising`, against a known ramp.
#include <algorithm>

#include "sim/checkers/checkers.h"

namespace rdt::sim {

void check_levels(Scene& scene, const Evidence& evidence, Checked& checked) {
    const Sample& sample = evidence.sample;
    // A user's records leave out what would reveal the lines of others.
    if (!sample.occupancy || evidence.client.trust != Trust::kRoot) return;
    const Occupancy& level = *sample.occupancy;
    if (level.mean.has_value() != level.peak.has_value() || level.mean > level.peak ||
        level.value > level.peak)
        scene.fail("levels: the peak of {} is below its mean or its last reading", sample.monitor);
    if (level.rising && level.quality != Quality::kLowerBound)
        scene.fail("levels: {} is rising, but is no lower bound", sample.monitor);
    if (!sample.summary && level.peak) checked.levels.push_back(level);
    if (!sample.summary || checked.levels.empty()) return;

    const auto [lowest, highest] = std::ranges::minmax(checked.levels, {}, &Occupancy::mean);
    if (level.peak != std::ranges::max(checked.levels, {}, &Occupancy::peak).peak ||
        level.mean.value_or(0) + 1 < lowest.mean || level.mean > highest.mean.value_or(0) + 1)
        scene.fail("levels: the mean or the peak of {} is not that of its samples", sample.monitor);
}

}  // namespace rdt::sim
