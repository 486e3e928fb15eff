#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "cli/options.h"

namespace rdt {

// The arguments after the program's name. Changes nothing on the machine.
Result<Options> parse_arguments(const std::vector<std::string>& arguments);

}  // namespace rdt
