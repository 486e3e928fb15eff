// Finds what makes a victim's work take more CPU time: a lost cache, a loaded memory, a busy SMT
// sibling, remote memory or a lower clock.
//
// The last three are measured directly. The first two are not: RDT and the PMU show who uses how
// much, but not who evicts or delays whom. So a neighbour is accused of those only if its traffic
// rose, and the victim got worse just then. One that never changes can only be a candidate.
//
// analysis/stall_costs.h then says what each factor costs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/pressure.h"
#include "analysis/slow_clock.h"
#include "analysis/stall_costs.h"

namespace rdt {

class StallFinder {
public:
    StallFinder(const History& history, std::optional<SlowClock> slow_clock);

    // Returns the factors that do enough harm within the history's range.
    [[nodiscard]] std::vector<TimedFactor> factors() const;
    // Returns those that do less, but were measured. They have no culprits.
    [[nodiscard]] std::vector<TimedFactor> minor_factors() const;
    // Returns nothing without a PMU.
    [[nodiscard]] std::optional<Stalls> measure(const Selection& during) const;
    // Returns the factors that no pause takes away, with what each costs the victim in `paused`.
    [[nodiscard]] std::vector<Factor> lasting_factors(const IntervalStats& paused) const;
    // Returns the share of its CPU time for which it waits for its misses.
    [[nodiscard]] double stalled_share(const Selection& during) const;
    [[nodiscard]] const std::optional<SlowClock>& slow_clock() const { return slow_clock_; }
    // Adds a factor if the victim got worse at some time, and no neighbour accounts for that.
    void find_own_change(bool beside_other_harm);
    // Returns the neighbours that may harm it unseen, the likeliest first. If some harm is
    // `unexplained`, no heavy neighbour is left out.
    [[nodiscard]] std::vector<std::string> candidates(const Selection& during,
                                                      bool unexplained) const;

private:
    [[nodiscard]] double usual(const Episode& episode, double Conditions::* field) const;
    [[nodiscard]] Episode all_along() const;
    [[nodiscard]] Series log_misses() const;
    [[nodiscard]] Series log_latency() const;
    [[nodiscard]] double own_rise(const Episode& episode) const;
    [[nodiscard]] double typical_stalls(const Selection& during) const;

    void add_slow_clock(Episode episode);
    void find_sibling();
    void find_remote();
    void find_cache();
    void find_bandwidth();
    StallFactor& add(Factor factor, Episode episode, Cure cure);
    void add_on_misses(Factor factor, Episode episode);
    [[nodiscard]] std::optional<TimedFactor> find_worsening(Series figure, double factor,
                                                            bool only_clear) const;
    [[nodiscard]] TimedFactor worsening(const Series& figure, Episode episode) const;
    [[nodiscard]] bool is_own_work(const Episode& episode) const;
    void add_unmodelled(Factor factor, Episode episode, const Series& log_cost);
    [[nodiscard]] bool is_harmful(const TimedFactor& it, double least) const;

    const History& history_;
    Pressure ways_;
    Pressure memory_;
    std::optional<SlowClock> slow_clock_;
    CpiModel model_;
    StallFactors found_;
    Selection explained_;  // The intervals in which a factor raised its misses, even harmlessly.
};

}  // namespace rdt
