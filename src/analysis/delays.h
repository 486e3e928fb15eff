// The time in which a monitor's threads wanted to work and could not, by what held them up. Waits
// come from the scheduler and are exact. Interrupts and steal are estimates. Times are in seconds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "analysis/ratio.h"
#include "records/records.h"

namespace rdt {

enum class Delay : uint8_t {
    kNeighbour,
    kQuota,
    kOwnThreads,
    kSteal,
    kInterrupts,
    kUnexplained,  // It waited, but the samples do not say behind whom.
    kWakeUp,       // An idle CPU had to wake up, which happens on the healthiest machine.
    kObserver,     // It waited behind rdt-trace, which it does only while it is watched.
};

constexpr bool is_harm(Delay delay) { return delay != Delay::kWakeUp && delay != Delay::kObserver; }

// Whether this time is counted within the monitor's CPU time, rather than within its waits.
constexpr bool is_in_cpu_time(Delay delay) {
    return delay == Delay::kSteal || delay == Delay::kInterrupts;
}

struct Delays {
    struct Source {
        Delay delay = Delay::kUnexplained;
        std::string by;  // The neighbour, or the cgroup that has the quota.
        auto operator<=>(const Source&) const = default;
    };
    struct Loss {
        double seconds = 0;
        // The part of that which surely was not in brief waits. See discount_brief_waits().
        double lasting = 0;
        Ratio neighbour_cpus;  // How many CPUs the neighbour kept busy meanwhile, if it is known.
        std::optional<uint32_t> neighbour_weight;
        std::optional<CpuQuota> quota;

        void add(const Loss& other);
    };

    bool measured = false;  // Whether the samples had waits at all.
    std::map<Source, Loss> losses;
    WaitLengths lengths;

    [[nodiscard]] Loss total(Delay delay) const;
    [[nodiscard]] double behind(const std::string& neighbour) const;
    [[nodiscard]] double harm() const;         // The sum of all that is_harm().
    [[nodiscard]] double in_cpu_time() const;  // The sum of all that is_in_cpu_time().

    void add(const Delays& other);
    // Sums all but the `kept` largest neighbours under "(other)".
    void keep_largest(size_t kept);
};

// A sample of an older release has a total but no parts. All of it but the quota is unexplained.
Delays delays_of(const Sample& sample);

// Fills in what the samples of the same interval, by monitor, say about each neighbour.
void describe_neighbours(Delays& delays, const std::map<std::string, Sample>& samples);

// A server waits a few microseconds whenever a client or a kernel thread on its CPU wakes it and
// then finishes its own work. That can add up to more than the server's CPU time, yet it is how
// work is handed over, and not competition. A competitor keeps the CPU for a whole time slice.
//
// The lengths of the waits are known only for the monitor as a whole. So each neighbour gets the
// benefit of the doubt, and answers only for what it caused beyond all the brief waits.
void discount_brief_waits(Delays& delays, const std::map<std::string, Sample>& samples);

}  // namespace rdt
