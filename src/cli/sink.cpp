#include "cli/sink.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <climits>

namespace rdt {
namespace {

// With signals blocked, a write to a full pipe could never be interrupted. So wait here instead.
bool await_room(int fd, int stop_fd) {
    constexpr int kLastChanceMs = 2000;
    std::array<pollfd, 2> watched = {
        {{.fd = fd, .events = POLLOUT}, {.fd = stop_fd, .events = POLLIN}}};
    TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
    return watched[0].revents != 0 || poll(watched.data(), 1, kLastChanceMs) > 0;
}

}  // namespace

Result<Sink> Sink::open(const std::string& path, int standard_fd) {
    constexpr mode_t kMode = 0666;
    constexpr int kFlags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    Sink sink;
    const bool standard = path.empty() || path == "-";
    if (standard) {
        const int fd = path.empty() ? standard_fd : STDOUT_FILENO;
        sink.name_ = fd == STDOUT_FILENO ? "standard output" : "standard error";
        sink.fd_ = Fd(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    } else {
        sink.name_ = path;
        sink.fd_ = Fd(::open(path.c_str(), kFlags | O_EXCL, kMode));
        sink.created_ = static_cast<bool>(sink.fd_);
        if (!sink.created_) sink.fd_ = Fd(::open(path.c_str(), kFlags, kMode));
    }
    struct stat status{};
    if (!sink.fd_ || fstat(sink.fd(), &status) != 0)
        return fail(errno, "cannot write to {}: {}; choose another place with -o", sink.name_,
                    errno_text(errno));
    sink.regular_ = S_ISREG(status.st_mode);
    sink.to_truncate_ = sink.regular_ && !standard;
    return sink;
}

Sink::~Sink() {
    if (fd_ && created_ && written_ == 0) unlink(name_.c_str());
}

Result<> Sink::write(std::string_view bytes, int stop_fd) {
    if (!bytes.empty() && std::exchange(to_truncate_, false) && ftruncate(fd(), 0) != 0)
        return fail_errno("empty {}", name_);
    while (!bytes.empty()) {
        if (!regular_ && !await_room(fd(), stop_fd)) return fail(EPIPE, "nothing reads {}", name_);
        const size_t size = regular_ ? bytes.size() : std::min<size_t>(bytes.size(), PIPE_BUF);
        const ssize_t done = ::write(fd(), bytes.data(), size);
        const int error = errno;
        if (done >= 0) {
            bytes.remove_prefix(static_cast<size_t>(done));
            written_ += static_cast<uint64_t>(done);
        } else if (error != EINTR && error != EAGAIN) {
            const bool gone = error == ECONNRESET || (error == EIO && !regular_);
            return fail(gone ? EPIPE : error,
                        "cannot write to {}: {}; make room, or choose another place with -o", name_,
                        errno_text(error));
        }
    }
    return {};
}

}  // namespace rdt
