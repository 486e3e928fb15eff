// Turns what the meters hold into records, and puts them in the runs' outboxes.
//
// Every record is as of the last full round. A monitor's samples follow each other without a gap,
// and its summary covers them all.
#pragma once

#include "engine/allocator.h"
#include "engine/class_limits.h"
#include "engine/counter_reads.h"
#include "engine/pattern_matcher.h"
#include "engine/wait_log.h"

namespace rdt {

class Reporter {
public:
    Reporter(const EngineTime& time, const CostMeter& cost, MonitorTable& monitors,
             const Schedule& schedule, const CpuTable& cpus, const Groups& groups,
             const Cells& cells, const GroupTracker& tracker, CounterReads& reads,
             const PatternMatcher& patterns, const Allocator& allocator, const ClassLimits& limits,
             WaitLog& waits);

    // Starts the run. Its Header goes before any event that it has had so far.
    void report_header(Run& run, const std::string& engine, uint64_t realtime_ns);
    // Ends the interval of every run whose samples are due.
    void report_due();
    void report_interval(Run& run);
    // Sends the last sample and the summary of a monitor that ends before its run does.
    void report_monitor_end(Monitor& monitor, const std::string& why);
    // Does that for the monitors whose cgroups have gone, and returns them.
    Monitors report_ended_monitors();
    void report_end(Run& run);

    void verify() const;

private:
    [[nodiscard]] Cost cost_of(const Run& run) const;
    [[nodiscard]] bool is_reported(const Monitor& monitor) const;
    [[nodiscard]] uint64_t end_of(const Monitor& monitor, uint64_t start_ns) const;
    [[nodiscard]] Tick tick_of(const Run& run, uint64_t start_ns) const;
    void send_sample(Monitor& monitor);
    void send_summary(Monitor& monitor);
    void send(Sample&& sample, Monitor& monitor);
    void send_owners(Run& run);
    void report_missed_ticks(RunId id);

    const EngineTime& time_;
    const CostMeter& cost_;
    MonitorTable& monitors_;
    const Schedule& schedule_;
    const CpuTable& cpus_;
    const Groups& groups_;
    const Cells& cells_;
    const GroupTracker& tracker_;
    CounterReads& reads_;
    const PatternMatcher& patterns_;
    const Allocator& allocator_;
    const ClassLimits& limits_;
    WaitLog& waits_;
};

}  // namespace rdt
