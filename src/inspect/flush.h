#pragma once

#include <ostream>

#include "base/result.h"

namespace rdt {

inline Result<> flush(std::ostream& out) {
    if (!out.flush()) return fail_errno("write the output");
    return {};
}

}  // namespace rdt
