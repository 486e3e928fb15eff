// `audit`: checks every write of IA32_PQR_ASSOC against what resctrl implies.
#pragma once

#include <cstdint>
#include <iosfwd>

#include "base/result.h"

namespace rdt {

struct AuditOptions {
    uint64_t duration_ns = 0;  // 0: until stopped
    bool writes = false;       // print every write, not only findings
    bool json = false;
};

// Ends early once `stop_fd` is readable. True if there were no findings.
Result<bool> audit(const AuditOptions& options, int stop_fd, std::ostream& out);

}  // namespace rdt
