// What a workload does. It runs in steps, and each step declares traffic to the lab.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lab/calls.h"

namespace rdt::lab {

// Who declares a step's traffic.
enum class Spawn : uint8_t {
    kNone,       // the thread itself
    kProcesses,  // a new child each time, on the next of `cpus`; with sleep_us = 0, a fork storm
    kThreads,    // likewise, a new thread
};

struct Options {
    uint32_t threads = 1;                   // the main thread included
    std::vector<int> cpus;                  // thread i stays on cpus[i % size]; empty: anywhere
    uint32_t local_lines = 4 * kStepLines;  // in each step
    uint32_t remote_lines = kStepLines;     // in each step
    uint32_t sleep_us = 1000;               // after each step; 0: busy, never sleeping
    uint32_t busy_step_us = 100;  // when busy, one step for each such span of the thread's CPU time
    uint64_t steps = 0;           // for each thread, after which it exits; 0: until stopped
    int32_t occupancy_lines = 0;  // declared by each thread in its first step
    uint32_t dirty_lines = 0;     // likewise; they stay in the cache until lab::write_back()
    Spawn spawn = Spawn::kNone;
    std::string spawn_cgroup;  // a folder; child processes start there, by CLONE_INTO_CGROUP
    std::string name;          // the threads' comm
    int exit_status = 0;
    // Without this, every number of lines is rounded up to whole steps of a counter, so that the
    // counters equal the ledger to the byte.
    bool fractions = false;

    [[nodiscard]] uint32_t rounded(uint32_t lines) const {
        return fractions ? lines : (lines + kStepLines - 1) / kStepLines * kStepLines;
    }
};

}  // namespace rdt::lab
