// A victim's whole run in bounded memory.
#pragma once

#include <vector>

#include "analysis/moment.h"
#include "records/time_range.h"

namespace rdt {

// Past a few hundred moments, the two in a row that are most alike become one. So the edges of an
// episode stay sharp, however long the calm around it.
class History {
public:
    // `range` is the part of the run that the question is about.
    explicit History(std::string victim, TimeRange range = {})
        : witness_(std::move(victim)), range_(range) {}

    // Give it every record in order, also those outside the range.
    void observe(const Record& record);

    [[nodiscard]] const Witness& witness() const { return witness_; }
    [[nodiscard]] const std::vector<Moment>& moments() const { return moments_; }
    [[nodiscard]] bool in_range(const Moment& moment) const;
    [[nodiscard]] double cache_bytes() const;
    // Traffic per CPU second that is too little to matter, or to be told from the counters' steps.
    [[nodiscard]] double slight_traffic(const Moment& moment) const;

private:
    [[nodiscard]] double distance(const Moment& a, const Moment& b) const;

    Witness witness_;
    TimeRange range_;
    std::vector<Moment> moments_;
    std::vector<double> distances_;  // from each moment to the next
};

}  // namespace rdt
