// Sums of time and bytes that keep their bounds.
#pragma once

#include "model/interval.h"

namespace rdt {

struct Count {
    uint64_t low = 0;
    uint64_t high = 0;
    uint64_t value = 0;
    bool bounded = true;
    Reason reason = Reason::kNone;
    uint64_t refund = 0;  // what a summary may add to `low`

    void add(const Count& other);
};

struct Tally {
    PerCounter<Count> bytes;
    uint64_t enabled_ns = 0;
    uint64_t running_ns = 0;
    uint64_t borrowed_ns = 0;
    uint64_t busy_ns = 0;
    uint64_t blind_ns = 0;  // busy time whose bytes nothing gives a fair guess at
    uint64_t conflict_ns = 0;
    uint64_t skew_before = 0;
    uint64_t skew_after = 0;
    uint64_t step_bytes = 0;  // one step of each counter that it was read from

    void add(const Tally& simultaneous);
    void append(const Tally& later);

    [[nodiscard]] Figure figure(Counter counter) const;
    [[nodiscard]] Figure remote() const;
};

}  // namespace rdt
