// Finds the times at which a victim got fewer cycles in each second of CPU time than it should.
#pragma once

#include <optional>

#include "analysis/episode.h"

namespace rdt {

struct SlowClock {
    Episode episode;  // It has no baseline if the clock was slow all along.
    // Cycles per second: those of the baseline or, without one, the processor's base frequency.
    double usual = 0;
};

std::optional<SlowClock> find_slow_clock(const History& history);

// Returns each slow interval's clock as a share of the usual one. The history may go on with the
// windows of an experiment, which are too brief to find a slow clock in, and so may all have it.
Series clock_shares(const History& history, const std::optional<SlowClock>& slow);

// Returns the cycles per second that the processor is rated to sustain, if the header says.
std::optional<double> base_clock(const Header& header);

}  // namespace rdt
