// Traffic on purpose.
#pragma once

#include <sched.h>

#include <array>
#include <vector>

#include "base/text.h"

namespace rdt {

// For the calling thread. False if it may use none of them.
inline bool run_on(const std::vector<int>& cpus) {
    std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE> set{};
    for (const int cpu : cpus) CPU_SET_S(cpu, sizeof set, set.data());
    return ::sched_setaffinity(0, sizeof set, set.data()) == 0;
}

inline void read_each_line(const std::vector<char>& memory) {
    constexpr size_t kLineBytes = 64;
    const volatile char* bytes = memory.data();
    for (size_t at = 0; at < memory.size(); at += kLineBytes) static_cast<void>(bytes[at]);
}

}  // namespace rdt
