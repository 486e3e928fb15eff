// The statistics of pauses: how much worse does the victim do with some neighbours than without?
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/interval_stats.h"

namespace rdt {

// The best measure comes first.
enum class Measure : uint8_t {
    kProbe,
    kSpeed,  // The time for which it ran or waited, per instruction.
    kWait,   // The same per CPU second.
    // Without a PMU, traffic per CPU second stands in for speed. It rises when the victim loses its
    // cache, and falls when the same misses take longer.
    kMoreTraffic,
    kLessTraffic,
};

// A slowdown: 0.3 means that the work takes 30% longer. For kMoreTraffic it is only a rough guess.
struct HarmEstimate {
    Measure measure = Measure::kSpeed;
    double value = 0;
    double low = 0;
    double high = 0;
};

HarmEstimate share_of(const HarmEstimate& harm, double share);

// Pairs of windows, one with the neighbours in question running, and one with them paused. The two
// of a pair are close in time, so that a slow drift of the victim's load cancels out.
class Contrast {
public:
    Contrast() = default;
    explicit Contrast(double cache_bytes) : cache_bytes_(cache_bytes) {}

    void add(const IntervalStats& with, const IntervalStats& without);

    [[nodiscard]] size_t rounds() const { return pairs_.size(); }
    [[nodiscard]] const IntervalStats& with() const { return with_; }
    [[nodiscard]] const IntervalStats& without() const { return without_; }
    [[nodiscard]] std::vector<IntervalStats> windows() const;

    // Returns nothing unless at least `least` windows on each side have the measure. Each bound is
    // wrong with a probability of half of `tails`.
    [[nodiscard]] std::optional<HarmEstimate> estimate(Measure measure, double tails,
                                                       size_t least = 2) const;
    // Returns the estimates of all measures that apply, the best measure first.
    [[nodiscard]] std::vector<HarmEstimate> estimates(double tails, size_t least = 2) const;

    // Returns the reported estimate of kSpeed or kWait as it is for `period`, which has other time
    // in which the neighbours ran besides the windows of the pairs.
    [[nodiscard]] std::optional<HarmEstimate> estimate_for(Measure measure,
                                                           const IntervalStats& period) const;

    // Whether the neighbours in question fill too little of the victim's ways to make it miss more.
    [[nodiscard]] bool misses_are_its_own() const;
    // Whether they move enough data to load the memory at all, or cannot be measured.
    [[nodiscard]] bool may_load_memory() const;

    // Roughly how much slower the victim is for moving so many more bytes per CPU second.
    [[nodiscard]] double cost_of_traffic(double bytes) const;

private:
    [[nodiscard]] bool is_throttled() const;
    [[nodiscard]] bool they_hold_its_cpus() const;
    [[nodiscard]] bool counts_waits() const;
    [[nodiscard]] bool is_paced_by_misses() const;
    using Reader = std::function<Ratio(const IntervalStats&)>;
    [[nodiscard]] Reader reader_of(Measure measure) const;
    [[nodiscard]] std::optional<HarmEstimate> compare(Measure measure, const Reader& read,
                                                      double tails, size_t least) const;
    [[nodiscard]] std::optional<HarmEstimate> speed_at_equal_misses(const IntervalStats& with,
                                                                    double tails) const;
    [[nodiscard]] bool is_sharper_at_equal_misses() const;

    double cache_bytes_ = 0;
    std::vector<std::pair<IntervalStats, IntervalStats>> pairs_;
    IntervalStats with_;
    IntervalStats without_;
};

}  // namespace rdt
