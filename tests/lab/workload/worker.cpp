#include "lab/workload/worker.h"

#include <err.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/clock.h"

namespace rdt::lab {
namespace {

pid_t fork_into(const std::string& cgroup) {
    if (cgroup.empty()) return fork();
    const int folder = open(cgroup.c_str(), O_PATH | O_CLOEXEC);
    if (folder < 0) err(1, "cannot open %s", cgroup.c_str());
    clone_args arguments{.flags = CLONE_INTO_CGROUP,
                         .exit_signal = SIGCHLD,
                         .cgroup = static_cast<uint64_t>(folder)};
    const auto child = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
    close(folder);
    return child;
}

}  // namespace

void Worker::run() {
    move_to_cpu(index_);
    self_.occupy_lines += options_.occupancy_lines;
    due_ns_ = now_ns(CLOCK_THREAD_CPUTIME_ID);
    self_.tid = gettid();
    while (enter_step()) {
        step();
        const bool done = ++self_.steps == options_.steps;
        --board_.stepping;
        if (done) return;
        pace();
    }
}

bool Worker::enter_step() {
    while (true) {
        ++board_.stepping;
        const Board::Order order = board_.order;
        if (order == Board::kRun) return true;
        --board_.stepping;
        if (order == Board::kStop) return false;
        if (order == Board::kExec && index_ + 1 == options_.threads) return false;
        board_.sleep_while_paused();
    }
}

// A busy thread's traffic follows its CPU time, so its rate is steady even if the host is not.
void Worker::pace() {
    if (options_.sleep_us != 0) {
        usleep(options_.sleep_us);
        return;
    }
    due_ns_ += uint64_t{options_.busy_step_us} * 1000;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < due_ns_ && board_.order == Board::kRun) {
    }
}

void Worker::step() {
    if (const int32_t wanted = self_.occupy_lines.exchange(0)) {
        const auto size =
            static_cast<int32_t>(options_.rounded(static_cast<uint32_t>(std::abs(wanted))));
        const int32_t lines = wanted < 0 ? -size : size;
        row_for(self_.tid, occupy(lines)).occupied_lines += lines;
    }
    if (const uint32_t lines = options_.rounded(options_.dirty_lines);
        lines != 0 && self_.steps == 0) {
        Board::Row& row = row_for(self_.tid, dirty(lines));
        row.occupied_lines += lines;
        row.dirty_lines += lines;
    }

    if (options_.spawn == Spawn::kNone) {
        declare(self_.tid);
    } else if (options_.spawn == Spawn::kThreads) {
        std::thread([this] { step_in_child(); }).join();
    } else {
        const pid_t child = fork_into(options_.spawn_cgroup);
        if (child < 0) err(1, "cannot fork");
        if (child == 0) {
            step_in_child();
            _exit(0);
        }
        int status = 0;
        if (waitpid(child, &status, 0) != child || status != 0) errx(1, "a child failed");
    }
}

void Worker::step_in_child() {
    move_to_cpu(index_ + self_.steps);
    declare(gettid());
}

void Worker::declare(int tid) {
    const uint32_t local = options_.rounded(options_.local_lines);
    const uint32_t remote = options_.rounded(options_.remote_lines);
    Board::Row& row = row_for(tid, traffic(local, remote));
    row.local_lines += local;
    row.remote_lines += remote;
}

Board::Row& Worker::row_for(int tid, Tag tag) {
    if (!rows_.empty() && rows_.front()->tid != tid) rows_.clear();
    for (Board::Row* row : rows_) {
        if (row->tag == tag) return *row;
    }
    const uint32_t index = board_.rows_used++;
    if (index >= board_.rows.size()) errx(1, "the ledger is full at %u rows", index);
    Board::Row& row = board_.rows.at(index);
    row.tid = tid;
    row.tag = tag;
    // A forked child takes one step, and must not allocate beside its parent's other threads.
    if (options_.spawn != Spawn::kProcesses) rows_.push_back(&row);
    return row;
}

void Worker::move_to_cpu(uint64_t turn) const {
    if (options_.cpus.empty()) return;
    const int cpu = options_.cpus[turn % options_.cpus.size()];
    cpu_set_t set{};
    CPU_SET(cpu, &set);
    // A child stays where it is while its CPU is offline.
    if (sched_setaffinity(0, sizeof set, &set) != 0 && self_.tid == 0)
        err(1, "cannot move to CPU %d", cpu);
}

}  // namespace rdt::lab
