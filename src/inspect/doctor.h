// `doctor`: whether this machine can monitor and, if not, why and what to do.
#pragma once

#include <iosfwd>

#include "base/result.h"

namespace rdt {

struct DoctorOptions {
    bool self_test = false;  // also make known traffic, compare, and write a report
    bool json = false;
    bool measure_capacity = false;
};

// True if the machine is ready.
Result<bool> doctor(const DoctorOptions& options, std::ostream& out);

}  // namespace rdt
