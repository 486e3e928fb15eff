// The running totals of a run, which is what Prometheus wants in place of intervals.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "records/records.h"

namespace rdt {

// An interval with no value or no upper bound adds what is known of it, and counts as a gap. So
// the sums only grow, and `high` holds across any stretch in which `gap_ns` stood still.
struct ByteTotals {
    uint64_t value = 0;
    uint64_t low = 0;
    uint64_t high = 0;
    uint64_t gap_ns = 0;
    std::optional<Figure> latest;  // absent if the event is not counted here
};

struct DomainTotals {
    int package = 0;
    uint64_t enabled_ns = 0;
    uint64_t running_ns = 0;
    uint64_t borrowed_ns = 0;
    uint64_t conflict_ns = 0;
    ByteTotals total;
    ByteTotals local;
    std::optional<Occupancy> occupancy;
};

struct MonitorTotals {
    std::map<std::string, std::string> labels;  // from its cgroup's path
    std::map<int, DomainTotals> domains;        // by L3 id
};

struct Totals {
    void add(const Record& record);

    bool counters = false;
    uint32_t rmids = 0;
    std::vector<DomainInfo> domains;
    std::map<std::string, MonitorTotals> monitors;
    std::map<std::string, uint64_t> events;  // by kind
    std::optional<Tick> tick;                // the latest
    uint64_t intervals = 0;
};

}  // namespace rdt
