// One descriptor for all that wakes the engine: a time, BPF, and changes to the mount table.
#pragma once

#include <cstdint>

#include "base/fd.h"
#include "base/result.h"

namespace rdt {

class Alarm {
public:
    static Result<Alarm> create(int ring);

    [[nodiscard]] int fd() const { return epoll_.get(); }
    void set(uint64_t time_ns) const;  // UINT64_MAX: never

    // Quiets fd(), and returns whether the mount table has changed.
    [[nodiscard]] bool acknowledge() const;

private:
    Fd epoll_;
    Fd timer_;
    Fd mounts_;
    Fd mounts_again_;
};

}  // namespace rdt
