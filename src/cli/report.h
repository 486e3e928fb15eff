// report: a recording through the same printer as a live run.
#pragma once

#include "base/result.h"
#include "cli/options.h"

namespace rdt {

Result<> run_report(Options options);

}  // namespace rdt
