// `size`: measures how much of the L3 some services need, makes a plan that divides it among them
// and the rest of the machine, and tries that plan.
//
//   1. It watches the machine as it is, and refuses whatever it could not do or undo.
//   2. It measures each service's curves in turn (size_curves.h).
//   3. If the later services stream, it tries whether confining them is the whole cure.
//   4. It looks for a cap on those that protects the first service (cap_search.h).
//   5. It switches the plan on and off, and measures who gains and who loses (plan_trial.h).
//
// Each step announces its changes first, and the machine is as it was between the steps.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "experiment/instruments.h"
#include "experiment/journal_store.h"
#include "machine/controls.h"

namespace rdt {

// More time lets each size settle, but squeezes the service and its neighbours for longer.
constexpr uint64_t kSizeBudgetPerServiceNs = 45 * kSecond;

struct SizePlan {
    // These are distinct monitors. The probe times the first, and any cap is for its sake.
    std::vector<std::string> services;
    SizeLimits limits;
    std::optional<uint64_t> budget_ns;  // For all of them together.
    bool dry_run = false;
};

// Returns a Curve for each service and each L3 that it runs on, and then the CachePlan. They
// have no text or commands yet. A dry run returns no records.
Result<Records> ask_size(Instruments& instruments, Controls& controls, JournalStore& store,
                         const SizePlan& plan);

}  // namespace rdt
