// The table of cells. A cell is the threads, or the CPUs, that have the same monitors and the same
// home. Slots are given to cells, and a monitor's figures are the sum of its cells'.
//
// A cell is made when it is first looked up, and dropped some rounds after its last member has
// gone.
#pragma once

#include <map>
#include <unordered_map>

#include "engine/labels.h"
#include "model/groups.h"
#include "model/membership.h"

namespace rdt {

class Cells {
public:
    // All that of_task() depends on, other than the table of cells itself.
    struct Versions {
        uint64_t labels = 0;
        uint64_t groups_added = 0;
        size_t groups = 0;
        bool operator==(const Versions&) const = default;
    };

    Cells(const EngineTime& time, const Labels& labels, Groups& groups, int cpus);

    // These two return kNoCell for what no monitor covers.
    CellId of_task(TaskLabels labels, uint16_t closid);
    CellId of_task(const ledger_key& key) { return of_task(TaskLabels::of(key), task_closid(key)); }
    [[nodiscard]] Versions versions() const;
    [[nodiscard]] CellId of_cpu(int cpu) const { return of_cpu_[cpu]; }
    CellId place_cpu(int cpu, HomeId home);
    void unplace_cpu(int cpu) { of_cpu_[cpu] = kNoCell; }

    [[nodiscard]] Cell& operator[](CellId id) { return membership_.cells.at(id); }
    [[nodiscard]] std::unordered_map<CellId, Cell>& all() { return membership_.cells; }
    [[nodiscard]] std::span<const MonitorId> monitors_of(CellId id) const {
        return membership_.monitors_of(id);
    }
    [[nodiscard]] const Monitors& monitors_of_cpu(int cpu) const { return membership_.of_cpu[cpu]; }

    // The home of a member of this control group. It is the foreign group that the member was
    // stolen from, if that is still in the same control group, and otherwise the control group.
    [[nodiscard]] HomeId home_of(const Group* control, HomeId stolen_from) const;
    // The group that a slot's members go back to.
    [[nodiscard]] const Group& home_of(const Group& slot) const;

    void add_monitor(const Monitor& monitor, const Request& request);
    // Cells that differed only by these monitors merge, and keep all their slots.
    void remove_monitors(const Monitors& ids);

    // What the model needs to attribute a round.
    [[nodiscard]] const Membership& membership() const { return membership_; }
    void set_group_monitors(std::vector<Membership::OfGroup> monitors);
    void set_in_doubt(MonitorId id, bool doubt) { membership_.monitors[id].misled = doubt; }
    void learn_rates(const Interval& interval, uint64_t step_bytes);
    void expire();

    void verify(const MonitorTable& monitors) const;

private:
    struct Lookup {
        TaskLabels labels;
        uint16_t closid = 0;
        CellId cell = kNoCell;
        uint32_t epoch = 0;
    };

    [[nodiscard]] CellKey key_of_task(TaskLabels labels, uint16_t closid) const;
    CellId find_or_add(CellKey key);
    Cell drop(CellId id);

    const EngineTime& time_;
    const Labels& labels_;
    Groups& groups_;
    Membership membership_;
    std::map<CellKey, CellId> ids_;
    CellId last_id_ = kNoCell;
    std::vector<CellId> of_cpu_;

    // The results of of_task(). A new epoch begins when versions() changes or a cell is dropped,
    // and a result from an earlier one is checked before it is used.
    BitsMap<Lookup> cache_;
    uint32_t epoch_ = 0;
    std::optional<Versions> cached_at_;
};

}  // namespace rdt
