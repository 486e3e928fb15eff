#include "experiment/guardian.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <tuple>

#include "base/clock.h"
#include "base/file.h"
#include "experiment/journal.h"

namespace rdt {
namespace {

// An experiment and its guardian share this lock, so it is free only once both have gone.
Result<Fd> take_lock() {
    Fd folder = TRY(open_file(kUndoFolder, O_RDONLY | O_DIRECTORY));
    if (::flock(folder.get(), LOCK_EX | LOCK_NB) != 0)
        return fail(EBUSY, "another experiment is running; wait for it to end");
    return folder;
}

// Nothing that ends the experiment may end this too: a hang-up, Ctrl-C, or a lack of memory.
void stand_apart() {
    constexpr int kHighestPriority = -20;
    ::setsid();
    ::prctl(PR_SET_NAME, "rdt-guardian");
    ::setpriority(PRIO_PROCESS, 0, kHighestPriority);
    std::ignore = write_file("/proc/self/oom_score_adj", "-1000");
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

// A byte says that the journal has changed, and the end of the stream that the experiment is over.
int guard(int socket) {
    stand_apart();
    LinuxFiles files;
    for (int timeout_ms = -1;;) {
        pollfd news = {.fd = socket, .events = POLLIN};
        std::array<char, 256> bytes{};
        const bool over =
            ::poll(&news, 1, timeout_ms) > 0 && ::read(socket, bytes.data(), bytes.size()) <= 0;
        Result<Journal> journal = Journal::load(files);
        if (over) return journal && journal->undo() ? 0 : 1;
        timeout_ms = -1;
        if (!journal) continue;
        if (const uint64_t now = now_ns(); now < journal->expiry_ns())
            timeout_ms = static_cast<int>((journal->expiry_ns() - now) / kMillisecond) + 1;
        else
            std::ignore = journal->revert();
    }
}

}  // namespace

Result<std::unique_ptr<GuardedFiles>> GuardedFiles::open() {
    if (::mkdir(kUndoFolder, 0700) != 0 && errno != EEXIST)
        return fail(errno, "cannot create {}: {}; an experiment needs root", kUndoFolder,
                    errno_text(errno));
    Result<Fd> lock = take_lock();
    if (!lock && lock.error().code == EACCES) lock.error().message += "; an experiment needs root";
    if (!lock) return Failure(lock.error());
    LinuxFiles files;
    TRY(TRY(Journal::load(files)).undo());

    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        return fail_errno("start a guardian");
    Fd ours(ends[0]);
    const Fd theirs(ends[1]);
    const int pid = ::fork();
    if (pid < 0) return fail_errno("start a guardian");
    if (pid == 0) {
        ours = Fd();
        ::_exit(guard(theirs.get()));
    }
    return std::make_unique<GuardedFiles>(std::move(*lock), std::move(ours), pid);
}

GuardedFiles::~GuardedFiles() {
    guardian_ = Fd();
    TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

Result<> GuardedFiles::save_journal(const std::string& bytes) {
    TRY(LinuxFiles::save_journal(bytes));
    if (bytes.empty() || ::send(guardian_.get(), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1)
        return {};
    return fail(ECHILD, "the guardian process has gone or stopped, so the experiment ends here");
}

// Whoever may not look, such as another user, cannot undo anything either.
Result<std::vector<std::string>> find_leftovers(Leftovers action) {
    LinuxFiles files;
    if (files.load_journal().value_or("").empty()) return {};
    const Result<Fd> lock = take_lock();
    if (!lock) return {};
    Journal journal = TRY(Journal::load(files));
    std::vector<std::string> changes = journal.describe();
    if (action == Leftovers::kUndo) TRY(journal.undo());
    return changes;
}

}  // namespace rdt
