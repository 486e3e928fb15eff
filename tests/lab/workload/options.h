// What a workload does. It runs in steps, and each step declares traffic to the lab.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rdt::lab {

// Who declares a step's traffic.
enum class Spawn : uint8_t {
    kNone,       // the thread itself
    kProcesses,  // a new child each time, on the next of `cpus`; with sleep_us = 0, a fork storm
    kThreads,    // likewise, a new thread
};

struct Options {
    uint32_t threads = 1;         // the main thread included
    std::vector<int> cpus;        // thread i stays on cpus[i % size]; empty: anywhere
    uint32_t local_lines = 1000;  // in each step
    uint32_t remote_lines = 250;  // in each step
    uint32_t sleep_us = 1000;     // after each step; 0: busy, never sleeping
    uint32_t busy_step_us = 100;  // when busy, one step for each such span of the thread's CPU time
    uint64_t steps = 0;           // for each thread, after which it exits; 0: until stopped
    int32_t occupancy_lines = 0;  // declared by each thread in its first step
    Spawn spawn = Spawn::kNone;
    std::string spawn_cgroup;  // a folder; child processes start there, by CLONE_INTO_CGROUP
    std::string name;          // the threads' comm
    int exit_status = 0;
};

}  // namespace rdt::lab
