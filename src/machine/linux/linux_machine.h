#pragma once

#include "machine/machine.h"

namespace rdt {

// The machine that this process runs on. Without `counters` it has a ledger that knows nothing of
// resctrl; without `cgroups`, one that follows none and loads sooner.
Result<Machine> open_linux_machine(bool counters, bool cgroups, bool names);

}  // namespace rdt
