// pqos's monitoring command line.
#pragma once

#include <span>

#include "cli/flags.h"

namespace rdt {

Flags pqos_flags();

// Refuses, by name, a flag of pqos that is not about monitoring.
Result<> check_pqos_flags(std::span<const std::string> arguments);

// Makes the request and the layout.
Result<> complete_pqos(Options& options);

// What pqos prints on standard output before it starts. Scripts skip these lines by their number.
std::string pqos_preamble(const PqosFlags& flags);

}  // namespace rdt
