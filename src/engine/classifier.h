// Finds every monitored thread and CPU, and the cell that each belongs to.
//
// It also notices what other programs have done to them: a member that has been moved to another
// tool's group or to another class, and a monitor that has no members left.
#pragma once

#include <set>
#include <unordered_map>

#include "engine/group_tracker.h"

namespace rdt {

// Where every monitored thread and every CPU is.
struct TaskScan {
    std::vector<ledger_thread> threads;  // Sorted by tid.
    std::vector<Rmid> groups_of_cpus;
};

// A thread or a CPU that the engine may move. What is in a foreign group is no member, unless it is
// to be stolen.
struct Member {
    uint32_t id = 0;
    CellId cell = kNoCell;  // With no cell, it should be in no slot.
    Rmid group = 0;
    bool cpu = false;
};

class Classifier {
public:
    Classifier(const EngineTime& time, Ledger& ledger, MonitorTable& monitors, Schedule& schedule,
               const CpuTable& cpus, Labels& labels, const Groups& groups, Cells& cells,
               GroupTracker& tracker);

    // `exits` is the ledger's count of them, from before the scan.
    std::vector<Member> classify(TaskScan& scan, uint32_t exits);
    // Tells BPF which CPUs are watched, and interrupts each CPU whose running task has old labels.
    // A task that never switches would otherwise keep those for ever.
    void refresh_cpus(const TaskScan& scan);

    // Whether the last scan saw a thread in the middle of its fork or its exit.
    [[nodiscard]] bool saw_tasks_in_transit() const { return in_transit_; }
    [[nodiscard]] bool has_seen_exits(uint32_t exits) const {
        return exits == exits_ && !in_transit_;
    }

    void verify() const;

private:
    struct Findings {
        std::vector<Member> members;
        // For each cell that has members, the foreign groups that have some of them.
        std::unordered_map<CellId, std::set<uint64_t>> foreign_groups;
        std::set<std::pair<CellId, uint64_t>> stolen;
    };
    struct CpuState {
        HomeId stolen_from = 0;
        ledger_watch watch = LEDGER_UNWATCHED;
    };
    using Classes = std::vector<std::optional<ClassNames>>;  // By MonitorId.

    [[nodiscard]] bool may_steal(std::span<const MonitorId> ids) const;
    CellId follow_theft(ledger_thread& thread, CellId cell, const Group& group, Findings& findings);
    void classify_thread(ledger_thread& thread, Findings& findings);
    void classify_threads(std::span<ledger_thread> threads, Findings& findings);
    void classify_cpu(int cpu, Rmid rmid, Findings& findings);
    void note_offline_cpu(int cpu, Rmid rmid);
    Classes update_cells(const Findings& findings);
    void update_monitors(const Classes& classes);

    const EngineTime& time_;
    Ledger& ledger_;
    MonitorTable& monitors_;
    Schedule& schedule_;
    const CpuTable& cpus_;
    Labels& labels_;
    const Groups& groups_;
    Cells& cells_;
    GroupTracker& tracker_;

    std::vector<CpuState> cpu_states_;
    uint32_t exits_ = 0;
    bool in_transit_ = false;
};

}  // namespace rdt
