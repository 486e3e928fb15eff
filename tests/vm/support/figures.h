// Checks of a whole summary against the ground truth.
#pragma once

#include <algorithm>
#include <cmath>

#include "vm/support/vm_test.h"

namespace rdt::vm {

// Total and local bytes, overall and in each L3. Remote is as tight as the processor allows: on
// Intel its value is the truth, with bounds for the counters' steps; on AMD only its `high` is.
// The figure may also sum so many other RMIDs, which had no traffic.
void expect_exact(const Json& summary, const Ledger& truth, size_t quiet_rmids = 1);
// All three, as the matcher Bounds.
void expect_bounds(const Json& summary, const Ledger& truth, const Reasons& injected);
inline void expect_bounds(const Json& summary, const Ledger& truth) {
    expect_bounds(summary, truth, {});
}

inline double error_of(const Json& figure, uint64_t truth) {
    return figure["value"].is_null()
               ? 1
               : std::abs((figure["value"].real() / static_cast<double>(truth)) - 1);
}

// The docs quote these lines.
inline void print_error(const char* what, double error) {
    std::printf("%s: %.1f%%\n", what, error * 100);
}

inline bool in_slots(const Workload& workload) {
    const std::vector<Group> slots = Group::slots();
    return std::ranges::all_of(workload.tids(), [&](int tid) {
        return std::ranges::count(slots, Group::of_thread(tid)) > 0;
    });
}

}  // namespace rdt::vm
