#include "vm/support/workload.h"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "lab/workload/board.h"
#include "vm/support/machine.h"

namespace rdt::vm {

using lab::Board;

WorkloadCommand::WorkloadCommand(lab::Options options)
    : options_(std::move(options)),
      board_path_(scratch_path("board")),
      board_(Board::map(board_path_.c_str())) {
    if (board_ == nullptr || chmod(board_path_.c_str(), 0666) != 0)
        must<void>(fail_errno("map {}", board_path_));
}

WorkloadCommand::~WorkloadCommand() {
    board_->give(Board::kStop);
    munmap(board_, sizeof(Board));
}

Args WorkloadCommand::command() const {
    Args command{"rdt-workload"};
    const auto add = [&](std::string_view flag, const auto& value) {
        command.push_back(fmt::format("--{}={}", flag, value));
    };
    add("board", board_path_);
    add("threads", options_.threads);
    for (const int cpu : options_.cpus) add("cpu", cpu);
    add("local", options_.local_lines);
    add("remote", options_.remote_lines);
    add("sleep-us", options_.sleep_us);
    add("busy-step-us", options_.busy_step_us);
    add("steps", options_.steps);
    add("occupy", options_.occupancy_lines);
    add("dirty", options_.dirty_lines);
    add("exit", options_.exit_status);
    if (options_.spawn != Spawn::kNone)
        add("spawn", options_.spawn == Spawn::kThreads ? "threads" : "processes");
    if (!options_.spawn_cgroup.empty()) add("spawn-cgroup", options_.spawn_cgroup);
    if (!options_.name.empty()) add("name", options_.name);
    if (options_.fractions) command.emplace_back("--fractions");
    return command;
}

Ledger WorkloadCommand::ledger() const {
    Ledger ledger;
    for (const Board::Row& row : std::span(board_->rows).first(board_->rows_used)) {
        const uint64_t local = row.local_lines * lab::kLineBytes;
        ledger.rows.push_back({row.tid, row.tag.cpu, row.tag.rmid, row.tag.closid,
                               local + (row.remote_lines * lab::kLineBytes), local,
                               row.occupied_lines * int64_t{lab::kLineBytes},
                               row.dirty_lines * lab::kLineBytes});
    }
    return ledger;
}

std::vector<int> WorkloadCommand::tids() const {
    std::vector<int> tids(options_.threads);
    for (size_t index = 0; index < tids.size(); ++index)
        tids[index] = board_->threads.at(index).tid;
    return tids;
}

Workload::Workload(lab::Options options, const Launch& launch)
    : WorkloadCommand(std::move(options)), process_(command() + Args{"--paused"}, launch) {
    wait_for_threads();
}

void Workload::wait_for_threads() {
    process_.wait_while_running("the workload's threads", [&] {
        return board_->order == Board::kPause && std::ranges::count(tids(), 0) == 0;
    });
}

void Workload::start() { board_->give(Board::kRun); }

void Workload::advance(uint64_t steps) {
    std::vector<uint64_t> goals(options_.threads);
    for (size_t index = 0; index < goals.size(); ++index) {
        goals[index] = board_->threads.at(index).steps + steps;
        if (options_.steps != 0) goals[index] = std::min(goals[index], options_.steps);
    }
    for (size_t index = 0; index < goals.size(); ++index) {
        process_.wait_while_running("the workload's steps", [&] {
            return board_->threads.at(index).steps >= goals[index];
        });
    }
}

void Workload::pause() {
    board_->give(Board::kPause);
    process_.wait_while_running("the workload to pause", [&] { return board_->stepping == 0; });
}

void Workload::run(uint64_t steps) {
    start();
    advance(steps);
    pause();
}

Ledger Workload::stop() {
    board_->give(Board::kStop);
    const Outcome outcome = process_.finish();
    if (outcome.status != options_.exit_status)
        must<void>(fail(0, "the workload exited with {}: {}", outcome.status, outcome.err));
    return ledger();
}

void Workload::pin(const std::vector<int>& cpus) const {
    for (const int tid : tids()) pin(tid, cpus);
}

void Workload::pin(int tid, const std::vector<int>& cpus) {
    cpu_set_t set{};
    for (const int cpu : cpus) CPU_SET(cpu, &set);
    if (sched_setaffinity(tid, sizeof set, &set) != 0) must<void>(fail_errno("pin thread {}", tid));
}

void Workload::occupy(int32_t lines) {
    for (auto& thread : std::span(board_->threads).first(options_.threads))
        thread.occupy_lines += lines;
}

void Workload::exec_from_last_thread() {
    pause();
    board_->give(Board::kExec);
    options_.threads = 1;
    wait_for_threads();
}

}  // namespace rdt::vm
