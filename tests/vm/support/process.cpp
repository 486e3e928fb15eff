#include "vm/support/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>

#include "base/text.h"

namespace rdt::vm {
namespace {

[[noreturn]] void become(Args command, const Launch& launch, int out, int err) {
    setpgid(0, 0);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    // A shell starts background jobs, such as the tests, with these ignored.
    for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) std::signal(number, SIG_DFL);
    Args env = launch.env;
    for (std::string& setting : env) putenv(setting.data());
    try {
        if (launch.before_exec) launch.before_exec();
    } catch (const std::exception& error) {
        std::fputs(error.what(), stderr);
        _exit(126);
    }
    if (const auto id = launch.uid) {
        if (setgroups(0, nullptr) != 0 || setgid(*id) != 0 || setuid(*id) != 0) _exit(126);
    }
    std::vector<char*> argv;
    for (std::string& argument : command) argv.push_back(argument.data());
    argv.push_back(nullptr);
    execvp(argv.front(), argv.data());
    std::perror(argv.front());
    _exit(127);
}

std::string_view ending(std::string_view text) {
    constexpr size_t kShown = 4000;
    return text.substr(text.size() > kShown ? text.size() - kShown : 0);
}

}  // namespace

Args operator+(Args front, const Args& back) {
    front.insert(front.end(), back.begin(), back.end());
    return front;
}

Process::Stream::Stream() : file(memfd_create("output", MFD_CLOEXEC)) {
    if (!file || fcntl(file.get(), F_SETFL, O_APPEND) != 0) must<void>(fail_errno("make a file"));
}

const std::string& Process::Stream::read() {
    std::array<char, 4096> block{};
    ssize_t size = 0;
    while ((size = pread(file.get(), block.data(), block.size(), std::ssize(text))) > 0)
        text.append(block.data(), static_cast<size_t>(size));
    return text;
}

Process::Process(const Args& command, const Launch& launch)
    : name_(fmt::format("{}", fmt::join(command, " "))), pid_(fork()) {
    if (pid_ < 0) must<void>(fail_errno("start {}", name_));
    if (pid_ == 0) become(launch.wrapper + command, launch, out_.file.get(), err_.file.get());
    setpgid(pid_, pid_);
}

Process::~Process() {
    kill(-pid_, SIGKILL);
    if (!status_) waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
    if (!status_) kill(pid_, number);
}

bool Process::running() {
    int status = 0;
    if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_)
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return !status_;
}

const std::string& Process::out() { return out_.read(); }
const std::string& Process::err() { return err_.read(); }

std::string Process::describe() {
    return fmt::format("{}: {}\n--- end of stdout\n{}\n--- end of stderr\n{}", name_,
                       status_ ? fmt::format("exited with {}", *status_) : "still running",
                       ending(out()), ending(err()));
}

void Process::wait_while_running(std::string_view what, const std::function<bool()>& condition,
                                 std::chrono::seconds deadline) {
    const auto holds = [&] {
        const bool was_running = running();
        if (condition()) return true;
        if (!was_running) throw std::runtime_error(fmt::format("waited in vain for {}", what));
        return false;
    };
    try {
        wait_until(what, holds, deadline);
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("{}\n{}", error.what(), describe()));
    }
}

void Process::wait_for_output(std::string_view text) {
    wait_while_running(fmt::format("the output '{}'", text), [&] {
        return out().find(text) != std::string::npos || err().find(text) != std::string::npos;
    });
}

Outcome Process::finish(std::chrono::seconds deadline) {
    wait_while_running("the process to end", [&] { return !running(); }, deadline);
    return {status_.value_or(0), out(), err()};
}

Outcome run(const Args& command, const Launch& launch) { return Process(command, launch).finish(); }

std::string shell(const std::string& script) {
    const Outcome outcome = run({"bash", "-eo", "pipefail", "-c", script});
    if (outcome.status != 0) {
        throw std::runtime_error(fmt::format("{}: exited with {}\n{}{}", script, outcome.status,
                                             outcome.out, outcome.err));
    }
    return std::string(trim(outcome.out));
}

}  // namespace rdt::vm
