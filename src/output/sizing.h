// Completes the records of `size`, for a live run and for `report` alike.
#pragma once

#include <vector>

#include "records/records.h"

namespace rdt {

// Answers the curves, divides the cache, and fills in every record's text and commands. Returns
// the curves, and then the plan.
Records conclude_sizing(std::vector<Curve> curves, CachePlan plan);
// Does the same to the records of an experiment. A dry run has none.
Records conclude_sizing(const Records& measured);

}  // namespace rdt
