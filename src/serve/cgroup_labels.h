#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rdt {

// Whichever of "unit", "pod_uid" and "container_id" a cgroup's path gives, as systemd, the kubelet
// and the container runtimes name their cgroups. The innermost of each wins.
std::map<std::string, std::string> cgroup_labels(std::string_view path);

}  // namespace rdt
