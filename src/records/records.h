// The records that come out of the engine. Every output is made from these and from nothing else.
//
// A run begins with a Header. Conflict, Event and Switch records follow as things happen. Each
// interval gives one Sample for each monitor, an Owners record if the run asked for it, and a Tick.
// The run closes with a summary for each monitor, and End. A monitor that ends early gets its
// summary at that time. A Verdict, or Curves and a CachePlan, may come before End.
//
// Times are CLOCK_MONOTONIC nanoseconds. Every name has already been through printable().
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "records/answers.h"
#include "records/figure.h"
#include "records/monitor_info.h"
#include "records/request.h"
#include "records/sizing.h"
#include "records/waits.h"

namespace rdt {

constexpr int kFormatVersion = 1;
constexpr std::string_view kOtherMonitor = "(other)";

struct DomainInfo {
    int l3 = 0;
    int package = 0;
    std::vector<int> cpus;
    uint64_t size_bytes = 0;
    bool operator==(const DomainInfo&) const = default;
};

// Where and how a run was made.
struct Origin {
    std::string host;
    std::string processor;
    std::string kernel;
    std::string command_line;
    bool operator==(const Origin&) const = default;
};

struct Header {
    int version = kFormatVersion;
    std::string engine;
    uint64_t time_ns = 0;      // When counting began.
    uint64_t realtime_ns = 0;  // The same moment on the wall clock.
    uint64_t interval_ns = 0;
    bool counters = true;
    Events events;
    uint32_t rmids = 0;                  // How many the machine has.
    std::optional<uint64_t> unit_bytes;  // The size of one step of a counter.
    std::vector<DomainInfo> domains;
    std::vector<MonitorInfo> monitors;
    // If the run would have used RDT and could not, this says why.
    std::optional<std::string> no_counters_because;
    // With SMT, this has the CPUs of each core. Only a run that asked for CPU times has it.
    std::optional<std::vector<std::vector<int>>> cores;
    // The command adds these two. The engine does not know them.
    std::optional<Origin> origin;
    std::optional<uint64_t> capacity;  // The bytes per second that the machine's memory can carry.
    bool operator==(const Header&) const = default;
};

// A class's limit on memory bandwidth, in the one unit that resctrl has for it.
struct Cap {
    std::optional<uint32_t> percent;
    std::optional<uint64_t> bytes_per_second;
    auto operator<=>(const Cap&) const = default;
};

// What one monitor used, in one domain or in all. Events that were not asked for are absent.
struct Usage {
    uint64_t enabled_ns = 0;   // The CPU time of its tasks, or the online time of its CPUs.
    uint64_t running_ns = 0;   // The part of that under its own RMIDs, with valid counters.
    uint64_t borrowed_ns = 0;  // The part under another RMID that could be read.
    uint64_t busy_ns = 0;      // enabled_ns without idle time.
    uint64_t conflict_ns =
        0;  // The part in which another monitor's RMID held a CPU that it wanted.
    std::optional<Figure> total;
    std::optional<Figure> local;
    std::optional<Figure> remote;
    std::optional<Occupancy> occupancy;
    std::optional<Cap> cap;
    bool operator==(const Usage&) const = default;
};

struct DomainUsage : Usage {
    int l3 = 0;
    int package = 0;
    std::optional<uint64_t> mask;  // The ways that its classes may fill, one bit for each.
    bool operator==(const DomainUsage&) const = default;
};

// How long a monitor's tasks ran on one CPU.
struct CpuTime {
    int cpu = 0;
    uint64_t busy_ns = 0;
    bool operator==(const CpuTime&) const = default;
};

// What the engine has spent since the run began.
struct Cost {
    uint64_t cpu_ns = 0;
    uint64_t reads = 0;  // Reads of resctrl's counters.
    uint64_t lost_records = 0;
    uint64_t missed_ticks = 0;
    bool operator==(const Cost&) const = default;
};

struct Suspect {
    std::string monitor;
    double score = 0;
    int l3 = 0;  // The domain that most of the score comes from.
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    bool operator==(const Suspect&) const = default;
};

// One monitor over one interval or, as its summary, over its whole life.
struct Sample : Usage {
    bool summary = false;
    std::string monitor;
    TargetKind kind = TargetKind::kProcess;
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    std::vector<std::string> classes;  // The control groups that it ran in. "/" is the default.
    std::optional<uint64_t> allowed_bytes;  // How much L3 their masks allow, where it ran.
    std::vector<DomainUsage> domains;
    std::map<std::string, Figure> core;             // Core counters, by the name of the perf event.
    std::optional<Cost> cost;                       // Only summaries have this.
    std::optional<std::vector<int>> cpus;           // The CPUs that a process or thread ran on.
    std::optional<std::vector<CpuTime>> cpu_times;  // Sorted by CPU, if the run asked for them.

    // A monitor of tasks has these, unless its waits could not be measured. The parts add up to
    // `wait_ns`, and `throttled_ns` is the sum of those whose cause is a quota.
    std::optional<uint64_t> wait_ns;
    std::optional<std::vector<WaitPart>> waits;
    std::optional<uint64_t> throttled_ns;
    std::optional<WaitLengths> wait_lengths;

    // `why` and --victim add these. The engine does not know them.
    std::optional<std::vector<Suspect>> suspects;  // Only a victim's summary has this.
    std::optional<uint64_t> interrupt_ns;          // The part of its CPU time that interrupts took.
    std::optional<uint64_t> steal_ns;              // The part that the hypervisor took.
    std::optional<uint32_t> cpu_weight;            // The cpu.weight of its cgroup.
    bool operator==(const Sample&) const = default;
};

// Ends the samples of one interval.
struct Tick {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    uint32_t rmids_used = 0;   // By every group in the machine.
    uint32_t rmids_owned = 0;  // By this engine.
    Cost cost;
    std::optional<uint32_t> waiting;                    // How many monitors wait for an RMID.
    std::optional<std::vector<std::string>> unmatched;  // The patterns that match nothing.
    std::optional<uint64_t> interval_ns;  // The planned length, if it has grown beyond the run's.
    bool operator==(const Tick&) const = default;
};

// Ends the summaries, and the run.
struct End : Tick {
    bool operator==(const End&) const = default;
};

// An episode in which one thread kept a monitor from a CPU. A monitor that is not this run's is
// named "resctrl:PATH". Causes: task-over-cpu, group-over-cpu, cpu-over-task,
// task-over-foreign-cpu.
struct Conflict {
    int cpu = 0;
    std::string wanted_by;
    std::string held_by;
    std::optional<uint32_t> rmid;  // A run without counters has none.
    int tid = 0;                   // 0 means that the episode sums many threads.
    std::string comm;
    std::string cause;
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    uint64_t lost_ns = 0;
    uint64_t switches = 0;
    bool operator==(const Conflict&) const = default;
};

enum class EventKind : uint8_t {
    kParked,
    kResumed,
    kDisplaced,
    kStolen,
    kClassChanged,
    kGroupRemoved,
    kRmidsShort,
    kPinUnmet,
    kCounterGap,
    kMsrWrite,
    kCpuOffline,
    kCpuOnline,
    kDomainOffline,
    kDomainOnline,
    kUnmounted,
    kMounted,
    kLockWait,
    kRecordsLost,
    kTicksMissed,
    kCountersStill,
    kSlowRead,
    kNoMatch,
    kLimitChanged,
    kNameUnreadable,
    kMonitorAdded,
    kMonitorChanged,
    kMonitorRefused,
    kMonitorEnded,
};

struct Event {
    EventKind kind = EventKind::kParked;
    std::string monitor;  // This is empty if the event concerns the machine.
    uint64_t time_ns = 0;
    std::string detail;  // A sentence for people to read.
    std::string holder;  // The other party, if there is one.
    std::optional<int> cpu;
    std::optional<MonitorInfo> added;  // Set for kMonitorAdded and kMonitorChanged.
    bool operator==(const Event&) const = default;
};

// Whether a monitor came, went or was refused. Outputs learn of monitors from these.
inline bool changes_monitors(const Event& event) {
    return event.kind == EventKind::kMonitorAdded || event.kind == EventKind::kMonitorChanged ||
           event.kind == EventKind::kMonitorRefused || event.kind == EventKind::kMonitorEnded;
}

// Whose RMID a CPU has loaded. In a run without counters, it is whoever would have held the CPU.
struct Owner {
    // The monitors that share the RMID, or "resctrl:PATH" for another tool's group. The default
    // group has no names.
    std::vector<std::string> names;

    // The names joined by "+". A name may itself contain "+", so this is only for showing.
    [[nodiscard]] std::string text() const {
        std::string joined;
        for (const std::string& name : names) joined += (joined.empty() ? "" : "+") + name;
        return joined;
    }
    auto operator<=>(const Owner&) const = default;
};

// A CPU's RMID has passed to another owner.
struct Switch {
    int cpu = 0;
    uint64_t time_ns = 0;
    Owner owner;
    std::optional<uint32_t> rmid;
    int tid = 0;
    std::string comm;
    bool operator==(const Switch&) const = default;
};

// Who held each CPU during one interval. Idle time is left out.
struct Owners {
    struct Share {
        int cpu = 0;
        Owner owner;
        uint64_t busy_ns = 0;
        bool operator==(const Share&) const = default;
    };
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    std::vector<Share> shares;  // Sorted by CPU, and then longest first.
    bool operator==(const Owners&) const = default;
};

using Record = std::variant<Header, Sample, Tick, End, Conflict, Event, Switch, Owners, Verdict,
                            Curve, CachePlan>;
using Records = std::vector<Record>;

}  // namespace rdt
