// What each cell moves per nanosecond on a CPU, as measured while it had a bucket to itself.
#pragma once

#include <optional>
#include <unordered_map>

#include "model/interval.h"

namespace rdt {

// The one cell that ran in the bucket, if no one else did.
std::optional<CellId> sole_cell(const Bucket& bucket);

class Rates {
public:
    struct Rate {
        PerCounter<double> bytes{};  // both this and ns fade, so that a new phase takes over
        double ns = 0;

        [[nodiscard]] double over(Counter counter, uint64_t busy_ns) const {
            return bytes[counter] / ns * static_cast<double>(busy_ns);
        }
    };

    void learn(const Interval& interval, const Membership& membership);
    [[nodiscard]] const Rate* of(CellId cell) const;

private:
    std::unordered_map<CellId, Rate> rates_;
};

}  // namespace rdt
