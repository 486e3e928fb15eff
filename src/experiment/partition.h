// Reads resctrl's classes, and works out how to set some ways of an L3 aside for one more class.
// Nothing here changes the machine.
#pragma once

#include <optional>

#include "experiment/journal.h"
#include "machine/schemata.h"

namespace rdt {

struct CacheClass {
    std::string folder;
    Schemata schemata;
    bool exclusive = false;  // or pseudo-locked: the kernel lets no other class have its ways
};

struct Classes {
    std::vector<std::string> resources;  // L3, or L3CODE and L3DATA
    int ways = 0;
    int least_ways = 1;
    std::vector<CacheClass> all;  // the default one first
};

// Fails unless there is cache allocation, and room for one more class.
Result<Classes> read_classes(Files& files);

// The class that all these threads are in. Fails if they could not be put back as they are.
Result<CacheClass> class_of(Files& files, const Classes& classes, const std::vector<int>& tids);

struct Partition {
    uint64_t window = 0;             // the ways that are set aside
    std::vector<MaskChange> others;  // what keeps the other classes out of them
};

// Every other class keeps as many of its own ways as fit in a contiguous mask, and gains none.
// Returns nothing if some class would be left with fewer ways than the hardware allows.
std::optional<Partition> partition(const Classes& classes, int l3, int ways);

}  // namespace rdt
