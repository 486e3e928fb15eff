// A round reads the counters between two ledger snapshots, and credits every monitor's meter.
#pragma once

#include "engine/journal.h"
#include "engine/pool.h"

namespace rdt {

class Rounds {
public:
    Rounds(Roster& roster, Cells& cells, Groups& groups, const Domains& domains, Journal& journal,
           const Pool& pool)
        : roster_(roster),
          cells_(cells),
          groups_(groups),
          domains_(domains),
          journal_(journal),
          pool_(pool) {}

    struct Orders {
        bool thorough = false;
        bool levels = false;        // read occupancy too
        std::vector<Rmid> leaving;  // as in Sampler::Wishes
    };
    // Returns whether groups came or went meanwhile.
    bool run(Orders orders);

    [[nodiscard]] uint64_t count() const { return count_; }
    [[nodiscard]] uint64_t time_ns() const { return time_ns_; }  // up to which the meters have time
    [[nodiscard]] const Rates& rates() const { return rates_; }

private:
    void find_group_monitors();
    [[nodiscard]] Sampler::Wishes wishes_for(const std::vector<Slice>& slices, Orders orders) const;
    void credit(const Interval& interval, const Attribution& attribution);
    void report_gaps(const Attribution& attribution);
    std::vector<Figure> levels_of(Monitor& monitor);

    Roster& roster_;
    Cells& cells_;
    Groups& groups_;
    const Domains& domains_;
    Journal& journal_;
    const Pool& pool_;
    Rates rates_;
    uint64_t count_ = 1;
    uint64_t time_ns_ = 0;
};

}  // namespace rdt
