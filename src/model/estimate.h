// Estimates for buckets that several cells shared.
//
// A cell's rate, in bytes per nanosecond on a CPU, is measured whenever it has a bucket to itself.
// A shared bucket is divided in proportion to each cell's rate times its time there, so the
// estimates always add up to what was counted. Cells that have never been measured divide, by time,
// what the others leave. Estimates only choose a value between a figure's bounds, and never move
// those bounds.
#pragma once

#include <vector>

#include "model/membership.h"

namespace rdt {

struct Estimate {
    CellId cell = kNoCell;
    uint64_t busy_ns = 0;
    PerCounter<double> bytes{};
    bool unrated = false;  // it shared the bucket, and has never been measured alone
    // How much the estimate rests on the cell's rate rather than on the bucket's bytes, from 0
    // to 1.
    double reliance = 0;
};

// One for each cell that was busy in the bucket, by cell.
void estimate(const Bucket& bucket, const Membership& membership, std::vector<Estimate>& estimates);

void learn_rates(const Interval& interval, Membership& membership, uint64_t now_ns);

}  // namespace rdt
