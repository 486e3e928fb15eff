// The interfaces of src/machine, on the simulated world. Every call costs virtual time and lets the
// world move on, so races and stalls are ordinary.
#pragma once

#include "sim/resctrl_model.h"

namespace rdt::sim {

// One process that has opened the machine.
struct Process {
    World& world;
    ResctrlModel& resctrl;
    int pid = 0;

    uint64_t call_ns = 10'000;
    uint64_t thread_visit_ns = 0;  // what a listing costs for each thread, on top of its call
    bool hushes = false;           // no traffic is made during its calls, so every edge is sharp
    uint64_t stall_odds = 0;       // that it stops for seconds before a call
    uint64_t failure_odds = 0;     // that a call which needs a descriptor gets none
    uint64_t cpu_wait_ns = 0;      // the longest that it waits for a CPU, on a full machine
    bool dead = false;             // its calls do nothing any more
    uint32_t cgroup_ring_bytes = 1 << 20;

    std::function<void()> after_change;
    std::function<void(uint64_t)> on_snapshot;
    std::function<void()> on_alarm_set;

    uint32_t own_tgid = 0;  // The task that stands for this process, if a test has made one.
    uint32_t wait_page_entries = 256;
    std::function<void()> on_waits_listed;
    BpfPrograms* programs = nullptr;
    uint64_t alarm_ns = kNever;
    uint64_t mount_changes_seen = 0;

    // What it has cost.
    uint64_t cpu_ns = 0;
    uint64_t reads = 0;
    uint64_t resctrl_calls = 0;  // reads and writes of every kind
    uint64_t threads_visited = 0;
    uint64_t call_start_ns = 0;  // of the scene's latest call into its engine
    uint64_t longest_lock_ns = 0;
    bool timed = false;
    uint64_t real_ns_in_calls = 0;  // the simulation's own CPU time, if `timed`
    std::map<uint32_t, std::string> slot_owners;
    bool listed_threads_under_lock = false;
    // By the time of a snapshot, when it had forced the reads of the core counters just before.
    std::map<uint64_t, uint64_t> core_reads_ns;

    // After it has slept, or used up its time slice.
    void wait_for_cpu();
    [[nodiscard]] bool wants_to_wake() const;
};

Machine open_sim_machine(Process& process, bool counters = true);

}  // namespace rdt::sim
