// Keeps a few RMIDs free for other programs, such as a container runtime that gives each container
// a monitoring group, and fails to start one if it cannot.
//
// An RMID that no group has is not always free: the kernel keeps it in limbo until its cache lines
// have gone, and looks once a second. So short-lived groups hold many more RMIDs than resctrl ever
// shows, and a slot that the engine gives back is free only a second or more later.
#pragma once

#include <map>

#include "engine/group_tracker.h"

namespace rdt {

// An RMID whose cache lines have gone leaves limbo within this time.
constexpr uint64_t kLimboNs = 2 * kSecond;

class RmidReserve {
public:
    // There is no reserve if the user has said how many RMIDs to take.
    RmidReserve(const EngineTime& time, bool wanted, Resctrl& resctrl, Schedule& schedule,
                const Groups& groups, const GroupTracker& tracker);

    // Asks for a plan if slots have to go. Nothing signals a group that came and went between two
    // ticks, so every tick calls this.
    void watch();
    // The most slots that there may be now.
    size_t capacity();
    // Whether the last capacity was lower because of RMIDs that are, or lately were, in limbo.
    [[nodiscard]] bool limbo_binds() const { return limbo_binds_; }

private:
    // The RMIDs in limbo, by who had them.
    struct Limbo {
        size_t others = 0;
        size_t returning = 0;  // They were slots a moment ago.
        size_t stuck = 0;      // They were slots, and their cache lines are slow to go.
    };

    Limbo count_limbo();
    size_t lowest_lately(size_t room);

    const EngineTime& time_;
    bool wanted_;
    Resctrl& resctrl_;
    Schedule& schedule_;
    const Groups& groups_;
    const GroupTracker& tracker_;

    std::map<Rmid, uint64_t> held_ns_;      // When each RMID was last seen to be a slot's.
    std::map<size_t, uint64_t> fallen_ns_;  // When the room for slots last fell to each number.
    size_t room_ = 0;
    uint64_t looked_ns_ = 0;
    bool limbo_binds_ = false;
};

}  // namespace rdt
