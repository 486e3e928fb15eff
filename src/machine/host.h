// CPUs and cgroups. A cgroup's path is from the root of the v2 hierarchy, which is "".
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "records/identity.h"
#include "records/records.h"

namespace rdt {

struct Topology {
    std::vector<int> online;
    std::vector<DomainInfo> domains;  // by L3 id; a machine without L3 has one per package
    std::map<int, int> nodes;         // the NUMA node of each CPU, if the kernel has any
};

constexpr std::string_view kNotCgroupV1 =
    "that is a path of cgroup v1, and only cgroup v2 can be monitored; use its processes, with -p";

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
    // Whether a path, as it was typed, leads into a hierarchy of cgroup v1.
    virtual bool in_cgroup_v1(const std::string& typed) = 0;

    // Fills in the names of pods and containers, as far as their runtimes have written them down.
    virtual void look_up_names(std::span<Identity> identities) = 0;
};

}  // namespace rdt
