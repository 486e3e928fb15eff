// Core counters of one monitor, such as cycles and instructions, through perf_event_open.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "records/figure.h"
#include "records/request.h"

namespace rdt {

// The events that can be counted, by their names in `perf list`.
std::vector<std::string_view> core_event_names();

// What perf reports for one counter, or the difference of two such reports.
struct PerfCount {
    uint64_t count = 0;
    uint64_t enabled_ns = 0;
    uint64_t running_ns = 0;
};

// Exact if it ran all the time that it was enabled; otherwise scaled, with no upper bound.
Figure scale_count(const PerfCount& count);

class PerfCounters {
public:
    using Figures = std::map<std::string, Figure>;

    // Counts from now on. `cgroup_fd` is a kCgroup's directory, and must outlive the result; a kCpu
    // needs its ids. An event that the machine lacks is no error: its figures are null.
    static Result<PerfCounters> open(const Target& target, int cgroup_fd,
                                     const std::vector<int>& online_cpus,
                                     const std::vector<std::string>& events);

    // The figures since the previous call.
    Figures read();

    // The sum of all that read() has returned.
    [[nodiscard]] const Figures& total() const { return total_; }

    // The kernel drops a CPU's counters for good when it goes offline. Call this when it is back.
    void cpu_came_online(int cpu);

private:
    // The arguments of perf_event_open that say whom to count.
    struct Place {
        int pid = -1;
        int cpu = -1;
    };
    struct Counter {
        Fd fd;
        int cpu = -1;
        PerfCount last;
        bool replaced = false;
    };
    struct PerfEvent {
        std::string name;
        Reason absent = Reason::kNone;
        std::vector<Counter> counters;
    };

    Result<> open_at(const std::vector<Place>& places);
    Result<> open_process_trees();
    Figure read(PerfEvent& event) const;

    Target target_;
    int cgroup_fd_ = -1;
    std::vector<PerfEvent> events_;
    Figures total_;
    bool incomplete_ = false;  // some thread or CPU has no counter
    bool gap_ = false;         // a CPU had none for part of this interval
};

}  // namespace rdt
