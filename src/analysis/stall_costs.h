// Works out what the factors of stalls cost, by asking the model what the victim's instructions
// would have taken without them. analysis/stalls.h finds the factors.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/cpi_model.h"
#include "analysis/timed_factor.h"

namespace rdt {

using Cure = std::function<void(Conditions&)>;

struct StallFactor : TimedFactor {
    Cure cure;  // Takes the factor away. Without one, the model does not explain the factor.
    bool minor = false;
    bool raises_misses = false;

    // Harm begins before it shows, and a cache takes time to refill. So this holds for all but the
    // baseline.
    [[nodiscard]] bool may_act(size_t interval) const {
        return factor.measured && !episode.baseline[interval];
    }
};
using StallFactors = std::vector<StallFactor>;

// Sets each factor's cost in each interval.
void share_costs(const CpiModel& model, StallFactors& factors);

// Returns what the measured factors cost together in some intervals, or nothing without a PMU.
std::optional<Stalls> total_cost(const History& history, const CpiModel& model,
                                 const StallFactors& factors, const Selection& during);

// Returns the factors that no pause takes away, with what each costs in these conditions.
std::vector<Factor> lasting_costs(const CpiModel& model, const StallFactors& factors,
                                  Conditions conditions);

}  // namespace rdt
