#include "analysis/cpi_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/matrix.h"

namespace rdt {
namespace {

// These four describe a typical server. They are where a fit begins, each give or take about its
// own size, so they matter only where the run itself says little.
//
// Memory takes 100 to 120 ns, and a program has about four misses in flight.
constexpr double kTypicalStallPerMiss = 30e-9;
// The way to memory leads through the core and its caches, so however slow the clock, a miss takes
// at least this many cycles.
constexpr double kLeastCyclesPerMiss = 50;
// Two threads on a core do a third more than one, so each computes half as long again.
constexpr double kTypicalSiblingCost = 0.5;
// Another socket's memory takes about 140 ns where local memory takes 85.
constexpr double kTypicalRemoteCost = 0.65;

// The model is never trusted to within less than this share of an interval's CPI. Less would take
// its own imperfections for effects, and more would let the typical values overrule a quiet run.
constexpr double kLeastNoise = 0.01;
// Each pass of the fit takes its noise, and the scale of its priors, from the last. They have
// settled after this many.
constexpr int kPasses = 6;

using Terms = CpiModel::Terms;

// Queues grow faster than the load on them, hence its square. A share of the time beside a sibling
// is a smaller share of the instructions, because they run more slowly there.
Terms terms_of(const Conditions& it) {
    const double beside = std::min(it.sibling + it.own_sibling, 1.0);
    return {1, beside / (1 + (kTypicalSiblingCost * (1 - beside))), it.misses * it.clock,
            it.misses * it.remote * it.clock, it.misses * it.load * it.load * it.clock};
}

double dot(const Terms& a, const Terms& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Load is not expected to cost anything until the run shows that it does.
Terms typical(double base, double latency) {
    return {base, kTypicalSiblingCost * base, latency, kTypicalRemoteCost * latency, 0};
}

}  // namespace

// A slow machine, such as an emulator, shows in its clock. Without a PMU, an L3 that is smaller
// than a server's is taken to come with a memory that is that much slower.
double typical_stall(const Ratio& clock, double cache_bytes) {
    const double seconds = clock.value() > 0
                               ? kLeastCyclesPerMiss / clock.value()
                               : kTypicalStallPerMiss * kTypicalCacheBytes / cache_bytes;
    return std::max(seconds, kTypicalStallPerMiss) / kBytesPerMiss;
}

double typical_stall(const History& history) {
    Ratio clock;
    for (const IntervalStats& it : history.intervals()) clock.add(it.clock);
    return typical_stall(clock, history.cache_bytes());
}

CpiModel::CpiModel(const History& history, const Series& load, const Series& clock)
    : fitted_(std::ranges::any_of(history.intervals(), [](const IntervalStats& it) {
          return it.runs() && it.ipc.known();
      })) {
    const double stall = typical_stall(history);
    // A load that is too small to fill a queue must not look like a full one to the fit.
    const double peak = std::max(std::ranges::max(load).value_or(0), kMinorShare / stall);
    coefficients_ = typical(1, 1);
    for (size_t i = 0; i < history.intervals().size(); i++) {
        const IntervalStats& interval = history.intervals()[i];
        std::optional<Conditions>& slot = conditions_.emplace_back();
        if (!interval.runs() || interval.ipc.known() != fitted_) continue;
        Conditions it{.sibling = interval.sibling.value(),
                      .own_sibling = interval.own_sibling.value(),
                      .remote = interval.remote.value(),
                      .load = load[i].value_or(0) / peak,
                      .clock = clock[i].value_or(1)};
        if (fitted_) {
            it.cpi = 1 / interval.ipc.value();
            it.misses = interval.misses.value();
        } else {
            const double stalled = stall * interval.traffic.value();
            it.misses = stalled / (1 - std::min(stalled, kMostStalled));
            it.cpi = cpi(it);
        }
        slot = it;
    }
    if (fitted_) fit(history);
}

void CpiModel::fit(const History& history) {
    struct Row {
        Terms terms;
        double cpi = 0;
        double weight = 0;
    };
    std::vector<Row> rows;
    IntervalStats all;
    for (size_t i = 0; const IntervalStats& interval : history.intervals()) {
        if (const std::optional<Conditions>& it = conditions_[i++]) {
            rows.push_back({terms_of(*it), it->cpi, interval.busy});
            all.ipc.add(interval.ipc);
            all.clock.add(interval.clock);
            all.busy += interval.busy;
        }
    }
    const auto count = static_cast<double>(rows.size());
    const double usual_cpi = 1 / all.ipc.value();
    const double usual_latency =
        std::max(typical_stall(history) * kBytesPerMiss * all.clock.value(), 1.0);

    double base = usual_cpi;
    double latency = usual_latency;
    double inflation = 1;
    double load_doubt = 2;
    noise_ = kLeastNoise;
    for (int pass = 0; pass < kPasses; pass++) {
        Terms prior = typical(base, latency);
        prior[kLatency] = usual_latency;
        const Terms doubt = {usual_cpi, prior[kSibling] / 2, 2 * usual_latency, prior[kRemote] / 2,
                             load_doubt * latency};
        Matrix precision(kTerms, std::vector<double>(kTerms));
        Terms evidence{};
        for (size_t a = 0; a < kTerms; a++) {
            precision[a][a] = 1 / (doubt[a] * doubt[a]);
            evidence[a] = prior[a] * precision[a][a];
            for (const Row& row : rows) {
                const double weight = row.terms[a] * row.weight * count / all.busy /
                                      (inflation * std::pow(noise_ * row.cpi, 2));
                evidence[a] += weight * row.cpi;
                for (size_t b = 0; b < kTerms; b++) precision[a][b] += weight * row.terms[b];
            }
        }
        const std::optional<Matrix> covariance = inverse(precision);
        if (!covariance) return;
        for (size_t a = 0; a < kTerms; a++) {
            std::ranges::copy((*covariance)[a], covariance_[a].begin());
            coefficients_[a] = dot(covariance_[a], evidence);
        }

        std::vector<double> residuals;
        double squares = 0;
        for (const Row& row : rows) {
            residuals.push_back(1 - (dot(coefficients_, row.terms) / row.cpi));
            squares += std::pow(residuals.back(), 2) * row.weight * count / all.busy;
        }
        const double noise = std::sqrt(squares / std::max(count - static_cast<int>(kTerms), 1.0));
        noise_ = std::max(noise, kLeastNoise);
        inflation = noise > kLeastNoise ? variance_inflation(residuals) : 1;
        base =
            std::clamp(coefficients_[kBase], noise_ * usual_cpi, std::max(noise_, 1.0) * usual_cpi);
        // A load never speeds the memory up. If it seems to, it has only coincided with something.
        if (coefficients_[kLoad] < 0) load_doubt = kLeastNoise * kLeastNoise;
        latency = std::max(coefficients_[kLatency], std::sqrt(covariance_[kLatency][kLatency]));
    }
}

// A prediction stays positive even where the fit makes no sense.
double CpiModel::cpi(const Conditions& it) const {
    return std::max(dot(coefficients_, terms_of(it)), kLeastNoise * it.cpi);
}

double CpiModel::error(const Conditions& it) const {
    const Terms terms = terms_of(it);
    double variance = 0;
    for (size_t a = 0; a < kTerms; a++) variance += terms[a] * dot(covariance_[a], terms);
    return std::sqrt(std::max(variance, 0.0));
}

Selection CpiModel::known() const {
    Selection chosen;
    for (const std::optional<Conditions>& it : conditions_) chosen.push_back(it.has_value());
    return chosen;
}

Series CpiModel::series(const std::function<double(const Conditions&)>& figure) const {
    Series all;
    for (const std::optional<Conditions>& it : conditions_)
        all.push_back(it ? std::optional(figure(*it)) : std::nullopt);
    return all;
}

double CpiModel::idle_latency(const Conditions& it) const {
    return std::max(coefficients_[kLatency] + (coefficients_[kRemote] * it.remote), 0.0) * it.clock;
}

double CpiModel::certainty(Term term) const {
    return Ratio{coefficients_[term], std::sqrt(covariance_[term][term])}.value();
}

}  // namespace rdt
