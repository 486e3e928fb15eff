// The self-test's results as a file that its owner can publish.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "inspect/check.h"
#include "inspect/facts.h"

namespace rdt {

// Names no host, user, path, task or group: a check that might gives only its verdict.
std::string bug_report(const Facts& facts, const std::vector<Check>& checks);

// To a new file in $TMPDIR or /tmp. Gives its path.
Result<std::string> save_bug_report(const std::string& text);

}  // namespace rdt
