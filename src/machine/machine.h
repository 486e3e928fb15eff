// The engine's one border with the machine. linux/ implements it, and so does tests/sim.
#pragma once

#include <memory>

#include "machine/clock.h"
#include "machine/host.h"
#include "machine/ledger.h"
#include "machine/perf.h"
#include "machine/resctrl.h"

namespace rdt {

// A part may use those above it, which outlive it.
struct Machine {
    std::unique_ptr<Ledger> ledger;
    std::unique_ptr<Clock> clock;
    std::unique_ptr<Host> host;
    std::unique_ptr<Resctrl> resctrl;
    std::unique_ptr<Perf> perf;
};

}  // namespace rdt
