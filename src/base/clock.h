#pragma once

#include <cstdint>
#include <ctime>

#include "base/time.h"

namespace rdt {

inline uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
    timespec now{};
    clock_gettime(clock, &now);
    return (static_cast<uint64_t>(now.tv_sec) * kSecond) + static_cast<uint64_t>(now.tv_nsec);
}

}  // namespace rdt
