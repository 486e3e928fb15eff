// Works out each monitor's cache occupancy, with bounds that hold. Unlike bandwidth, occupancy is
// not a sum over an interval. A cache line stays counted under the RMID that filled it until it is
// evicted, however long ago that was. So a monitor's upper bound includes every RMID that it has
// ever run under, and its lower bound leaves out any line that someone else may have filled.
#pragma once

#include <boost/container/flat_map.hpp>
#include <map>
#include <tuple>
#include <vector>

#include "model/attribute.h"

namespace rdt {

// The occupancy counters under which one monitor may have cache lines.
struct Footprint {
    // One counter that the monitor has run under. A tenure is one assignment of a slot.
    struct Contact {
        uint64_t serial = 0;             // Group::serial, which detects reuse of the RMID.
        Reason lost_as = Reason::kNone;  // What to report if the group is removed.
        uint32_t tenure = 0;             // The last tenure in which it was the monitor's, or 0.
        uint64_t touches = 0;            // Equals Lines::touches until someone else runs there.
        std::optional<uint64_t> others;  // An upper bound on the bytes that others filled.
        bool mixed = false;              // Others ran there in the same rounds as the monitor.
    };
    boost::container::flat_map<std::pair<Rmid, DomainId>, Contact> contacts;
    Reason elsewhere = Reason::kNone;  // Why it may also have lines under counters not listed.
    bool anywhere = false;             // Those counters may include any slot.
    bool had_slot = false;             // It has run in a slot of its own.
    // If the monitor ran in a group with this serial or a later one, `contacts` lists that group.
    uint64_t first_serial = 0;
};

// Record a round. First call note_share() for each share of a monitor that has a footprint, and
// then call note_buckets() once.
void note_share(Footprint& footprint, const Share& share, const Groups& groups);
void note_buckets(const Interval& interval, Groups& groups, uint64_t round, uint64_t step);

// Call this when a slot is created or reassigned. It records that the cache lines now under the
// slot's RMID do not belong to the new owner. `sizes` is the size of each domain's L3.
void begin_tenure(Group& slot, std::span<const uint64_t> sizes, bool can_read, uint64_t step);

// Computes figures, one for each domain, after a round that read occupancy.
class OccupancyFigures {
public:
    OccupancyFigures(Groups& groups, std::span<const uint64_t> sizes, uint64_t step,
                     uint64_t round);

    std::vector<Figure> of_monitor(Footprint& footprint);
    // The occupancy of one group, or of the whole machine if `rmid` is empty.
    [[nodiscard]] std::vector<Figure> of_group(std::optional<Rmid> rmid) const;
    // The occupancy of everything but these monitors and groups.
    [[nodiscard]] std::vector<Figure> of_remainder(std::span<const Footprint* const> monitors,
                                                   std::span<const Rmid> groups) const;

private:
    [[nodiscard]] uint64_t surely_filled(const Group& slot, DomainId domain) const;
    const std::vector<uint64_t>& filled_in_slots(uint64_t first_serial);
    const std::vector<Figure>& without_contacts(const Footprint& footprint);
    [[nodiscard]] Figure figure_in(DomainId domain, Count count, uint64_t others,
                                   const Footprint& footprint) const;
    void drop_lost_contacts(Footprint& footprint) const;
    [[nodiscard]] Count count_of(Footprint::Contact& contact, const Group& group, DomainId domain,
                                 bool late) const;

    Groups& groups_;
    std::span<const uint64_t> sizes_;
    uint64_t step_;
    uint64_t round_;
    std::map<uint64_t, std::vector<uint64_t>> filled_;  // The results of filled_in_slots().
    // The results of without_contacts(), by all that it reads of a footprint.
    std::map<std::tuple<uint64_t, Reason, bool>, std::vector<Figure>> untouched_;
};

}  // namespace rdt
