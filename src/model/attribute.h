// The one rule that merges the ledger with the counters. A monitor that had all of a bucket's time
// gets its bytes exactly; one that had a part gets an estimate, between none of them and all.
#pragma once

#include <vector>

#include "model/groups.h"
#include "model/membership.h"
#include "model/tally.h"

namespace rdt {

// What one monitor gets from one bucket.
struct Share {
    MonitorId monitor = 0;
    const Bucket* bucket = nullptr;
    bool ran = false;    // the monitor did, in this bucket
    bool whole = false;  // nothing else ran in it
    bool home = false;   // the monitor's tasks or CPUs are members of the group
    Tally tally;
};

// The part of a share's estimate that rests on the cell's rate. A summary revises it once that rate
// is better known.
struct Guess {
    MonitorId monitor = 0;
    DomainId domain = 0;
    CellId cell = kNoCell;
    double ns = 0;
    PerCounter<double> bytes{};
    bool unrated = false;   // the cell had no rate at all, so this is a share by time
    uint64_t blind_ns = 0;  // as in Tally
};

struct Attribution {
    std::vector<Share> shares;  // those of one bucket are together
    std::vector<Guess> guesses;
};

Attribution attribute(const Interval& interval, const Membership& membership);

// Widens the bounds for what a counter carries over from one owner to the next: a part of a step,
// and the write-backs of lines that are still in the cache.
void allow_for_carry_over(Attribution& attribution, const Interval& interval, Groups& groups,
                          const Membership& membership, uint64_t step);

}  // namespace rdt
