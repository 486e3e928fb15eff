// `audit`: checks every write of IA32_PQR_ASSOC against what resctrl implies.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/result.h"

namespace rdt {

struct AuditOptions {
    uint64_t duration_ns = 0;  // 0: until stopped
    bool writes = false;       // print every write, not only findings
    bool json = false;
};

struct AuditOutput {
    std::function<Result<>(const std::string& lines)> write;  // must not wait for a reader
    // While it is not, writes queue in the kernel, which counts those that it has no room for.
    std::function<bool()> keeping_up;
};

// Ends early once `stop_fd` is readable. True if there were no findings.
Result<bool> audit(const AuditOptions& options, int stop_fd, const AuditOutput& out);

}  // namespace rdt
