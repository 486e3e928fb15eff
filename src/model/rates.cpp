#include "model/rates.h"

#include <algorithm>
#include <cmath>

namespace rdt {
namespace {

// As fractions of a rate, squared: how far it drifts in a second, and how far one bucket strays
// from it. A short one strays further.
constexpr double kDrift = 0.03;
constexpr double kBurst = 0.1;
constexpr double kShortNs = 1e6;
constexpr double kSurprise = 3 * 3;  // standard deviations, squared

double sum(const PerCounter<double>& values) { return values[kTotal] + values[kLocal]; }

// One cell's term of a bucket's equation.
struct Term {
    const Rate* rate = nullptr;  // none: it has never been measured
    double ns = 0;
    double variance = 0;  // of the rate, by now
    double weight = 0;    // the variance of its bytes
};

struct Equation {
    std::vector<Term> terms;
    PerCounter<double> unexplained{};
    double weight = 0;
    double unrated_ns = 0;
    bool surprising = false;
};

void gather(const Bucket& bucket, std::vector<Estimate>& estimates) {
    estimates.clear();
    for (const Slice& slice : bucket.slices)
        if (!slice.idle && slice.ns > 0) estimates.push_back({slice.cell, slice.ns});
    std::ranges::sort(estimates, {}, &Estimate::cell);
    size_t kept = 0;
    for (const Estimate& estimate : estimates) {
        if (kept > 0 && estimates[kept - 1].cell == estimate.cell)
            estimates[kept - 1].busy_ns += estimate.busy_ns;
        else
            estimates[kept++] = estimate;
    }
    estimates.resize(kept);
}

Equation equation_of(const Bucket& bucket, std::span<const Estimate> estimates,
                     const Membership& membership, uint64_t now_ns) {
    Equation equation;
    for (const Counter counter : kBandwidth)
        equation.unexplained[counter] =
            static_cast<double>(bucket.bytes[counter].value.value_or(0));
    double squares = 0;
    for (const Estimate& estimate : estimates) {
        Term& term = equation.terms.emplace_back(Term{.ns = static_cast<double>(estimate.busy_ns)});
        const Cell* cell = membership.cell(estimate.cell);
        if (cell == nullptr || !cell->rate.known()) {
            equation.unrated_ns += term.ns;
            continue;
        }
        const Rate& rate = *(term.rate = &cell->rate);
        const double square = sum(rate.per_ns) * sum(rate.per_ns);
        term.variance = rate.variance + (kDrift * square * 1e-9 *
                                         static_cast<double>(saturating_sub(now_ns, rate.time_ns)));
        term.weight =
            ((term.variance * term.ns) + (kBurst * square * (term.ns + kShortNs))) * term.ns;
        equation.weight += term.weight;
        squares += term.ns * term.ns;
        for (const Counter counter : kBandwidth)
            equation.unexplained[counter] -= rate.per_ns[counter] * term.ns;
    }

    // Someone has changed its ways. It could be anyone, even a cell that has moved nothing so far.
    const double miss = sum(equation.unexplained);
    equation.surprising = equation.unrated_ns == 0 && miss * miss > kSurprise * equation.weight;
    if (!equation.surprising) return equation;
    const double added = ((miss * miss) - equation.weight) / squares;
    for (Term& term : equation.terms) {
        term.variance += added;
        term.weight += added * term.ns * term.ns;
    }
    equation.weight = miss * miss;
    return equation;
}

}  // namespace

void estimate(const Bucket& bucket, const Membership& membership, uint64_t now_ns,
              std::vector<Estimate>& estimates) {
    gather(bucket, estimates);
    const Equation equation = equation_of(bucket, estimates, membership, now_ns);
    for (const Counter counter : kBandwidth) {
        const Figure& counted = bucket.bytes[counter];
        if (!counted.value && !counted.high) continue;
        const double unexplained = counted.value ? equation.unexplained[counter] : 0;
        double all = 0;
        for (size_t i = 0; i < estimates.size(); i++) {
            const Term& term = equation.terms[i];
            double bytes = term.rate == nullptr ? unexplained * term.ns / equation.unrated_ns
                                                : term.rate->per_ns[counter] * term.ns;
            if (equation.unrated_ns == 0 && equation.weight > 0)
                bytes += unexplained * term.weight / equation.weight;
            all += estimates[i].bytes[counter] = std::max(bytes, 0.0);
            estimates[i].guessed = term.rate == nullptr && estimates[i].cell != kNoCell &&
                                   (estimates.size() > 1 || !counted.value);
        }
        for (Estimate& estimate : estimates)
            if (counted.value && all > 0)
                estimate.bytes[counter] *= static_cast<double>(*counted.value) / all;
    }
}

void learn_rates(const Interval& interval, Membership& membership, uint64_t now_ns) {
    // Its own buckets tell a cell's rate best together, as it may be far busier in one domain.
    std::unordered_map<CellId, std::pair<Slice, Bucket>> alone;
    std::vector<Estimate> estimates;
    const auto learn = [&](const Bucket& bucket) {
        const Equation equation = equation_of(bucket, estimates, membership, now_ns);
        const bool sole = estimates.size() == 1;
        if (equation.unrated_ns > 0 && !sole) return;
        for (size_t i = 0; i < estimates.size(); i++) {
            const Term& term = equation.terms[i];
            Rate& rate = membership.cells.at(estimates[i].cell).rate;
            const double share =
                equation.weight > 0 ? term.variance * term.ns * term.ns / equation.weight : 0;
            // A first measurement is taken as it is, and so is one that breaks with the past.
            const bool anew = sole && (!rate.known() || rate.suspect || equation.surprising);
            for (const Counter counter : kBandwidth)
                rate.per_ns[counter] = std::max(
                    0.0, rate.per_ns[counter] +
                             ((anew ? 1 : share) * equation.unexplained[counter] / term.ns));
            rate.variance =
                anew ? kBurst * std::pow(sum(rate.per_ns), 2) * (1 + (kShortNs / term.ns))
                     : term.variance * (1 - share);
            rate.time_ns = now_ns;
            rate.suspect =
                !sole && (rate.suspect || (equation.surprising && sum(equation.unexplained) > 0));
            if (sole) rate.measured_ns += term.ns;
        }
    };

    for (const Bucket& bucket : interval.buckets) {
        const Hole& hole = interval.holes[bucket.domain];
        if (!bucket.bytes[kTotal].value || !bucket.bytes[kLocal].value ||
            hole.reason != Reason::kNone || hole.in_cgroups)
            continue;
        gather(bucket, estimates);
        if (estimates.empty() || membership.cell(estimates.front().cell) == nullptr) continue;
        if (estimates.size() > 1) {
            learn(bucket);
            continue;
        }
        auto& [slice, sum] = alone[estimates.front().cell];
        slice.ns += estimates.front().busy_ns;
        for (const Counter counter : kBandwidth)
            sum.bytes[counter].value =
                sum.bytes[counter].value.value_or(0) + bucket.bytes[counter].value.value_or(0);
    }
    for (const auto& [cell, measured] : alone) {
        estimates = {{cell, measured.first.ns}};
        learn(measured.second);
    }
}

}  // namespace rdt
