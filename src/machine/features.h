// What a machine's resctrl can count, and how far its counters can be taken at their word.
#pragma once

#include <cstdint>

namespace rdt {

struct ResctrlFeatures {
    uint32_t rmids = 0;
    bool occupancy = false;
    bool total = false;
    bool local = false;
    bool assignable = false;  // mbm_event mode: a group counts bandwidth only if given counters

    uint64_t unit_bytes = 64;  // one step of a counter; under sub-NUMA clustering, of each node's
    // AMD: a counter is Unavailable until its RMID has run in that L3, and unless counters are
    // assignable, only so many RMIDs are sure to keep theirs. It counts from zero when the RMID
    // first runs, but the first read after that still says Unavailable; the second has the count.
    bool counters_on_demand = false;

    uint32_t nodes_per_l3 = 1;      // above 1 with sub-NUMA clustering
    bool sub_numa_misread = false;  // the kernel does not know of it, so no reading can be trusted

    // AMD lets an administrator choose which kinds of traffic each event counts.
    bool total_redefined = false;
    bool local_redefined = false;
    // Total minus local is the traffic to other nodes. Not with those events as they come: total
    // counts write-backs to any memory, and local counts none.
    bool remote_is_difference = true;
};

}  // namespace rdt
