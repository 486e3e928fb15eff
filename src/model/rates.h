// Estimates. Each bucket is an equation, bytes = the sum of rate x time, whose times the ledger
// knows. What the cells' rates do not explain goes mostly to the cells that could stray most, so
// the estimates add up to what was counted.
#pragma once

#include <vector>

#include "model/membership.h"

namespace rdt {

struct Estimate {
    CellId cell = kNoCell;
    uint64_t busy_ns = 0;
    PerCounter<double> bytes{};
    bool guessed = false;  // among others, and without a rate of its own
};

// One for each cell that was busy in the bucket, by cell.
void estimate(const Bucket& bucket, const Membership& membership, std::vector<Estimate>& estimates);

void learn_rates(const Interval& interval, Membership& membership, uint64_t now_ns);

}  // namespace rdt
