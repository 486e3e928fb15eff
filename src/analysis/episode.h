// When was one measure of a victim clearly worse than in its calm times?
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/history.h"

namespace rdt {

// Positive, and larger when things are worse. Empty where a moment cannot say.
using Badness = std::function<std::optional<double>(const Moment&)>;

struct Episode {
    // Bad moments in a row, by index. It may reach beyond the range.
    struct Spell {
        size_t first = 0;
        size_t last = 0;
    };
    std::vector<Spell> spells;
    // By moment. `excess` is the logarithm of its badness over the calm level.
    std::vector<double> excess;
    std::vector<bool> is_calm;
    std::vector<bool> is_harmed;  // in a spell and in the range
    Moment calm;
    Moment harmed;
};

// The calm level comes from outside the range, where there is enough of that.
std::optional<Episode> find_episode(const History& history, const Badness& badness,
                                    double least_factor);

}  // namespace rdt
