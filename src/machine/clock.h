// Time, and being woken. Times are CLOCK_MONOTONIC nanoseconds.
#pragma once

#include <cstdint>

namespace rdt {

constexpr uint64_t kNever = UINT64_MAX;

class Clock {
public:
    virtual ~Clock() = default;

    virtual uint64_t now_ns() = 0;
    virtual uint64_t realtime_ns() = 0;
    virtual uint64_t cpu_ns() = 0;  // that the calling thread has used
    virtual void sleep(uint64_t ns) = 0;

    // Readable at the time that was set, when the ledger signals, and when a mount changes.
    [[nodiscard]] virtual int fd() const = 0;
    virtual void wake_at(uint64_t time_ns) = 0;
    // Quiets fd(), and returns whether the mount table has changed.
    virtual bool acknowledge() = 0;
};

}  // namespace rdt
