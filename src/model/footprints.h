// Occupancy. It is a level, not a sum over time: a bucket's lines are those filled under its RMID,
// however long ago. So a monitor's bounds count every bucket that it has ever touched.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "model/attribute.h"
#include "model/sampler.h"

namespace rdt {

class Footprints {
public:
    explicit Footprints(CounterReader& reader) : reader_(reader) {}

    // A group is new to us, or a slot has changed hands: the lines it has now are no monitor's.
    void begin_group(Rmid rmid, GroupKind kind, Rmid control, size_t domains);
    void end_group(Rmid rmid) { groups_.erase(rmid); }

    void begin_monitor(MonitorId monitor) { monitors_[monitor] = {}; }
    // It ran before it began, so no bucket bounds its lines.
    void set_late(MonitorId monitor) { monitors_[monitor].unbounded = Reason::kLateAttach; }
    void end_monitor(MonitorId monitor) { monitors_.erase(monitor); }

    // Reads the slots before the round's last snapshot, so that the ledger says who filled them.
    void read_slots(const std::vector<Slice>& slices);

    // Takes in a round. Levels are then read at most once until the next.
    void note(const Interval& interval, const Attribution& attribution);

    // By domain.
    std::vector<Figure> of_monitor(MonitorId monitor, size_t domains);
    std::vector<Figure> of_group(std::optional<Rmid> rmid, size_t domains);  // none: every group
    std::vector<Figure> of_remainder(const std::vector<MonitorId>& monitors,
                                     const std::vector<Rmid>& groups, size_t domains);

private:
    struct Level {
        Reading reading;
        uint64_t read_in = 0;  // a round
        uint64_t touches = 0;  // rounds in which anything ran in it
        bool touched = false;  // since it was read
    };
    struct Group {
        GroupKind kind = GroupKind::kUnknown;
        Rmid control = 0;
        uint64_t generation = 0;
        std::vector<Level> levels;
    };
    struct Contact {
        uint64_t generation = 0;
        uint64_t own_touches = 0;         // equals Level::touches while no one else has run in it
        std::optional<uint64_t> residue;  // at most this much was there before the monitor
        bool home = false;
    };
    struct Footprint {
        std::map<std::pair<Rmid, DomainId>, Contact> contacts;
        Reason unbounded = Reason::kNone;
    };

    Level* level_at(Rmid rmid, DomainId domain);
    Reading read(Rmid rmid, DomainId domain);

    CounterReader& reader_;
    std::map<Rmid, Group> groups_;
    std::unordered_map<MonitorId, Footprint> monitors_;
    std::map<std::pair<Rmid, DomainId>, Reading> next_readings_;
    std::map<std::pair<Rmid, DomainId>, Reading> readings_;  // from read_slots(), for this round
    uint64_t round_ = 1;
    uint64_t generation_ = 0;
};

}  // namespace rdt
