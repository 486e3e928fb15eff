// Decides what each tick does, and when the engine next wakes.
//
// The other parts say what they need, and the schedule spaces that work out so that the engine
// stays cheap on a large machine. Every such delay has a cap.
#pragma once

#include <optional>

#include "base/time.h"
#include "engine/monitor_table.h"

namespace rdt {

// What one tick does, beyond looking at the machine.
struct Agenda {
    bool plan = false;        // Find every thread, and give out the slots.
    bool read = false;        // Make a full round.
    bool report = false;      // The round ends an interval.
    bool occupancy = false;   // The round reads occupancy too.
    bool idle_slots = false;  // It also reads slots in which nothing ran, for late write-backs.
    bool rescue = false;      // It is for foreign groups that are about to be removed.
    bool hurried = false;     // It may save reads at the price of wider bounds.
    bool last = false;        // It is the last round of a run.
};

// What the look at the machine has found, as far as it bears on the agenda.
struct Observation {
    bool unmounted = false;        // resctrl was unmounted, and can be read one last time.
    bool others_leaving = false;   // Another engine is waiting for us to read its slots.
    bool unscanned_exits = false;  // Monitored threads have exited since the last scan of tasks.
};

enum class PlanFor : uint8_t {
    kMisplacedTask,  // A thread or a CPU may be under the wrong RMID.
    kReserve,        // Slots have to be given back, so that other programs find free RMIDs.
    kExit,           // A monitored thread has exited.
    kTurn,           // A cell that waits for a slot is running.
    kRetry,          // The last plan could not be carried out.
};

struct PlanOutcome {
    uint64_t cpu_ns = 0;
    std::optional<size_t> moves_of_turn;  // This is set if slots changed hands.
    bool newcomers = false;               // Threads left their home, and may have just forked.
    bool locked_out = false;
    bool tasks_in_transit = false;  // A thread was in the middle of its fork or its exit.
    bool unbalanced = false;        // A cell lacks a slot, or a slot lacks a cell.
};

// Spaces work out. Each piece earns a pause, and a few pieces may come before their pauses are
// over.
class Pacer {
public:
    explicit Pacer(uint64_t burst) : burst_(burst) {}

    void spend(uint64_t now_ns, uint64_t pause_ns);
    // The earliest time for the next piece.
    [[nodiscard]] uint64_t next_ns() const { return next_ns_; }

private:
    uint64_t burst_;
    uint64_t paid_ns_ = 0;  // When the pauses of all the work so far will be over.
    uint64_t next_ns_ = 0;
};

class Schedule {
public:
    Schedule(const EngineTime& time, const MonitorTable& monitors)
        : time_(time), monitors_(monitors) {}

    // Requests from the other parts.
    void plan_soon(PlanFor reason);
    void plan_at_once() { plan_due_ns_ = time_.now_ns(); }
    void rescue_soon();
    // A monitor ended at this time, and needs a last round.
    void read_after_end(uint64_t end_ns);
    // Names are looked up after rounds, so those are not put off while a monitor may lack its name.
    void await_names(bool awaited) { awaits_names_ = awaited; }

    // Topology and mounts are looked at again shortly after they have changed.
    [[nodiscard]] bool recheck_pending() const { return recheck_due_ns_ != kNever; }
    [[nodiscard]] bool recheck_due() const { return time_.now_ns() >= recheck_due_ns_; }
    void set_recheck(bool wanted);

    // The steps of a tick, in their order.
    void begin_tick() { ticked_ns_ = time_.now_ns(); }
    void note_charges(size_t count);
    [[nodiscard]] Agenda agenda(const Observation& seen, Agenda asked) const;
    void begin_plan();
    void note_threads(size_t count) { threads_ = count; }
    void begin_round(const Agenda& agenda);
    void end_round(const Agenda& agenda);
    void end_plan(const PlanOutcome& outcome);
    [[nodiscard]] uint64_t next_interval_ns(const Run& run) const;
    [[nodiscard]] uint64_t next_wake_ns() const;

    // Only the time after this shows a misplaced thread. It is kNever within an abridged plan.
    [[nodiscard]] uint64_t planned_ns() const { return in_abridged_plan_ ? kNever : planned_ns_; }
    [[nodiscard]] uint64_t turn_ns() const;
    [[nodiscard]] bool round_read_occupancy() const { return occupancy_ns_ == time_.round_ns(); }
    // Whether the engine was held up in the last round, so that its readings are from well after
    // its snapshot. Such a round ends no interval, and is repeated.
    [[nodiscard]] bool round_stalled() const { return stalled_rounds_ != 0; }

    void verify() const;

private:
    // A shorter turn gives each cell its slot sooner, but moves more threads, and has a larger
    // share of write-backs from the slot's previous owner.
    static constexpr uint64_t kShortestTurnNs = 100 * kMillisecond;

    [[nodiscard]] uint64_t longest_delay_ns() const;
    [[nodiscard]] uint64_t occupancy_due_ns() const;
    [[nodiscard]] uint64_t samples_due_ns() const;

    const EngineTime& time_;
    const MonitorTable& monitors_;

    uint64_t plan_due_ns_ = kNever;
    uint64_t read_due_ns_ = kNever;
    uint64_t rescue_due_ns_ = kNever;
    uint64_t recheck_due_ns_ = kNever;
    uint64_t rest_until_ns_ = 0;  // The ledger is not polled before this time.
    Pacer rescues_{4};            // The exit of one container asks for two or three.
    Pacer plans_{8};              // So a new container gets its RMID at once, unless many come.

    // When each kind of work was last done.
    uint64_t ticked_ns_ = 0;
    uint64_t planned_ns_ = 0;
    uint64_t occupancy_ns_ = 0;
    uint64_t idle_slots_ns_ = 0;
    uint64_t unhurried_ns_ = 0;

    bool in_abridged_plan_ = false;
    bool next_turn_wanted_ = false;  // A turn was asked for during that plan.
    size_t threads_ = 0;             // How many the last plan listed.
    uint64_t plan_cpu_ns_ = 0;
    uint64_t turn_ns_ = kShortestTurnNs;
    uint64_t pause_of_turn_ns_ = 0;  // What the last turn earned, if all runs are abridged.
    bool awaits_names_ = false;
    uint64_t usual_round_ns_ = 0;
    uint32_t stalled_rounds_ = 0;  // In a row.
};

}  // namespace rdt
