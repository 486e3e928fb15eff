// Reads the names of pods and containers from the files that the kubelet, containerd, Docker and
// podman leave on the host. No daemon is asked, so none can hold the engine up.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "records/identity.h"

namespace rdt {

// Fills in the missing names from the files below each of the roots in turn. If a name stays
// missing and a file that might hold it could not be read, `Identity::unreadable` gets the first
// error.
void read_runtime_names(const std::vector<std::string>& roots, std::span<Identity> identities);

}  // namespace rdt
