#pragma once

#include <cstdint>

namespace rdt {

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kSecond = 1'000'000'000;

}  // namespace rdt
