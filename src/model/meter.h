// A Meter accumulates one monitor's figures, both for the current sample and for the summary of its
// whole life. Bounds are only ever added up. The summary's estimated values, unlike its bounds, can
// be revised when later turns show a cell's rate better.
#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>
#include <span>
#include <vector>

#include "model/attribute.h"
#include "records/records.h"

namespace rdt {

// What a sample is to show.
struct SampleForm {
    const Events& events;
    std::span<const DomainInfo> domains;
    // Leave out the domains in which the monitor has never run, and has had no bytes or cache
    // lines.
    bool abridged = false;
};

class Meter {
public:
    // Call add() for each result of a round, and then close_round().
    void add(DomainId domain, const Tally& tally);
    void add(const Share& share);
    void add(const Guess& guess);
    // Records that any number of bytes may have gone uncounted, which removes the upper bound.
    void add_gap(DomainId domain, Reason reason);
    void close_round();

    // Records the occupancy of each domain. `weight_ns` is the time that the reading stands for in
    // the mean. `abridged` is as in SampleForm.
    void set_occupancy(const std::vector<Figure>& occupancy, uint64_t now_ns, uint64_t weight_ns,
                       bool abridged);

    // Recomputes the summary's estimates from the cells' current rates. Cells that have been
    // measured for no more than `min_ns` are left for a later call.
    void revise(const Membership& membership, double min_ns, uint64_t now_ns);

    // These fill in the sample's usage, in total and by domain. take_interval() also starts the
    // next interval.
    void take_interval(Sample& sample, const SampleForm& form);
    void summarize(Sample& sample, const SampleForm& form) const;

private:
    // The last, mean and peak occupancy over some time.
    struct History {
        Figure last = Figure::unavailable(Reason::kParked);
        double area = 0;  // The integral of occupancy over time.
        double ns = 0;
        uint64_t peak = 0;

        void add(const Figure& figure, uint64_t weight_ns);
        [[nodiscard]] Occupancy occupancy(bool rising) const;
    };
    // The sums over one period: the current interval, or the monitor's life.
    struct Span {
        // Only for the domains in which the monitor ran, or had a slot that counted.
        boost::container::flat_map<DomainId, Tally> tallies;
        History total;
        boost::container::flat_map<DomainId, History> histories;
        History left_out;  // That of a domain which an abridged sample leaves out.
        // For each counter, the number of its last bucket that ended with read skew.
        boost::container::flat_map<std::pair<Rmid, DomainId>, uint64_t> skewed;
    };

    void describe(const Span& span, Sample& sample, const SampleForm& form) const;

    std::vector<std::pair<DomainId, Tally>> round_;
    Span interval_;
    Span life_;
    boost::container::flat_set<DomainId> present_;  // The domains that an abridged sample shows.
    // The guesses that can still be revised.
    boost::container::flat_map<std::pair<CellId, DomainId>, Guess> guesses_;
    uint64_t revised_ns_ = 0;
    // `rising_` compares the occupancy with `reference_`, which is at least half a second old.
    // `next_reference_` replaces that once it is old enough itself.
    uint64_t reference_ = 0;
    uint64_t next_reference_ = 0;
    uint64_t next_reference_ns_ = 0;
    bool rising_ = false;
};

}  // namespace rdt
