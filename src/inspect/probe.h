// What resctrl's own files say about known traffic, with no engine in between.
#pragma once

#include <cstdint>
#include <optional>

#include "base/result.h"
#include "machine/features.h"

namespace rdt {

// Bytes, by event. Absent if the machine lacks the event, or answered with a word.
struct Counted {
    std::optional<uint64_t> total;
    std::optional<uint64_t> local;
    std::optional<uint64_t> occupancy;
};

// All of it concerns one new monitoring group. Traffic is that of one experiment; occupancy is the
// level at its end.
struct Observations {
    ResctrlFeatures features;
    uint64_t l3_bytes = 0;  // of the first CPU's L3

    Counted unused;  // before anything ran in the group

    uint64_t streamed_bytes = 0;
    Counted streamed;           // every line was read once, on the first CPU
    uint64_t in_other_l3s = 0;  // traffic meanwhile
    std::optional<Counted>
        again;  // the same on the last CPU, if it has another L3 or sub-NUMA node

    uint64_t strided_bytes = 0;
    Counted strided;  // one line of each page was read

    Counted modified;      // lines were written, and the thread ended
    Counted written_back;  // a thread outside the group evicted them

    uint64_t common_divisor = 0;  // of every number that was read
};

// Takes one RMID and 128 MiB, and moves only threads of its own.
Result<Observations> probe_hardware();

}  // namespace rdt
