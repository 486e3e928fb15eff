// Keeps a victim's whole run in bounded memory.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "analysis/collector.h"
#include "records/time_range.h"

namespace rdt {

// The size of a server's L3, for a header that has none. It only scales the thresholds.
constexpr double kTypicalCacheBytes = 32 << 20;

// Some of a history's intervals: it has an entry for each of them.
using Selection = std::vector<bool>;

inline bool any(const Selection& chosen) { return std::ranges::count(chosen, true) > 0; }

// Past a few hundred intervals, the two consecutive ones that are most alike are merged. So the
// edges of an episode stay sharp, however long the healthy time around it is.
class History {
public:
    // `range` is the part of the run that the question is about.
    explicit History(std::string victim, TimeRange range = {})
        : collector_(std::move(victim)), range_(range) {}

    // Give it every record in order, including those outside the range.
    void observe(const Record& record);
    // Returns a copy that goes on with the windows of an experiment. It merges none of them.
    [[nodiscard]] History followed_by(std::vector<IntervalStats> more) const;

    [[nodiscard]] const Collector& collector() const { return collector_; }
    [[nodiscard]] const std::vector<IntervalStats>& intervals() const { return intervals_; }
    [[nodiscard]] bool in_range(const IntervalStats& interval) const;
    [[nodiscard]] IntervalStats sum(const Selection& chosen) const;
    // Returns the sum of the intervals in the range.
    [[nodiscard]] IntervalStats whole() const;
    // Whether a sum of intervals includes the run's first one, or reaches to the end of the run.
    [[nodiscard]] bool begins_with(const IntervalStats& sum) const;
    [[nodiscard]] bool ends_with(const IntervalStats& sum) const;
    [[nodiscard]] double cache_bytes() const;

private:
    void append(IntervalStats interval);
    // The traffic per CPU second that is too small to matter, or to be told from the counters'
    // steps.
    [[nodiscard]] double negligible_traffic(const IntervalStats& interval) const;
    [[nodiscard]] double distance(const IntervalStats& a, const IntervalStats& b) const;

    Collector collector_;
    TimeRange range_;
    std::vector<IntervalStats> intervals_;
    std::vector<double> distances_;  // How much each interval differs from the next.
};

}  // namespace rdt
