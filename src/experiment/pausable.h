// Whom an experiment may freeze.
#pragma once

#include "analysis/moment.h"
#include "experiment/files.h"

namespace rdt {

// The folder of a suspect's cgroup or, as the error, a phrase that says why it is left alone.
Result<std::string> pausable(Files& files, const Witness& witness, const std::string& suspect);

}  // namespace rdt
