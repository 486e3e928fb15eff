// Core counters for a process monitor that leaves out the descendants it found at its start.
//
// Nothing in /proc says which children such a monitor covers. Only their tags do, so its counters
// are opened on the threads that carry its tag.
#pragma once

#include "engine/state.h"

namespace rdt {

// The monitor's threads must have been tagged already. If they keep forking while the counters are
// opened, the figures are lower bounds.
Result<std::unique_ptr<CoreCounters>> open_on_tagged_threads(const State& state, Machine& machine,
                                                             const Monitor& monitor);

}  // namespace rdt
