#pragma once

#include <vector>

#include "inspect/check.h"
#include "inspect/facts.h"

namespace rdt {

// Judges the facts. A check that an earlier failure makes moot is left out.
std::vector<Check> diagnose(const Facts& facts);

// The part of that which says what the counters mean.
std::vector<Check> diagnose_counters(const Facts& facts);

}  // namespace rdt
