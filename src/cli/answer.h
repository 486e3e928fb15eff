// `why` and `size`.
#pragma once

#include "base/result.h"
#include "cli/options.h"

namespace rdt {

// The exit status.
Result<int> run_answer(const Options& options);

}  // namespace rdt
