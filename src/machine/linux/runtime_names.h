// The names of pods and containers, from the files that the kubelet, containerd, Docker and podman
// leave on the host. No runtime is asked, so none can hold the engine up.
#pragma once

#include <span>
#include <string>

#include "records/identity.h"

namespace rdt {

// Fills in the names that are lacking, as far as the files below `root` have them.
void read_runtime_names(const std::string& root, std::span<Identity> identities);

}  // namespace rdt
