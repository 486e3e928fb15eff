// Checks of a whole summary against the ground truth.
#pragma once

#include <algorithm>
#include <cmath>

#include "vm/support/vm_test.h"

namespace rdt::vm {

// Total, local and remote bytes, overall and in each L3.
inline void expect_figures(const Json& summary, const Ledger& truth,
                           const std::function<testing::Matcher<const Json&>(uint64_t)>& matcher) {
    SCOPED_TRACE(summary["monitor"].text());
    const auto check = [&](const Json& usage, const Ledger& part) {
        EXPECT_THAT(usage["mbm_total_bytes"], matcher(part.total()));
        EXPECT_THAT(usage["mbm_local_bytes"], matcher(part.local()));
        EXPECT_THAT(usage["mbm_remote_bytes"], matcher(part.remote()));
    };
    check(summary, truth);
    if (summary["domains"].size() == 1) return check(summary["domains"][0], truth);
    for (const int l3 : {0, 1}) check(domain(summary, l3), truth.in_domain(l3));
}

inline void expect_exact(const Json& summary, const Ledger& truth) {
    expect_figures(summary, truth, IsExactly);
}
inline void expect_bounds(const Json& summary, const Ledger& truth, const Reasons& injected) {
    expect_figures(summary, truth, [&](uint64_t bytes) { return Bounds(bytes, injected); });
}
inline void expect_bounds(const Json& summary, const Ledger& truth) {
    expect_figures(summary, truth, [](uint64_t bytes) { return Bounds(bytes); });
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
