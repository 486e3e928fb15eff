// What an experiment has to know when it runs in a container, a systemd unit or any other cgroup
// that can be killed as a whole.
#pragma once

#include "base/result.h"

namespace rdt {

// Moves this process to the machine's root cgroup. Nothing kills, freezes or removes that cgroup,
// neither systemd nor the kubelet manages its processes, and no cgroup has to be cleaned up later.
// Fails if this process would still end together with its container.
Result<> move_to_root_cgroup();

// Fails if this process cannot see all of the machine's threads, cgroups and classes. It could then
// not tell a cgroup that has been removed from one that is hidden from it.
Result<> check_sees_whole_machine();

}  // namespace rdt
