#pragma once

#include <cstdint>
#include <vector>

#include "inspect/check.h"
#include "records/records.h"

namespace rdt {

// Reads a known amount from memory under a monitor, and compares.
std::vector<Check> self_test();

// The comparison alone. `l3_bytes` is the size of all the machine's L3 caches.
std::vector<Check> judge_self_test(const Usage& usage, uint64_t streamed_bytes, uint64_t l3_bytes);

}  // namespace rdt
