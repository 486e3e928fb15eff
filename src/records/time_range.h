#pragma once

#include <cstdint>

namespace rdt {

// A span of a run, in nanoseconds since its start.
struct TimeRange {
    uint64_t from_ns = 0;
    uint64_t to_ns = UINT64_MAX;

    // An interval is in the span if its middle is. A span that is shorter than the intervals also
    // has the one around its own middle, so that it is not left with none.
    [[nodiscard]] bool has_interval(uint64_t start_ns, uint64_t end_ns) const {
        const uint64_t middle_ns = start_ns + ((end_ns - start_ns) / 2);
        const uint64_t own_middle_ns = from_ns + ((to_ns - from_ns) / 2);
        return (middle_ns >= from_ns && middle_ns <= to_ns) ||
               (own_middle_ns > start_ns && own_middle_ns <= end_ns);
    }
    bool operator==(const TimeRange&) const = default;
};

}  // namespace rdt
