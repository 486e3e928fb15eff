// The engine's runs and monitors, and their outboxes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "engine/episodes.h"
#include "machine/linux/cgroup_fs.h"
#include "machine/linux/perf_counters.h"
#include "model/meter.h"
#include "model/plan.h"

namespace rdt {

using Monitors = std::vector<MonitorId>;  // sorted

struct Run {
    Engine::RunId id = 0;
    Request request;
    Trust trust = Trust::kRoot;
    std::set<std::string> names;
    std::vector<MonitorId> monitors;  // in the order of their samples
    Records outbox;
    Episodes episodes;
    std::map<std::pair<int, std::string>, uint64_t> owners;  // this interval's busy time
    uint64_t start_ns = 0;                                   // 0 until its header
    uint64_t interval_start_ns = 0;
    uint64_t due_ns = UINT64_MAX;
    bool sampled = false;  // its time is cut into intervals
    Cost cost_at_start;
    uint64_t missed_ticks = 0;
    uint64_t missed_reported_ns = 0;
};

struct Monitor {
    MonitorId id = 0;
    Run* run = nullptr;
    Target target;  // with its ids checked and its path clean
    MonitorInfo info;
    bool remainder = false;  // it is "(other)"
    bool globbed = false;    // it ends with its cgroup
    Cgroup cgroup;
    Fd cgroup_directory;
    uint64_t group_inode = 0;

    uint64_t start_ns = 0;  // 0 until it counts
    uint64_t levels_ns = 0;
    uint64_t rotated_ns = 0;     // when one of its slots last went to or came from another's turn
    Reason gap = Reason::kNone;  // the bad reading that was last reported
    bool parked = false;
    bool exited = false;
    std::set<std::string> classes;
    std::set<std::string> all_classes;
    Meter meter;
    std::optional<PerfCounters> core;

    [[nodiscard]] bool by_task_id() const { return target.kind <= TargetKind::kThread; }
    [[nodiscard]] bool of_group() const { return target.kind >= TargetKind::kSystem && !remainder; }
    [[nodiscard]] bool counts() const { return run->request.counters; }
    [[nodiscard]] Priority priority() const;
};

class Roster {
public:
    Monitor& add(Monitor monitor);
    void remove(const Monitors& monitors);

    [[nodiscard]] Monitor& operator[](MonitorId id) const { return *by_id_[id]; }
    [[nodiscard]] const std::vector<Monitor*>& all() const { return all_; }
    [[nodiscard]] bool any_unstarted() const;
    [[nodiscard]] size_t id_limit() const { return by_id_.size(); }
    [[nodiscard]] std::string names(std::span<const MonitorId> monitors) const;  // joined by "+"

    void tell(std::span<const MonitorId> monitors, Event event) const;
    void tell_all(Event event);

    std::map<Engine::RunId, Run> runs;

private:
    std::vector<std::unique_ptr<Monitor>> by_id_;
    std::vector<Monitor*> all_;
    std::vector<MonitorId> free_;
};

}  // namespace rdt
