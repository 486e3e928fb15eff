// resctrl's advisory flock, for the length of one batch of changes. Tools that follow the kernel's
// convention take it exclusively to change resctrl, so that none of them acts on a half-made change
// of another. pqos gives up after waiting 100 ms for it. A long batch therefore releases the lock
// for a moment every 10 ms, and nothing slow, such as listing a class's threads, is done under it.
#pragma once

#include "experiment/files.h"

namespace rdt {

class ChangeLock {
public:
    explicit ChangeLock(Files& files) : files_(files) {}
    ChangeLock(const ChangeLock&) = delete;
    ChangeLock& operator=(const ChangeLock&) = delete;
    ~ChangeLock() { release(); }

    // Call this before each change that an experiment makes. It fails with EBUSY if another program
    // keeps the lock for 3 s.
    Result<> take();

    // Call this before each change that is undone. It waits for half a second at most, over the
    // whole batch, and then lets the undo go on without the lock. The holder may be the stopped
    // experiment itself, and leaving a service squeezed is worse than ignoring an advisory lock.
    void take_for_undo();

    void release();

private:
    // Returns how long it waited for another program. The lock is held unless that took too long.
    uint64_t acquire(uint64_t longest_wait_ns);

    Files& files_;
    bool held_ = false;
    uint64_t held_since_ns_ = 0;
    uint64_t waited_for_undo_ns_ = 0;
};

}  // namespace rdt
