// Cells: the threads, or the CPUs, that have the same monitors and the same home.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "engine/groups.h"
#include "engine/labels.h"

namespace rdt {

struct CellKey {
    Monitors monitors;
    HomeId home = 0;
    bool of_cpus = false;
    auto operator<=>(const CellKey&) const = default;
};

struct Cell : CellKey {
    uint64_t active_ns = 0;     // when it last ran
    uint64_t since_ns = 0;      // when it last got or lost a slot
    uint64_t on_pinned_ns = 0;  // when it last ran on a pinned CPU
    uint64_t seen_round = 0;
    uint32_t turns = 0;
    bool surveyed = false;
    bool placed = false;         // its members were put in a slot
    bool parked = false;         // its members were left at home
    std::set<uint64_t> holders;  // foreign groups that have some of its members, by inode
};

class Cells {
public:
    Cells(const Labels& labels, Groups& groups, size_t cpus)
        : labels_(labels), groups_(groups), of_cpu_(cpus) {
        membership_.of_cpu.resize(cpus);
    }

    // Made on first use. kNoCell if nothing monitors the thread.
    CellId of_thread(uint16_t tag, uint16_t scope, uint16_t closid);
    CellId intern(CellKey key);
    // Where a member of the class goes home to: the group it was stolen from, if that still can.
    [[nodiscard]] HomeId home_of(const Group* control, HomeId origin) const;

    [[nodiscard]] CellId of_cpu(int cpu) const { return of_cpu_[cpu]; }
    void set_of_cpu(int cpu, CellId cell) { of_cpu_[cpu] = cell; }

    Cell& operator[](CellId id) { return cells_.at(id); }
    std::map<CellId, Cell>& all() { return cells_; }
    Membership& membership() { return membership_; }
    [[nodiscard]] const Monitors& monitors(CellId id) const;

    // Cells that differed only by these monitors merge, and keep all their slots.
    void forget(const Monitors& monitors);
    // Drops the cells that nothing has used since well before `round`.
    void collect(uint64_t round);
    void groups_changed() { by_label_.clear(); }

private:
    void drop(CellId id);

    const Labels& labels_;
    Groups& groups_;
    std::map<CellId, Cell> cells_;
    std::map<CellKey, CellId> by_key_;
    std::unordered_map<uint64_t, CellId> by_label_;
    uint64_t labels_version_ = 0;
    std::vector<CellId> of_cpu_;
    Membership membership_;
    Monitors none_;
    CellId last_ = kNoCell;
    uint64_t round_ = 0;
};

}  // namespace rdt
