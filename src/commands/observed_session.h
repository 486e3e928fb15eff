// Opens a session on this machine, and adds to its records what the engine does not know: where and
// how the run is made, and a victim's vital signs.
#pragma once

#include "commands/platform.h"

namespace rdt {

// Adds the names of this machine and its kernel, and the capacity of its memory.
void describe_machine(Header& header);

// It first undoes what a dead experiment has left.
Result<std::unique_ptr<Session>> open_observed_session(const RunPlan& plan,
                                                       const std::vector<std::string>& arguments,
                                                       const Signals& signals, Messages& messages);

}  // namespace rdt
