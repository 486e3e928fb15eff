#include "experiment/change_lock.h"

#include <algorithm>
#include <utility>

#include "base/time.h"

namespace rdt {
namespace {

constexpr uint64_t kLongestHoldNs = 10 * kMillisecond;
// Long enough for a program that is blocked in flock() to wake up and take its turn.
constexpr uint64_t kPauseNs = kMillisecond;
constexpr uint64_t kLongestWaitNs = 3 * kSecond;
constexpr uint64_t kLongestUndoWaitNs = 500 * kMillisecond;

}  // namespace

uint64_t ChangeLock::acquire(uint64_t longest_wait_ns) {
    if (held_ && files_.now_ns() < held_since_ns_ + kLongestHoldNs) return 0;
    release();
    const uint64_t start_ns = files_.now_ns();
    uint64_t waited_ns = 0;
    while (!files_.try_lock_resctrl()) {
        if (waited_ns >= longest_wait_ns) return waited_ns;
        files_.sleep(kPauseNs);
        waited_ns = files_.now_ns() - start_ns;
    }
    held_ = true;
    held_since_ns_ = files_.now_ns();
    return waited_ns;
}

Result<> ChangeLock::take() {
    acquire(kLongestWaitNs);
    if (held_) return {};
    return fail(
        EBUSY, "gave up waiting for the lock on {}, which {} holds; end that program, or try later",
        files_.resctrl_root(), files_.resctrl_lock_holder());
}

void ChangeLock::take_for_undo() {
    waited_for_undo_ns_ +=
        acquire(kLongestUndoWaitNs - std::min(kLongestUndoWaitNs, waited_for_undo_ns_));
}

// Every release pauses, because the next batch may follow at once.
void ChangeLock::release() {
    if (!std::exchange(held_, false)) return;
    files_.unlock_resctrl();
    files_.sleep(kPauseNs);
}

}  // namespace rdt
