// The online CPUs, and the L3 caches and packages they belong to.
#pragma once

#include <string>

#include "machine/host.h"

namespace rdt {

Result<Topology> read_topology(const std::string& root = "/sys/devices/system/cpu");

}  // namespace rdt
