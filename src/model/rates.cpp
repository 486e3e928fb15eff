#include "model/rates.h"

#include <algorithm>
#include <cmath>

namespace rdt {
namespace {

// How fast measurements fade.
constexpr double kLatelyNs = 0.3e9;
constexpr double kUsuallyNs = 30e9;
// A surplus of so many times what all its cells could stray by means that one has changed its ways.
constexpr double kSurprise = 6;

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

struct Equation {
    std::vector<const Rate*> rates;  // none for one that has never been measured
    std::vector<double> parts;       // of the surplus
    PerCounter<double> surplus{};    // over what the rates explain; it may be negative
    bool all_rated = true;
    bool surprising = false;
};

Equation equation_of(const Bucket& bucket, std::span<const Estimate> estimates,
                     const Membership& membership) {
    Equation equation;
    for (const Counter counter : kBandwidth)
        equation.surplus[counter] = static_cast<double>(bucket.bytes[counter].value.value_or(0));
    double variance = 0;
    for (const Estimate& estimate : estimates) {
        const Cell* cell = membership.cell(estimate.cell);
        const Rate* rate = cell != nullptr && cell->rate.known() ? &cell->rate : nullptr;
        const auto ns = static_cast<double>(estimate.busy_ns);
        equation.rates.push_back(rate);
        equation.all_rated = equation.all_rated && rate != nullptr;
        variance +=
            equation.parts.emplace_back(rate == nullptr ? 0 : std::pow(rate->usual() * ns, 2));
        for (const Counter counter : kBandwidth)
            equation.surplus[counter] -= rate == nullptr ? 0 : rate->lately.per_ns[counter] * ns;
    }
    equation.surprising =
        equation.all_rated && std::ranges::max(equation.surplus) > kSurprise * std::sqrt(variance);

    // Those of whom nothing is known share it by time. After a surprise, that is everyone.
    double all = 0;
    for (size_t i = 0; i < estimates.size(); i++) {
        const auto ns = static_cast<double>(estimates[i].busy_ns);
        if (equation.surprising || !equation.all_rated)
            equation.parts[i] = equation.surprising || equation.rates[i] == nullptr ? ns : 0;
        all += equation.parts[i];
    }
    for (double& part : equation.parts) part = all > 0 ? part / all : 0;
    return equation;
}

double straying(const Rate& rate, double per_ns) {
    return per_ns > 0 || rate.usual() > 0 ? (per_ns - rate.usual()) / (per_ns + rate.usual()) : 0;
}

void measure(Rate& rate, Persistence& persistence, const Estimate& alone, uint64_t now_ns) {
    const auto age_ns = static_cast<double>(now_ns - std::exchange(rate.time_ns, now_ns));
    const auto ns = static_cast<double>(alone.busy_ns);
    if (rate.known() && age_ns > kLatelyNs)
        persistence.add(rate.strayed, straying(rate, std::ranges::max(alone.bytes) / ns));
    for (const auto& [mean, memory_ns] :
         {std::pair(&rate.lately, kLatelyNs), {&rate.usually, kUsuallyNs}}) {
        const double kept_ns = mean->ns * std::exp(-age_ns / memory_ns);
        mean->ns = kept_ns + ns;
        for (const Counter counter : kBandwidth)
            mean->per_ns[counter] =
                ((mean->per_ns[counter] * kept_ns) + alone.bytes[counter]) / mean->ns;
    }
    rate.strayed = straying(rate, std::ranges::max(rate.lately.per_ns));
    // A brief turn that strays may be chance, such as an interrupt charged to the task.
    const double trust = std::clamp(rate.lately.ns / kLatelyNs, persistence.trust(), 1.0);
    for (const Counter counter : kBandwidth)
        rate.lately.per_ns[counter] =
            std::lerp(rate.usually.per_ns[counter], rate.lately.per_ns[counter], trust);
    rate.measured_ns += ns;
    rate.suspect = false;
}

// Each cell is expected to keep up its part of the surplus, until it is measured again.
void learn_from_shared(const Bucket& bucket, std::span<const Estimate> estimates,
                       Membership& membership) {
    const Equation equation = equation_of(bucket, estimates, membership);
    for (size_t i = 0; equation.all_rated && i < estimates.size(); i++) {
        Rate& rate = membership.cells.at(estimates[i].cell).rate;
        rate.suspect = rate.suspect || equation.surprising;
        const double part = equation.surprising ? 0 : equation.parts[i];
        for (const Counter counter : kBandwidth) {
            double& per_ns = rate.lately.per_ns[counter];
            per_ns = std::max(0.0, per_ns + (part * equation.surplus[counter] /
                                             static_cast<double>(estimates[i].busy_ns)));
        }
    }
}

}  // namespace

void Persistence::add(double before, double after) {
    constexpr double kKept = 0.999;
    repeated = (kKept * repeated) + (before * after);
    strayed = (kKept * strayed) + (before * before);
}

// Full where half comes back: a straying lasts for longer than it takes to see it again.
double Persistence::trust() const {
    return strayed > 0 ? std::clamp(2 * repeated / strayed, 0.0, 1.0) : 0;
}

void estimate(const Bucket& bucket, const Membership& membership,
              std::vector<Estimate>& estimates) {
    gather(bucket, estimates);
    const Equation equation = equation_of(bucket, estimates, membership);
    for (const Counter counter : kBandwidth) {
        const Figure& counted = bucket.bytes[counter];
        if (!counted.value && !counted.high) continue;
        double all = 0;
        for (size_t i = 0; i < estimates.size(); i++) {
            const Rate* rate = equation.rates[i];
            const double expected = rate == nullptr ? 0
                                                    : rate->lately.per_ns[counter] *
                                                          static_cast<double>(estimates[i].busy_ns);
            const double surplus =
                counted.value ? equation.surplus[counter] * equation.parts[i] : 0;
            all += estimates[i].bytes[counter] = std::max(expected + surplus, 0.0);
            estimates[i].guessed = rate == nullptr && estimates[i].cell != kNoCell &&
                                   (estimates.size() > 1 || !counted.value);
        }
        for (Estimate& estimate : estimates)
            if (counted.value && all > 0)
                estimate.bytes[counter] *= static_cast<double>(*counted.value) / all;
    }
}

void learn_rates(const Interval& interval, Membership& membership, uint64_t now_ns) {
    std::vector<Estimate> estimates;
    for (const Bucket& bucket : interval.buckets) {
        const Hole& hole = interval.holes[bucket.domain];
        if (!bucket.bytes[kTotal].value || !bucket.bytes[kLocal].value ||
            hole.reason != Reason::kNone || hole.in_cgroups)
            continue;
        gather(bucket, estimates);
        if (estimates.size() > 1) learn_from_shared(bucket, estimates, membership);
        if (estimates.size() != 1 || estimates[0].cell == kNoCell) continue;
        for (const Counter counter : kBandwidth)
            estimates[0].bytes[counter] =
                static_cast<double>(bucket.bytes[counter].value.value_or(0));
        measure(membership.cells.at(estimates[0].cell).rate, membership.persistence, estimates[0],
                now_ns);
    }
}

}  // namespace rdt
