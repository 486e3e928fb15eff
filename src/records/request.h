// What goes into the engine: the monitors and options of one run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rdt {

// Limits of one engine.
constexpr size_t kMaxMonitors = 16'384;
constexpr size_t kMaxNameBytes = 4096;
constexpr size_t kMaxCommBytes = 15;  // the kernel keeps no more of a process's name

enum class TargetKind : uint8_t {
    kCommand,  // `ids`: a process that has not run yet, so its occupancy is whole
    kProcess,  // `ids`: every thread and descendant
    kThread,   // `ids`: these threads alone
    kCgroup,   // `path`: a cgroup v2 subtree, relative to the hierarchy or under its mount point
    kCpu,      // `ids`; none means one monitor per online CPU, named cpuN
    kSystem,   // the whole machine
    kResctrlGroup,  // `path`: relative to resctrl or under its mount point
    kComm,          // `path`: a name; every process that has it, for as long as it does
};

struct Target {
    std::string name;  // distinct within a request
    TargetKind kind = TargetKind::kProcess;
    std::vector<int> ids;
    std::string path;
    // For a kProcess: leave out the descendants that exist already. Those born later still count.
    // The id of a thread that is not a leader then means that thread, and what it starts later.
    std::optional<bool> without_descendants;
    bool operator==(const Target&) const = default;
};

enum class PatternKind : uint8_t {
    kCgroup,    // a glob of paths, which also name the monitors
    kWorkload,  // the same, but a unit, pod or container goes by its own name
    kUnit,
    kPod,
    kContainer,
};

// A monitor per match, as they come and go.
struct Pattern {
    PatternKind kind = PatternKind::kCgroup;
    std::string glob;

    [[nodiscard]] bool by_path() const { return kind <= PatternKind::kWorkload; }
    bool operator==(const Pattern&) const = default;
};

struct Events {
    bool occupancy = true;
    bool total = true;
    bool local = true;
    bool remote = true;
    std::vector<std::string> core;  // perf events, such as "cycles"
    bool operator==(const Events&) const = default;
};

struct Request {
    std::vector<Target> targets;
    std::vector<Pattern> patterns;
    std::vector<std::string> pins;  // monitor names; one may name a future glob match
    Events events;
    uint64_t interval_ns = 0;  // 0: no samples, unless asked for
    std::optional<uint32_t> max_rmids;
    bool steal = false;
    bool counters = true;   // false: the ledger and conflicts alone, without resctrl
    bool switches = false;  // Switch records
    bool owners = false;    // an Owners record with each batch of samples
    bool other = true;      // the monitor "(other)": all that no monitor of this request covers
    // When the client means to end it, so that no interval ends just then and leaves a sliver.
    std::optional<uint64_t> duration_ns;
    bool operator==(const Request&) const = default;
};

inline bool names_cgroups(const Request& request) {
    return !request.patterns.empty() ||
           std::ranges::count(request.targets, TargetKind::kCgroup, &Target::kind) > 0;
}

inline bool names_processes(const Request& request) {
    return std::ranges::count(request.targets, TargetKind::kComm, &Target::kind) > 0;
}

}  // namespace rdt
