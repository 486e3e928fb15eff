#include "cli/live_rig.h"

#include <array>

#include "base/clock.h"
#include "base/file.h"
#include "machine/linux/stream.h"
#include "output/units.h"

namespace rdt {
namespace {

Result<double> time_command(const std::string& text, const Signals& signals) {
    constexpr int kLimitMs = 10'000;
    Command command = TRY(Command::hold(
        "/bin/sh", {"sh", "-c", "exec </dev/null >/dev/null 2>&1\n" + text}, signals));
    const uint64_t start_ns = now_ns();
    TRY(command.release());
    const bool ended = readable(command.fd(), kLimitMs);
    const double seconds = seconds_between(start_ns, now_ns());
    if (!ended) command.signal(SIGKILL);
    const int status = command.reap();
    if (signals.pending()) return fail(EINTR, "interrupted");
    if (!ended)
        return fail(ETIME, "the probe took more than {} s; choose a shorter one", kLimitMs / 1000);
    if (status != 0)
        return fail(ECANCELED, "the probe exited with status {}; check that it works in sh",
                    status);
    return seconds;
}

// In a thread of its own, which takes the class and the CPUs with it when it ends.
Result<> fill_cache(const std::string& class_folder, const DomainInfo& l3) {
    constexpr uint64_t kCaches = 2;
    if (!run_on(l3.cpus))
        return fail(EPERM, "this process may not run on L3 {}; run it outside its cpuset", l3.l3);
    TRY(write_file(class_folder + "/tasks", "0\n"));  // the writer itself
    const std::vector<char> memory(kCaches * l3.size_bytes, 1);
    read_each_line(memory);
    read_each_line(memory);
    return {};
}

}  // namespace

uint64_t LiveRig::now_ns() { return rdt::now_ns(); }

Result<> LiveRig::keep(Records records) {
    unseen_.insert(unseen_.end(), records.begin(), records.end());
    return printer_.take(std::move(records));
}

Result<> LiveRig::work_until(uint64_t time_ns) {
    for (bool first = true; first || now_ns() < time_ns; first = false) {
        std::array<pollfd, 2> watched = {
            {{.fd = signals_.fd(), .events = POLLIN}, {.fd = session_.fd(), .events = POLLIN}}};
        const uint64_t left_ns = time_ns - std::min(now_ns(), time_ns);
        const timespec left = {static_cast<time_t>(left_ns / kSecond),
                               static_cast<long>(left_ns % kSecond)};
        if (ppoll(watched.data(), watched.size(), &left, nullptr) < 0 && errno != EINTR)
            return fail_errno("wait for records");
        if (watched[0].revents != 0) return fail(EINTR, "interrupted");
        if (watched[1].revents != 0) TRY(keep(TRY(session_.poll())));
    }
    return {};
}

Result<Records> LiveRig::watch_until(uint64_t time_ns) {
    TRY(keep(TRY(session_.poll())));
    TRY(work_until(time_ns));
    TRY(keep(TRY(session_.sample())));
    return std::exchange(unseen_, {});
}

template <class T>
Result<T> LiveRig::await(std::future<Result<T>> job) {
    constexpr std::chrono::milliseconds kTurn{20};
    while (job.wait_for(kTurn) != std::future_status::ready) TRY(work_until(0));
    return job.get();
}

void LiveRig::start_probe() {
    if (!probe_.empty())
        probing_ = std::async(std::launch::async, time_command, probe_, std::cref(signals_));
}

Result<std::optional<double>> LiveRig::finish_probe() {
    if (!probing_.valid()) return std::nullopt;
    return TRY(await(std::move(probing_)));
}

Result<> LiveRig::sweep(const std::string& class_folder, const DomainInfo& l3) {
    return await(std::async(std::launch::async, fill_cache, class_folder, l3));
}

void LiveRig::tell(const std::string& line) {
    progress_.clear();
    messages_.say(line);
}

void LiveRig::show_progress(const std::string& line) {
    if (progress_.due()) progress_.show(line);
}

}  // namespace rdt
