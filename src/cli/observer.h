// Sets this process up as the observer. Call it after the command is forked, which must inherit
// none of it.
#pragma once

#include "records/request.h"

namespace rdt {

// Leaves the monitored CPUs, if any other is allowed, and takes all the descriptors it may have.
void prepare_observer(const Request& request);

}  // namespace rdt
