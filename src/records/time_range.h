#pragma once

#include <cstdint>

namespace rdt {

// Since the start of the run. An interval belongs to it if its middle does.
struct TimeRange {
    uint64_t from_ns = 0;
    uint64_t to_ns = UINT64_MAX;
    bool operator==(const TimeRange&) const = default;
};

}  // namespace rdt
