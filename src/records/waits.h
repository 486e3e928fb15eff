// The time that a monitor's threads were runnable but not running, and who was in their way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rdt {

enum class WaitCause : uint8_t {
    kNeighbour,  // A task outside the monitor held the CPU.
    kSelf,       // Another of the monitor's own threads held the CPU.
    kQuota,      // The waiting thread's cgroup, or one above it, had used up its cpu.max.
    kIdle,       // The CPU was idle, and took this long to wake up.
    kUnknown,    // The ledger could not tell who held the CPU.
};

// The name under which waits behind rdt-trace's own threads appear.
constexpr std::string_view kObserverName = "[rdt-trace]";

// A cgroup's cpu.max.
struct CpuQuota {
    std::string cgroup;  // The path from the root of the hierarchy.
    uint64_t quota_ns = 0;
    uint64_t period_ns = 0;
    // This is set only if the path is in the cpu controller's hierarchy of cgroup v1.
    std::optional<bool> on_v1;
    auto operator<=>(const CpuQuota&) const = default;
};

struct WaitPart {
    WaitCause cause = WaitCause::kUnknown;
    // A neighbour is a monitor, a task's name in brackets, or "(other)" for all the smaller ones.
    // A quota is named after its cgroup's monitor, or else its path. Other causes have no name.
    std::optional<std::string> by;
    uint64_t ns = 0;
    std::optional<CpuQuota> quota;  // For kQuota, if the cgroup is known.
    bool operator==(const WaitPart&) const = default;
};

// How long the single waits were. Each is counted when it ends, even if it took no time.
struct WaitLengths {
    struct Bin {
        uint64_t below_ns = 0;  // Its waits were shorter than this.
        uint64_t count = 0;
        bool operator==(const Bin&) const = default;
    };
    std::vector<Bin> histogram;  // Shortest first. Empty bins are left out.
    uint64_t longest_ns = 0;     // This includes a wait that has not ended yet.

    [[nodiscard]] uint64_t count() const;
    // A length that 99% of the waits did not exceed. Returns nothing if no wait has ended.
    [[nodiscard]] std::optional<uint64_t> p99_ns() const;
    void add(const WaitLengths& other);
    bool operator==(const WaitLengths&) const = default;
};

// Adds `more` to `sum`, merging the parts that have the same cause and name.
void add_waits(std::vector<WaitPart>& sum, const std::vector<WaitPart>& more);

// Sorts the parts, longest first, and sums all but the `kept` largest neighbours under "(other)".
void rank_waits(std::vector<WaitPart>& parts, size_t kept);

// A sample names this many neighbours. More would make a large machine's output much longer, and
// fewer would hide culprits when many share a CPU.
constexpr size_t kNamedNeighbours = 16;

}  // namespace rdt
