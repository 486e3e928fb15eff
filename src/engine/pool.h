// The engine's slots: how many there may be, making them, and moving members in and out.
// Every change needs the exclusive resctrl lock.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "engine/groups.h"

namespace rdt {

class Pool {
public:
    Pool(Groups& groups, std::string engine, size_t cpus);

    // An explicit cap replaces the reserve that is otherwise left for others.
    [[nodiscard]] size_t capacity(std::optional<uint32_t> cap) const;
    [[nodiscard]] bool untracked(uint64_t since_ns) const;  // the hardware may have dropped bytes
    Result<Rmid> create(HomeId home);
    Result<> remove(Rmid slot);
    using SlotAction = Result<> (*)(const ResctrlFs&, const GroupEntry&,
                                    const std::vector<GroupEntry>&);
    void each_slot(SlotAction action);

    // The group that has each online CPU.
    void read_masks(const std::vector<Rmid>& cpu_slots);
    [[nodiscard]] const Group* group_of(int cpu) const { return groups_.at(group_of_[cpu]); }

    Result<> move_threads(std::vector<Move> moves);
    void move_cpus(std::span<const Move> moves);

private:
    [[nodiscard]] const Group* home_of(Rmid slot) const;
    [[nodiscard]] bool few_tracked() const;

    Groups& groups_;
    std::string engine_;
    bool tracks_few_;
    std::vector<Rmid> group_of_;
    uint64_t slots_made_ = 0;
};

}  // namespace rdt
