// Carries out the plan of `stat`, `trace`, `record` or `pqos`. It starts the command if there is
// one, prints the records as they come, and works out the exit status.
#pragma once

#include "base/result.h"
#include "commands/platform.h"

namespace rdt {

// The manual page says this of --duration.
constexpr const char* kDurationEndsCommand = "A command that still runs then gets SIGTERM.";

// Returns the exit status.
Result<int> run_live(const Context& context, RunPlan plan);

}  // namespace rdt
