// A model of what a victim's instructions cost, which says what they would have cost unharmed:
//
//   cycles per instruction = base + what a busy SMT sibling adds + misses per instruction x latency
//
// The latency rises with the share of remote memory and with the neighbours' load on the memory. It
// is fixed in nanoseconds, so at a lower clock it takes fewer cycles.
//
// With a PMU, the coefficients are fitted to the run by Bayesian linear regression. They begin at
// what is typical of servers, and move as far as the run's figures, given their noise, can tell.
// Without a PMU they stay typical, and are good only for ranking causes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/episode.h"

namespace rdt {

// A guess from traffic puts at most this share of a program's time down to misses, because one that
// has more is helped by prefetching. A higher share magnifies every wobble of a streamer's traffic.
constexpr double kMostStalled = 0.5;

// How the victim ran in one interval.
struct Conditions {
    // Without a PMU, an "instruction" is the work of one cycle, and these two are inferred from the
    // victim's traffic.
    double cpi = 1;
    double misses = 0;  // Per instruction.
    double sibling = 0;
    double own_sibling = 0;
    double remote = 0;
    double load = 0;   // The neighbours' traffic, as a share of its peak in the run.
    double clock = 1;  // As a share of the usual one.
};

class CpiModel {
public:
    enum Term : uint8_t { kBase, kSibling, kLatency, kRemote, kLoad, kTerms };
    using Terms = std::array<double, kTerms>;

    // `load` is the neighbours' traffic. `clock` is the share of the usual one, where it is lower.
    CpiModel(const History& history, const Series& load, const Series& clock);

    [[nodiscard]] bool is_fitted() const { return fitted_; }
    // There is an entry for each interval. It is absent if the victim hardly ran.
    [[nodiscard]] const std::vector<std::optional<Conditions>>& conditions() const {
        return conditions_;
    }

    [[nodiscard]] Selection known() const;  // The intervals that have an entry.
    [[nodiscard]] Series series(const std::function<double(const Conditions&)>& figure) const;

    [[nodiscard]] double cpi(const Conditions& it) const;
    [[nodiscard]] double error(const Conditions& it) const;  // The standard error of cpi().
    [[nodiscard]] double noise() const { return noise_; }    // Of one interval's CPI, as a share.
    // The cycles that a miss takes while no neighbour loads the memory.
    [[nodiscard]] double idle_latency(const Conditions& it) const;
    // How many standard errors a term's coefficient is above 0. Without a fit, that is 0.
    [[nodiscard]] double certainty(Term term) const;

private:
    void fit(const History& history);

    bool fitted_ = false;
    std::vector<std::optional<Conditions>> conditions_;
    Terms coefficients_{};
    std::array<Terms, kTerms> covariance_{};
    double noise_ = 0;
};

// The seconds for which a typical program stalls for each byte of its memory traffic.
double typical_stall(const Ratio& clock, double cache_bytes);
double typical_stall(const History& history);

}  // namespace rdt
