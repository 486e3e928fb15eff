// What the tests of the lab itself share: they read resctrl directly, without rdt-trace.
#pragma once

#include <sys/stat.h>

#include "vm/support/vm_test.h"

namespace rdt::vm {

constexpr uint64_t kMiB = 1 << 20;
constexpr std::string_view kTotalFile = "mon_data/mon_L3_00/mbm_total_bytes";

inline void expect_counters(const Group& group, const Ledger& ledger) {
    for (const int l3 : {0, 1}) {
        EXPECT_EQ(group.counter(l3, "mbm_total_bytes"), ledger.in_domain(l3).total());
        EXPECT_EQ(group.counter(l3, "mbm_local_bytes"), ledger.in_domain(l3).local());
        EXPECT_EQ(group.counter(l3, "llc_occupancy"), ledger.in_domain(l3).occupancy());
    }
}

inline Group monitor(const Workload& workload, const std::string& name = "probe") {
    Group group = Group::create_monitor(name);
    group.add(workload.tids());
    return group;
}

// Creates groups until the kernel refuses; errno then says why.
inline int take_every_rmid() {
    int count = 0;
    while (mkdir(fmt::format("{}/mon_groups/fill{}", kResctrl, count).c_str(), 0755) == 0) ++count;
    return count;
}

inline std::string package_of(int cpu) {
    return must(
        read_file(fmt::format("/sys/devices/system/cpu/cpu{}/topology/physical_package_id", cpu)));
}

}  // namespace rdt::vm
