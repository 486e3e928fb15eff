#include "analysis/history.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace rdt {
namespace {

// More intervals keep more detail of a long run, but cost memory and time at every verdict.
constexpr size_t kMaxIntervals = 512;
// The latest intervals are never merged, because an episode may be beginning in them. Protecting
// more leaves fewer for the rest of the run.
constexpr std::ptrdiff_t kRecent = 16;
// The distance between equal intervals. It makes short ones merge before long ones, and is small
// enough that any real difference outweighs it.
constexpr double kLeastDistance = 1e-4;

}  // namespace

void History::observe(const Record& record) {
    std::optional<IntervalStats> interval = collector_.observe(record);
    if (!interval) return;
    append(std::move(*interval));
    if (intervals_.size() <= kMaxIntervals) return;

    const auto nearest = std::min_element(distances_.begin(), distances_.end() - kRecent);
    const std::ptrdiff_t at = nearest - distances_.begin();
    distances_.erase(nearest);
    IntervalStats& merged = intervals_[at];
    merged.add(intervals_[at + 1]);
    merged.keep_largest();
    intervals_.erase(intervals_.begin() + at + 1);
    if (at > 0) distances_[at - 1] = distance(intervals_[at - 1], merged);
    distances_[at] = distance(merged, intervals_[at + 1]);
}

History History::followed_by(std::vector<IntervalStats> more) const {
    History longer = *this;
    for (IntervalStats& it : more) {
        it.count = 1;  // A window is one measurement, however often it was sampled.
        if (it.seconds > 0) longer.append(std::move(it));
    }
    return longer;
}

void History::append(IntervalStats interval) {
    if (!intervals_.empty()) distances_.push_back(distance(intervals_.back(), interval));
    intervals_.push_back(std::move(interval));
}

// Returns how much variance would be lost by merging two intervals, as in Ward's clustering.
double History::distance(const IntervalStats& a, const IntervalStats& b) const {
    if (in_range(a) != in_range(b)) return std::numeric_limits<double>::infinity();
    const auto apart = [](double x, double y) { return std::pow(std::log(x / y), 2); };
    const auto stretch = [](const IntervalStats& it) {
        return 1 + (it.delays.harm() / (it.busy + (kLeastDistance * it.seconds)));
    };
    const double negligible = negligible_traffic(a);
    return (kLeastDistance + apart(a.traffic.value() + negligible, b.traffic.value() + negligible) +
            apart(stretch(a), stretch(b)) + apart(1 + a.ipc.value(), 1 + b.ipc.value()) +
            apart(1 + a.clock.value(), 1 + b.clock.value()) +
            apart(1 + a.sibling.value(), 1 + b.sibling.value())) *
           a.seconds * b.seconds / (a.seconds + b.seconds);
}

bool History::in_range(const IntervalStats& interval) const {
    const uint64_t start_ns = collector_.header().time_ns;
    return range_.has_interval(std::max(interval.start_ns, start_ns) - start_ns,
                               std::max(interval.end_ns, start_ns) - start_ns);
}

IntervalStats History::sum(const Selection& chosen) const {
    IntervalStats all;
    for (size_t i = 0; i < chosen.size(); i++)
        if (chosen[i]) all.add(intervals_[i]);
    return all;
}

IntervalStats History::whole() const {
    IntervalStats sum;
    for (const IntervalStats& interval : intervals_)
        if (in_range(interval)) sum.add(interval);
    return sum;
}

bool History::begins_with(const IntervalStats& sum) const {
    return sum.count > 0 && sum.start_ns == intervals_.front().start_ns;
}

// A run's last interval is cut short, and may be too short to show harm that still goes on.
bool History::ends_with(const IntervalStats& sum) const {
    if (sum.count == 0) return false;
    const IntervalStats& last = intervals_.back();
    return sum.end_ns == last.end_ns ||
           (in_range(last) && sum.end_ns == last.start_ns &&
            2 * last.seconds * static_cast<double>(sum.count) < sum.seconds);
}

double History::cache_bytes() const {
    const std::vector<DomainInfo>& domains = collector_.header().domains;
    const bool known = !domains.empty() && domains.front().size_bytes > 0;
    return known ? static_cast<double>(domains.front().size_bytes) : kTypicalCacheBytes;
}

double History::negligible_traffic(const IntervalStats& interval) const {
    const auto step = static_cast<double>(collector_.header().unit_bytes.value_or(0));
    const double steps =
        Ratio{2 * step * static_cast<double>(interval.count), interval.busy}.value();
    return std::max(kHarmless * cache_bytes(), steps);
}

}  // namespace rdt
