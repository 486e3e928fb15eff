#pragma once

#include <cstdint>
#include <ctime>

namespace rdt {

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kSecond = 1'000'000'000;

inline uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
    timespec now{};
    clock_gettime(clock, &now);
    return (static_cast<uint64_t>(now.tv_sec) * kSecond) + static_cast<uint64_t>(now.tv_nsec);
}

}  // namespace rdt
