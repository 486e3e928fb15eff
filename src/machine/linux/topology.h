// The online CPUs, and the L3 caches and packages they belong to.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "records/records.h"

namespace rdt {

struct Topology {
    std::vector<int> online;
    std::vector<DomainInfo> domains;  // by L3 id; a machine without L3 has one per package
};

Result<Topology> read_topology(const std::string& root = "/sys/devices/system/cpu");

// AMD and Hygon track the bandwidth of only so many RMIDs at once.
bool tracks_few_rmids();

}  // namespace rdt
