// Decides how many slots the engine may have, which cell gets each, and the moves that follow.
//
// It changes nothing on the machine: the Mover carries its plan out. A slot changes hands around a
// reading of its counters, so that no bucket ever holds the bytes of two owners:
//
//   move the old members out, read the slot, move the new members in
#pragma once

#include <set>

#include "engine/classifier.h"
#include "engine/rmid_reserve.h"

namespace rdt {

constexpr const char* kEveryRmidTaken = "every RMID is taken (ENOSPC)";

struct Move {
    uint32_t id = 0;  // A thread or a CPU.
    Rmid from = 0;
    Rmid to = 0;
    bool cpu = false;
};

struct Plan {
    std::vector<Member> members;
    std::set<CellId> wanting;   // The cells that want a slot.
    std::set<CellId> yielding;  // Those of them that go without, for the sake of a pinned CPU.
    std::vector<Demand> demands;
    Resize resize;
    std::string shortage;  // Why there can be no more slots.

    std::vector<Move> out;  // These are made before the reading.
    std::vector<Slot> handovers;
    std::vector<Move> in;    // These are made after it.
    bool newcomers = false;  // A thread leaves its home, and may have forked just before.
};

class Allocator {
public:
    Allocator(const EngineTime& time, std::optional<uint32_t> max_rmids, MonitorTable& monitors,
              const Schedule& schedule, const CpuTable& cpus, const Labels& labels, Groups& groups,
              Cells& cells, const GroupTracker& tracker, RmidReserve& reserve);

    // A plan has two steps, because the Mover may not be able to make all the slots that it asks
    // for.
    Plan plan_slots(std::vector<Member> members, uint32_t free_counters);
    void plan_moves(Plan& plan);
    // Gives the slots to their new cells, once they have been read.
    void hand_over(std::span<const Slot> slots, std::span<const Move> in);
    void note_slot_removed() { removed_ns_.push_back(time_.now_ns()); }

    // Whether a cell that wants a slot has none, or there are more slots than such cells.
    [[nodiscard]] bool is_unbalanced(const Plan& plan) const;
    [[nodiscard]] uint32_t waiting_monitors() const { return waiting_monitors_; }

    void verify() const;

private:
    [[nodiscard]] std::vector<Slot> slots() const;
    size_t capacity(uint32_t free_counters);
    double update_loads();
    [[nodiscard]] std::optional<Priority> priority_of(const Cell& cell) const;
    void find_demands(Plan& plan);
    size_t fit_to_runs(std::vector<Demand>& demands, size_t capacity) const;
    void update_cells(const Plan& plan);
    void announce(const Plan& plan);

    const EngineTime& time_;
    std::optional<uint32_t> max_rmids_;
    MonitorTable& monitors_;
    const Schedule& schedule_;
    const CpuTable& cpus_;
    const Labels& labels_;
    Groups& groups_;
    Cells& cells_;
    const GroupTracker& tracker_;
    RmidReserve& reserve_;

    std::vector<uint64_t> removed_ns_;  // When each slot went whose RMID may still be in limbo.
    uint64_t loads_updated_ns_ = 0;
    std::string reported_shortage_;
    uint32_t waiting_monitors_ = 0;
};

}  // namespace rdt
