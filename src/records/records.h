// What comes out of the engine. Outputs consume these records and know nothing else.
//
// A run is: Header; then Conflict, Event and Switch records as they happen, and for each interval a
// Sample per monitor, perhaps Owners, and a Tick; then a summary per monitor and End. A monitor
// that ends early gets its summary then. A Verdict or Curves may come before End. Times are
// CLOCK_MONOTONIC. Every name is already printable().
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
#include "records/request.h"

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

struct MonitorInfo {
    std::string name;
    TargetKind kind = TargetKind::kProcess;
    std::string target;  // the ids as a list, or the path from the root of its hierarchy
    bool pinned = false;
    // Of a cgroup that is, or is in, a pod or a container.
    std::optional<std::string> pod_namespace;
    std::optional<std::string> pod;
    std::optional<std::string> container;
    bool operator==(const MonitorInfo&) const = default;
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
    uint64_t time_ns = 0;      // when counting began
    uint64_t realtime_ns = 0;  // the same moment on the wall clock
    uint64_t interval_ns = 0;
    bool counters = true;
    Events events;
    uint32_t rmids = 0;                  // in the machine
    std::optional<uint64_t> unit_bytes;  // one step of a counter
    std::vector<DomainInfo> domains;
    std::vector<MonitorInfo> monitors;
    // These two are not from the engine.
    std::optional<Origin> origin;
    std::optional<uint64_t> capacity;  // bytes per second that the machine's memory can carry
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
    uint64_t enabled_ns = 0;   // wanted counting: on-CPU time of tasks, online time of CPUs
    uint64_t running_ns = 0;   // the part under its own RMIDs, with valid counters
    uint64_t borrowed_ns = 0;  // the part under another readable RMID
    uint64_t busy_ns = 0;      // enabled_ns without idle time
    uint64_t conflict_ns = 0;  // the part during which another monitor held a CPU it wanted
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
    bool operator==(const DomainUsage&) const = default;
};

// What the engine has spent since the run began.
struct Cost {
    uint64_t cpu_ns = 0;
    uint64_t reads = 0;  // of resctrl counters
    uint64_t lost_records = 0;
    uint64_t missed_ticks = 0;
    bool operator==(const Cost&) const = default;
};

struct Suspect {
    std::string monitor;
    double score = 0;
    int l3 = 0;  // where most of the score comes from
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
    std::vector<std::string> classes;       // its control groups; "/" is the default one
    std::optional<uint64_t> allowed_bytes;  // L3 that their masks allow, where it ran
    std::vector<DomainUsage> domains;
    std::map<std::string, Figure> core;            // by perf event
    std::optional<Cost> cost;                      // in summaries
    std::optional<std::vector<Suspect>> suspects;  // in a victim's summary; not from the engine
    std::optional<std::vector<int>> cpus;          // where a process or thread ran
    // Of a victim, and not from the engine: how long its threads were ready to run but did not, and
    // how long its own CPU quota held it back.
    std::optional<uint64_t> wait_ns;
    std::optional<uint64_t> throttled_ns;
    bool operator==(const Sample&) const = default;
};

// Ends the samples of one interval.
struct Tick {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    uint32_t rmids_used = 0;   // by every group in the machine
    uint32_t rmids_owned = 0;  // by this engine
    Cost cost;
    std::optional<uint32_t> waiting;                    // monitors that are short of an RMID
    std::optional<std::vector<std::string>> unmatched;  // patterns, with their flags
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
    std::optional<uint32_t> rmid;  // absent without counters
    int tid = 0;                   // 0: many threads, folded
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
    std::string monitor;  // empty if it concerns the machine
    uint64_t time_ns = 0;
    std::string detail;  // a sentence for people
    std::string holder;  // the other party, if there is one
    std::optional<int> cpu;
    std::optional<MonitorInfo> added;  // with monitor-added and monitor-changed
    bool operator==(const Event&) const = default;
};

// Whether a monitor came, went or was refused. Outputs learn of monitors from these.
inline bool changes_monitors(const Event& event) { return event.kind >= EventKind::kMonitorAdded; }

// A CPU's RMID passed to another owner: monitor names joined by "+", "resctrl:PATH", or "" for the
// default group. Without counters, the owner is whoever would hold the CPU.
struct Switch {
    int cpu = 0;
    uint64_t time_ns = 0;
    std::string owner;
    std::optional<uint32_t> rmid;
    int tid = 0;
    std::string comm;
    bool operator==(const Switch&) const = default;
};

// Who held each CPU during one interval, named as in Switch. Idle time is left out.
struct Owners {
    struct Share {
        int cpu = 0;
        std::string owner;
        uint64_t busy_ns = 0;
        bool operator==(const Share&) const = default;
    };
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    std::vector<Share> shares;  // by CPU, then longest first
    bool operator==(const Owners&) const = default;
};

using Record =
    std::variant<Header, Sample, Tick, End, Conflict, Event, Switch, Owners, Verdict, Curve>;
using Records = std::vector<Record>;

}  // namespace rdt
