// A run is one client's request, and a monitor is one row of that run's output.
//
// These are the rows of the MonitorTable. Each group of fields below is kept by the part of the
// engine that it names, and the other parts only read it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "engine/core_meter.h"
#include "engine/engine.h"
#include "engine/episodes.h"
#include "engine/location_log.h"
#include "engine/wait_meter.h"
#include "model/meter.h"
#include "model/occupancy.h"
#include "model/plan.h"

namespace rdt {

using RunId = Engine::RunId;

struct Run {
    Request request;
    Trust trust = Trust::kRoot;
    bool abridged = false;  // See Engine::abridge() for these two.
    uint64_t longest_interval_ns = 0;
    Records outbox;  // The records that the client has yet to take.

    // Kept by the MonitorTable.
    std::vector<MonitorId> monitors;  // In the order of their samples.
    std::map<std::string, MonitorId> by_name;

    // Kept by the PatternMatcher. Each pair is the index of a pattern and a monitor that it
    // matches.
    std::set<std::pair<size_t, MonitorId>> matches;

    // Filled by the LedgerReader, and emptied by the Reporter.
    Episodes episodes;
    std::map<std::pair<int, Owner>, uint64_t> owners;  // The busy time of each CPU and owner.

    // Kept by the Reporter.
    uint64_t start_ns = 0;
    uint64_t interval_start_ns = 0;
    uint64_t interval_ns = 0;  // How long the current interval is meant to be.
    uint64_t due_ns = kNever;  // When the next samples are due.
    bool sampled = false;      // The run has had samples, or will have.
    Cost cost_at_start;
    uint64_t missed_ticks = 0;
    uint64_t missed_reported_ns = 0;

    [[nodiscard]] bool started() const { return start_ns != 0; }
};

// How a pattern came to make a monitor.
struct PatternOrigin {
    PatternKind named_as = PatternKind::kCgroup;
    std::set<size_t> patterns;  // The indices of the patterns that are sure to match it.
    // It was asked for by name, so when its cgroup goes, it waits for the next one.
    bool outlives_cgroup = false;
    // While it waits for its runtime to name it, it counts but is not shown.
    uint64_t hidden_since_ns = 0;
    bool was_hidden = false;  // Its next sample reaches back to its birth.

    void add(size_t index, const Pattern& pattern) {
        patterns.insert(index);
        outlives_cgroup = outlives_cgroup || (!pattern.by_path() && !has_wildcard(pattern.glob));
    }
};

// For how long the ledger may charge a monitor's time to someone else, or the reverse. Its figures
// have no upper bound meanwhile.
class Doubt {
public:
    void raise_for_good() { until_round_ = kForGood; }
    void raise_until_next_scan() { until_round_ = std::max(until_round_, kUntilScan); }
    [[nodiscard]] bool awaits_scan() const { return until_round_ == kUntilScan; }
    void end_after(uint64_t round) { until_round_ = round; }
    [[nodiscard]] bool holds_in(uint64_t round) const { return until_round_ >= round; }

private:
    static constexpr uint64_t kForGood = UINT64_MAX;
    static constexpr uint64_t kUntilScan = UINT64_MAX - 1;

    uint64_t until_round_ = 0;
};

struct Monitor {
    // Set by the MonitorFactory.
    MonitorId id = 0;
    RunId run = 0;
    Target target;  // Its ids have been checked, and its path is clean.
    MonitorInfo info;
    bool uses_counters = false;
    Priority priority = Priority::kShares;
    bool is_other = false;  // It is "(other)", which counts all that the run's monitors leave out.
    uint64_t start_ns = 0;

    // Kept by the LedgerReader.
    uint64_t last_ran_ns = 0;
    uint64_t nodes = 0;  // The NUMA nodes that it has run on, as a mask.

    // Kept by the CgroupTracker and the NameTracker. A service may have several cgroups over time.
    // `target` and `identity` are those of the latest.
    std::optional<PatternOrigin> origin;
    Identity identity;
    uint64_t end_ns = 0;           // When it lost its last cgroup, if it ends with that.
    uint64_t next_look_up_ns = 0;  // When to look again for a name that it lacks.
    bool reported_unreadable_name = false;

    // Kept by the Labels.
    std::set<std::string> paths;

    // Kept by the Classifier.
    bool had_members = false;
    bool exited = false;  // The last scan of tasks found no member.

    // Kept by the Allocator.
    bool parked = false;       // One of its cells is waiting for a slot.
    bool takes_turns = false;  // None of its cells keeps a slot.

    // Kept by the Accountant.
    uint64_t group_inode = 0;   // The group that a monitor of a resctrl group now follows.
    uint64_t occupancy_ns = 0;  // When its occupancy was last read.
    Reason reported_gap = Reason::kNone;  // The bad reading that its run last heard of.
    Footprint footprint;

    // Every part adds what it learns to these, and the Reporter makes samples of them.
    Meter meter;
    WaitMeter waits;
    CoreMeter core;
    LocationLog locations;
    Doubt doubt;

    [[nodiscard]] bool started() const { return start_ns != 0; }
    [[nodiscard]] bool hidden() const { return origin && origin->hidden_since_ns != 0; }
    [[nodiscard]] bool is(TargetKind kind) const { return target.kind == kind; }
    // Whether BPF picks its tasks one by one, by their ids or by their name.
    [[nodiscard]] bool follows_processes() const {
        return has_task_ids(target.kind) || is(TargetKind::kComm);
    }
    // Whether it takes the counters of whole resctrl groups as they are.
    [[nodiscard]] bool follows_groups() const {
        return (is(TargetKind::kSystem) || is(TargetKind::kResctrlGroup)) && !is_other;
    }
};

}  // namespace rdt
