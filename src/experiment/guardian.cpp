// The two processes talk over a socket pair. The experiment sends a byte whenever it has saved the
// journal, and the end of its stream means that it is over, however it ended. The guardian sends a
// line when it is ready, and another if its first attempt at the final undo fails.
#include "experiment/guardian.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <tuple>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "experiment/container.h"
#include "experiment/journal.h"
#include "experiment/leftovers.h"

namespace rdt {
namespace {

constexpr uint64_t kRetryEveryNs = 250 * kMillisecond;
constexpr uint64_t kRetryForNs = 60 * kSecond;

// Sends the error's message, or an empty line for success.
void send_outcome(int socket, const Result<>& outcome) {
    const std::string line = (outcome ? "" : outcome.error().message) + '\n';
    ::send(socket, line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Returns nothing if the guardian has exited.
std::optional<std::string> receive_outcome(int socket) {
    std::array<char, 4096> line{};
    const ssize_t size = TEMP_FAILURE_RETRY(::read(socket, line.data(), line.size()));
    if (size <= 0) return std::nullopt;
    return std::string(trim({line.data(), static_cast<size_t>(size)}));
}

// Makes sure that whatever ends the experiment does not end this process too.
Result<> detach() {
    constexpr int kHighestPriority = -20;
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    ::setsid();
    ::prctl(PR_SET_NAME, "rdt-guardian");
    ::setpriority(PRIO_PROCESS, 0, kHighestPriority);
    std::ignore = write_file("/proc/self/oom_score_adj", "-1000");
    // A shell pipeline or a container runtime waits until every holder has closed these. If one was
    // closed from the start, its number may now be a descriptor of ours, which has FD_CLOEXEC.
    if (const Result<Fd> null = open_file("/dev/null", O_RDWR))
        for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
            if (::fcntl(stream, F_GETFD) == 0) ::dup2(null->get(), stream);
    return move_to_root_cgroup();
}

// Reverts the changes if they have expired. Returns when to look again, as a timeout for poll().
int revert_if_expired(Files& files) {
    constexpr int kRetryMs = kRetryEveryNs / kMillisecond;
    Result<Journal> journal = Journal::load(files);
    if (!journal) return kRetryMs;
    if (const uint64_t now = now_ns(); now < journal->expiry_ns())
        return static_cast<int>((journal->expiry_ns() - now) / kMillisecond) + 1;
    return journal->revert() ? -1 : kRetryMs;
}

void watch_until_over(Files& files, int socket) {
    for (int timeout_ms = -1;; timeout_ms = revert_if_expired(files)) {
        pollfd news = {.fd = socket, .events = POLLIN};
        std::array<char, 256> bytes{};
        if (::poll(&news, 1, timeout_ms) > 0 && ::read(socket, bytes.data(), bytes.size()) <= 0)
            return;
    }
}

Result<> undo(Files& files) { return TRY(Journal::load(files)).undo(); }

// The guardian's whole life. Returns its exit status.
int guard(Files& files, int socket) {
    send_outcome(socket, detach());
    watch_until_over(files, socket);
    Result<> undone = undo(files);
    if (!undone) send_outcome(socket, undone);
    for (const uint64_t end_ns = now_ns() + kRetryForNs; !undone && now_ns() < end_ns;) {
        files.sleep(kRetryEveryNs);
        undone = undo(files);
    }
    return undone ? 0 : 1;
}

}  // namespace

Result<std::unique_ptr<GuardedFiles>> GuardedFiles::open() {
    Result<JournalFolder> folder = JournalFolder::create();
    if (!folder && folder.error().code == EACCES)
        folder.error().message += "; an experiment needs root";
    if (!folder && folder.error().code == EROFS)
        folder.error().message += "; bind the host's /run/rdt-trace here, writable";
    if (!folder) return Failure(folder.error());
    if (!folder->try_lock())
        return fail(EBUSY, "another experiment is running or being undone; wait for it to end");

    auto files = std::make_unique<GuardedFiles>(std::move(*folder));
    if (const auto undone = find_leftovers(*files, Leftovers::kUndo); !undone)
        return fail(undone.error().code, "cannot undo an earlier experiment: {}",
                    undone.error().message);
    TRY(files->start_guardian());
    return files;
}

Result<> GuardedFiles::start_guardian() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        return fail_errno("start a guardian");
    Fd ours(ends[0]);
    Fd theirs(ends[1]);
    guardian_pid_ = ::fork();
    if (guardian_pid_ < 0) return fail_errno("start a guardian");
    if (guardian_pid_ == 0) {
        ours = Fd();
        ::_exit(guard(*this, theirs.get()));
    }
    theirs = Fd();
    socket_ = std::move(ours);

    const std::optional<std::string> problem = receive_outcome(socket_.get());
    if (!problem) return fail(ECHILD, "cannot start a guardian: it was killed; try again");
    if (!problem->empty())
        warning_ = fmt::format(
            "the guardian cannot leave this container or cgroup ({}). If that is killed as a "
            "whole, the changes stay until rdt-trace serve or another command on the host undoes "
            "them",
            *problem);
    return {};
}

GuardedFiles::~GuardedFiles() { std::ignore = dismiss_guardian(); }

Result<> GuardedFiles::dismiss_guardian() {
    const Fd socket = std::move(socket_);
    if (!socket) return {};
    ::shutdown(socket.get(), SHUT_WR);
    if (const std::optional<std::string> problem = receive_outcome(socket.get()))
        return fail(EAGAIN,
                    "a change has not been undone yet ({}); rdt-guardian keeps trying for {} s, "
                    "and after that `rdt-trace doctor` lists what is left",
                    *problem, kRetryForNs / kSecond);
    TEMP_FAILURE_RETRY(::waitpid(guardian_pid_, nullptr, 0));
    return {};
}

Result<> GuardedFiles::save_journal(const std::string& bytes) {
    TRY(LinuxFiles::save_journal(bytes));
    // There is no socket in the guardian itself, nor before it has started.
    if (bytes.empty() || !socket_ || ::send(socket_.get(), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1)
        return {};
    return fail(ECHILD, "the guardian process has gone or stopped, so the experiment ends here");
}

}  // namespace rdt
