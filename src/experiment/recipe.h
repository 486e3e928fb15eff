// The shell lines that make a partition for good.
#pragma once

#include "experiment/partition.h"

namespace rdt {

// The lines of a class's schemata that are not about the L3, such as its cap on bandwidth.
std::vector<std::string> other_limits(const CacheClass& origin);

// Sets the curve's schemata and commands.
void add_recipe(Curve& curve, const Partition& partition, const Classes& classes,
                const CacheClass& origin, const MonitorInfo& target,
                const std::string& cgroup_root);

}  // namespace rdt
