// Decides which core events the ledger counts, has them read for each round, and credits their sums
// to the monitors.
//
// An event is open only while some run asks for it, and all runs share it. While RMIDs are short,
// cache misses are counted too, because they divide a shared RMID's bytes better than time does.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/cpu_table.h"
#include "machine/perf.h"
#include "model/attribute.h"
#include "model/round.h"

namespace rdt {

// The core counts of one slice.
struct CoreCounts {
    std::vector<core_sum> sums;  // By event number. This is empty if no counter was read.
    uint16_t missed = 0;         // These two are as in ledger_entry.
    uint16_t flags = 0;
};

class CoreEvents {
public:
    CoreEvents(const EngineTime& time, Ledger& ledger, MonitorTable& monitors, const CpuTable& cpus)
        : time_(time), ledger_(ledger), perf_(ledger.perf()), monitors_(monitors), cpus_(cpus) {}

    // Call this before the run gets its monitors. Optional events that cannot be counted are taken
    // out of its request, so its records never mention them.
    Result<> add_run(RunId id);
    void remove_run(RunId id);
    void follow_shortage(bool rmids_are_short);
    void follow_cpus();
    // While the list of CPUs cannot be read, one may have come online and be idle, unseen.
    void doubt_cpus(bool doubt);

    // Has the CPUs read their counters, so that the snapshot of a round includes the tasks that
    // have not switched. Returns whether any figure's bounds depend on that.
    bool read_for(const ReadPlan& plan);
    // The number of the event cache-misses, if its sums can be used.
    [[nodiscard]] std::optional<uint32_t> misses() const;
    // `counts` has the rows that the round's slices refer to.
    void credit(const ReadPlan& plan, const Interval& interval, std::span<const CoreCounts> counts,
                std::span<const Item> items);

private:
    // Where a run's event comes from: an open one, or nowhere for a reason.
    struct Source {
        uint32_t number = 0;
        Reason absent = Reason::kNone;
    };
    struct OpenEvent {
        uint32_t number = 0;
        uint64_t round = 0;  // Up to this round, sums under its number may be of an earlier event.
    };

    Result<Source> open(const std::string& event);
    void close_unused();
    [[nodiscard]] std::vector<int> unlisted_cpus() const;
    [[nodiscard]] std::vector<int> cpus_with_counts() const;
    void credit_item(const Item& item, const CoreCounts& counts, const LedgerGap& gap);
    [[nodiscard]] Reason gap_for(const Monitor& monitor, const LedgerGap& gap) const;
    void credit_gaps(Monitor& monitor, std::span<const Source> sources, const Interval& interval);

    const EngineTime& time_;
    Ledger& ledger_;
    Perf& perf_;
    MonitorTable& monitors_;
    const CpuTable& cpus_;

    std::map<std::string, OpenEvent> open_;
    std::map<RunId, std::vector<Source>> sources_;  // In the order of each request's events.
    uint64_t misses_until_ns_ = 0;  // Cache misses are wanted for estimates until then.
    uint64_t next_attempt_ns_ = 0;  // When to try again to open them for that.
    // These describe the time since the last full round.
    bool cpus_changed_ = false;
    bool cpus_in_doubt_ = false;
    bool read_failed_ = false;
    bool group_vanished_ = false;  // Something ran under the RMID of a group that has gone.
};

}  // namespace rdt
