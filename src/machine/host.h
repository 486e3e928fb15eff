// CPUs and cgroups. A cgroup's path is from the root of the v2 hierarchy, which is "".
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "records/records.h"

namespace rdt {

struct Topology {
    std::vector<int> online;
    std::vector<DomainInfo> domains;  // by L3 id; a machine without L3 has one per package
    std::map<int, int> nodes;         // the NUMA node of each CPU, if the kernel has any
};

class Host {
public:
    virtual ~Host() = default;

    // "PID-RANDOM", unlike that of any other engine. The pid is for people.
    virtual std::string new_engine_name() = 0;
    virtual Result<Topology> topology() = 0;

    virtual Result<std::string> cgroup_mount() = 0;
    // ENOENT if there is none. A cgroup that is made anew under the same path has another id.
    virtual Result<uint64_t> cgroup_id(const std::string& path) = 0;
    // The names of its children.
    virtual Result<std::vector<std::string>> cgroups_in(const std::string& path) = 0;
};

}  // namespace rdt
