#include "engine/alarm.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/file.h"

namespace rdt {

Result<Alarm> Alarm::create(int ring) {
    Alarm alarm;
    alarm.epoll_ = Fd(::epoll_create1(EPOLL_CLOEXEC));
    alarm.timer_ = Fd(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    // Polling the mount table clears its flag, so whoever polls fd() would use up the only copy.
    alarm.mounts_ = TRY(open_file("/proc/self/mounts", O_RDONLY));
    alarm.mounts_again_ = TRY(open_file("/proc/self/mounts", O_RDONLY));
    const auto watch = [&](int fd, uint32_t events) {
        epoll_event event{.events = events | EPOLLET};
        return ::epoll_ctl(alarm.fd(), EPOLL_CTL_ADD, fd, &event) == 0;
    };
    if (!watch(alarm.timer_.get(), EPOLLIN) || !watch(ring, EPOLLIN) ||
        !watch(alarm.mounts_.get(), EPOLLPRI))
        return fail_errno("set up the engine's timer");
    return alarm;
}

void Alarm::set(uint64_t time_ns) const {
    itimerspec when{};
    if (time_ns != UINT64_MAX)
        when.it_value = {static_cast<time_t>(time_ns / kSecond),
                         static_cast<long>(std::max<uint64_t>(time_ns % kSecond, 1))};
    ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

bool Alarm::acknowledge() const {
    std::array<epoll_event, 3> events{};
    ::epoll_wait(fd(), events.data(), events.size(), 0);
    pollfd mounts{mounts_again_.get(), POLLPRI};
    return ::poll(&mounts, 1, 0) > 0;
}

}  // namespace rdt
