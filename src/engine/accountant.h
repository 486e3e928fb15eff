// Credits every monitor's meter with what a round has found: its time, its bytes, its occupancy,
// its core counts, and where it ran. The rules for that are in src/model.
#pragma once

#include "engine/core_events.h"
#include "engine/group_tracker.h"
#include "engine/unread_time.h"
#include "model/round.h"

namespace rdt {

struct Round {
    ReadPlan plan;
    Interval interval;
    SliceDetails details;
};

class Accountant {
public:
    Accountant(EngineTime& time, MonitorTable& monitors, const CpuTable& cpus, Labels& labels,
               Groups& groups, Cells& cells, const GroupTracker& tracker, CoreEvents& core_events);

    // Finds the group that each monitor of a resctrl group follows. Call this before the reads.
    void find_monitored_groups();
    void account(const Round& round);

private:
    void credit_traffic(const Round& round, const Attribution& attribution);
    void credit_ledger_gaps(const Interval& interval, Monitor& monitor);
    void credit_occupancy(uint64_t reading);
    std::vector<Figure> occupancy_of(OccupancyFigures& figures, Monitor& monitor) const;
    void note_locations(const Interval& interval);
    void note_cpu_times(const Round& round, const Attribution& attribution);
    void report_bad_readings(const Attribution& attribution);
    void report_still_counters(const Round& round);

    EngineTime& time_;
    MonitorTable& monitors_;
    const CpuTable& cpus_;
    Labels& labels_;
    Groups& groups_;
    Cells& cells_;
    const GroupTracker& tracker_;
    CoreEvents& core_events_;
    uint64_t still_ns_ = 0;  // The CPU time that has been spent since any counter last moved.
    bool still_reported_ = false;
};

}  // namespace rdt
