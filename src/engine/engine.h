// The engine takes requests, and gives out records. It merges BPF's ledger of who ran where with
// resctrl's counters, and shares the machine's few RMIDs among any number of monitors.
//
// It guarantees that:
//   - every figure is exact, or an estimate whose bounds hold, or null with a reason, however late
//     the engine wakes;
//   - no task or CPU changes class, and none leaves another tool's group without --steal;
//   - monitors that overlap, or do not fit, wait their turn and never fail;
//   - when it is destroyed, resctrl is as it was.
//
// It reaches the machine only through machine/, so the same code also runs on a simulated one.
// local_engine.h lists its parts. One thread at a time may use an engine.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/result.h"
#include "machine/machine.h"
#include "records/records.h"

namespace rdt {

// This is called every few milliseconds while the engine waits for another program, with a sentence
// that says what it waits for. If it returns false, the engine gives up with kInterrupted.
using KeepWaiting = std::function<bool(const std::string& waiting_for)>;

struct EngineOptions {
    bool counters = true;
    // BPF loads sooner without these two. No run may then monitor a cgroup, or a process's name.
    bool cgroups = true;
    bool names = true;
    // How many core events the runs may count at once. Each takes up to 2 MiB of kernel memory.
    uint32_t core_events = 8;
    std::optional<uint32_t> max_rmids;  // A run's own max_rmids can only lower this.
    KeepWaiting keep_waiting;       // Without it, the engine waits a few seconds and then fails.
    bool verify_each_tick = false;  // Checks every part's invariants, which is slow.
};

// Who has asked for a run. A user's records name no task, monitor or group but its own, and carry
// no figure that reveals anyone else's traffic. Whether a user may watch a target is for the caller
// to check.
enum class Trust : uint8_t { kRoot, kUser };

class Engine {
public:
    using RunId = uint64_t;

    static Result<std::unique_ptr<Engine>> create(Machine machine, EngineOptions options);
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    virtual ~Engine() = default;

    // Returns once every monitor is counting or parked, with the Header waiting in take().
    virtual Result<RunId> open(const Request& request, Trust trust) = 0;

    // Makes a run cheap enough to leave open for good on a large machine:
    //   - Its samples leave out the L3s in which a monitor has never run and has nothing.
    //   - Its summaries remember only as many neighbours as a sample names.
    //   - With many busy monitors or threads, its interval grows, up to `longest_interval_ns`.
    //   - Cgroups that come and go quickly are dealt with about once a second, not one by one.
    virtual void abridge(RunId run, uint64_t longest_interval_ns) = 0;

    // Readable when work() is due. An error from work() is fatal to the engine.
    [[nodiscard]] virtual int fd() const = 0;
    virtual Result<> work() = 0;

    // Ends the run's current interval now; its samples and Tick are then waiting in take().
    virtual Result<> sample(RunId run) = 0;

    // The run's records so far. Any call above may add to any run's.
    virtual Records take(RunId run) = 0;

    // True once all the run's targets were tasks, and all have exited.
    [[nodiscard]] virtual bool exhausted(RunId run) const = 0;

    // Ends the run: its remaining records, through End.
    virtual Result<Records> close(RunId run) = 0;
};

}  // namespace rdt
