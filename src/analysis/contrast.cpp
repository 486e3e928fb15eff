#include "analysis/contrast.h"

#include <algorithm>
#include <cmath>

#include "analysis/cpi_model.h"
#include "analysis/student.h"

namespace rdt {
namespace {

double lost_to(const IntervalStats& it, Delay delay) {
    return Ratio{it.delays.total(delay).seconds, it.busy}.value();
}

Ratio reading(Measure measure, const IntervalStats& it, bool with_waits) {
    const double wanted = it.busy + (with_waits ? it.delays.harm() - it.delays.in_cpu_time() : 0);
    switch (measure) {
        case Measure::kProbe:
            return it.probe;
        case Measure::kSpeed:
            // A window in which the victim only waited has no instructions, but its time counts.
            return it.ipc.known() || it.busy <= 0 ? Ratio{wanted, it.ipc.top} : Ratio();
        case Measure::kWait:
            return it.delays.measured ? Ratio{wanted, it.busy} : Ratio();
        case Measure::kMoreTraffic:
        case Measure::kLessTraffic:
            break;
    }
    return it.traffic;
}

Ratio operator-(const Ratio& a, const Ratio& b) { return {a.top - b.top, a.bottom - b.bottom}; }

// The sums for a regression of CPU time on misses, both per instruction, over some windows.
struct Regression {
    bool with_waits = true;
    Ratio speed;
    Ratio misses;
    double seconds = 0;
    double squares = 0;
    double products = 0;

    void add(const IntervalStats& it, double times = 1) {
        const Ratio own = reading(Measure::kSpeed, it, with_waits);
        speed.add({times * own.top, times * own.bottom});
        if (!it.misses.known()) return;
        misses.add({times * it.misses.top, times * it.misses.bottom});
        seconds += times * it.busy;
        squares += times * it.misses.top * it.misses.value();
        products += times * it.busy * it.misses.value();
    }
    [[nodiscard]] Regression without(const IntervalStats& it) const {
        Regression rest = *this;
        rest.add(it, -1);
        return rest;
    }
    // Returns the logarithm of how much slower `other` is than these windows would have been with
    // its misses.
    [[nodiscard]] double gap_to(const Regression& other) const {
        const double variance = squares - (misses.top * misses.value());
        const double covariance = products - (seconds * misses.value());
        const double per_miss = variance > 0 ? std::max(0.0, covariance / variance) : 0;
        const double more = (other.misses.value() - misses.value()) * misses.bottom;
        return std::log(other.speed.value() / speed.value()) -
               std::log1p(per_miss * more / seconds);
    }
};

// Returns the bytes per second that all neighbours moved, or only those that went into the victim's
// ways. It returns nothing if a neighbour's are unknown.
std::optional<double> neighbours_traffic(const IntervalStats& it, bool only_evicting) {
    double bytes = 0;
    for (const auto& [place, use] : it.neighbours) {
        if (only_evicting && !it.busy_by_l3.contains(place.second)) continue;
        if (use.unmeasured > 0) return std::nullopt;
        bytes += only_evicting ? use.evicting() : use.bytes;
    }
    return Ratio{bytes, it.seconds}.value();
}

}  // namespace

void Contrast::add(const IntervalStats& with, const IntervalStats& without) {
    pairs_.emplace_back(with, without);
    with_.add(with);
    without_.add(without);
}

std::vector<IntervalStats> Contrast::windows() const {
    std::vector<IntervalStats> all;
    for (const auto& [with, without] : pairs_) all.insert(all.end(), {with, without});
    return all;
}

double Contrast::cost_of_traffic(double bytes) const {
    const double per_byte = typical_stall(with_.clock, cache_bytes_);
    if (with_.ipc.known()) return bytes * per_byte;
    // Whatever a miss costs, a victim cannot be stalled for more than all of its time.
    return bytes * std::min(per_byte, 1 / std::max(with_.traffic.value(), 1.0));
}

bool Contrast::is_throttled() const { return lost_to(with_, Delay::kQuota) > kHarmless; }

bool Contrast::they_hold_its_cpus() const {
    return lost_to(with_, Delay::kNeighbour) >
           lost_to(without_, Delay::kNeighbour) + (kHarmless / 2);
}

// A quota's waits come in lumps that would drown the effect of neighbours, or pass for one. And a
// victim that waits mostly for its quota gains nothing from having its CPUs to itself.
bool Contrast::counts_waits() const {
    return !is_throttled() || (they_hold_its_cpus() &&
                               lost_to(with_, Delay::kNeighbour) > lost_to(with_, Delay::kQuota));
}

// A neighbour evicts no more lines than it fills.
bool Contrast::misses_are_its_own() const {
    const std::optional<double> with = neighbours_traffic(with_, true);
    if (!with || with_.neighbours.empty() || with_.busy <= 0) return false;
    const double more = *with - neighbours_traffic(without_, true).value_or(0);
    return cost_of_traffic(more / with_.cpus().value()) < kHarmless / 2;
}

bool Contrast::may_load_memory() const {
    const std::optional<double> with = neighbours_traffic(with_, false);
    return !with || *with - neighbours_traffic(without_, false).value_or(0) > cache_bytes_;
}

// Most of the noise in a victim's speed comes from its own work, which misses the cache more at one
// time than at another. If the neighbours cannot be the cause of its misses, the two sides can be
// compared at equal misses, which is an analysis of covariance.
std::optional<HarmEstimate> Contrast::speed_at_equal_misses(const IntervalStats& with,
                                                            double tails) const {
    Regression running{counts_waits()};
    Regression paused{running.with_waits};
    double count = 0;
    for (const auto& [a, b] : pairs_) {
        running.add(a);
        paused.add(b);
        count += a.misses.known() && b.misses.known() ? 1 : 0;
    }
    if (count < 2 * kLeastRounds) return std::nullopt;
    const double gap = paused.gap_to(running);
    double squares = 0;
    for (const auto& [a, b] : pairs_)
        squares += std::pow(paused.without(b).gap_to(running.without(a)) - gap, 2);
    const double margin =
        student_quantile(tails, count - 2) * std::sqrt(squares * (count - 1) / count);
    Regression asked{running.with_waits};
    asked.add(with);
    const double value = paused.gap_to(asked);
    if (!std::isfinite(value + margin)) return std::nullopt;
    return HarmEstimate{Measure::kSpeed, std::expm1(value), std::expm1(value - margin),
                        std::expm1(value + margin)};
}

// Some instructions come with time and not with work: those of timer ticks, and of polling. They
// hide the slowdown of a victim that mostly stalls, and so has few others. A neighbour cannot spare
// it misses, so if it runs more instructions for each, its misses are the better count of its work.
bool Contrast::is_paced_by_misses() const {
    if (!with_.misses.known() || cost_of_traffic(without_.traffic.value()) < kMostStalled)
        return false;
    const auto surely_rises = [&](const Reader& read) {
        const auto it = compare(Measure::kSpeed, read, kSingleTails, kLeastRounds);
        return it && it->low > 0 && it->value > kHarmless;
    };
    return surely_rises(
               [](const IntervalStats& it) { return Ratio{it.misses.bottom, it.misses.top}; }) &&
           surely_rises(
               [](const IntervalStats& it) { return reading(Measure::kSpeed, it, false); });
}

Contrast::Reader Contrast::reader_of(Measure measure) const {
    const bool by_misses = measure == Measure::kSpeed && is_paced_by_misses();
    return [measure, by_misses, waits = counts_waits()](const IntervalStats& it) {
        const Ratio usual = reading(measure, it, waits);
        return by_misses ? Ratio{usual.top, it.misses.top} : usual;
    };
}

// Slow memory can add misses too, by making prefetches late. So the comparison at equal misses is
// trusted only as long as it agrees with the plain one.
bool Contrast::is_sharper_at_equal_misses() const {
    if (!misses_are_its_own()) return false;
    const auto equal = speed_at_equal_misses(with_, kReportedTails);
    const Reader read = reader_of(Measure::kSpeed);
    const auto plain = compare(Measure::kSpeed, read, kRepeatedTails, 2);
    const auto reported = compare(Measure::kSpeed, read, kReportedTails, 2);
    return equal && plain && reported && equal->value > plain->low && equal->value < plain->high &&
           equal->high - equal->low < reported->high - reported->low;
}

std::optional<HarmEstimate> Contrast::estimate(Measure measure, double tails, size_t least) const {
    // Under a quota, time behind a neighbour only takes the place of time throttled. A probe feels
    // the difference, but the victim gets no more done without that neighbour.
    // A probe also falls into step with the quota's periods, so a PMU is the better witness.
    if (measure == Measure::kProbe && is_throttled() && (they_hold_its_cpus() || with_.ipc.known()))
        return std::nullopt;
    if (measure == Measure::kSpeed && is_sharper_at_equal_misses())
        return speed_at_equal_misses(with_, tails);
    return compare(measure, reader_of(measure), tails, least);
}

std::optional<HarmEstimate> Contrast::estimate_for(Measure measure,
                                                   const IntervalStats& period) const {
    if (measure == Measure::kSpeed && is_sharper_at_equal_misses())
        return speed_at_equal_misses(period, kReportedTails);
    const Reader read = reader_of(measure);
    const std::optional<HarmEstimate> it = compare(measure, read, kReportedTails, 2);
    const Ratio asked = read(period);
    if (!it || !asked.known()) return it;
    const double factor = asked.value() / read(with_).value();
    const auto moved = [&](double slowdown) { return ((1 + slowdown) * factor) - 1; };
    return HarmEstimate{measure, moved(it->value), moved(it->low), moved(it->high)};
}

// The error comes from the jackknife, which leaves out one window at a time. So a window counts by
// how long the victim ran in it, and no distribution is assumed.
std::optional<HarmEstimate> Contrast::compare(Measure measure, const Reader& read, double tails,
                                              size_t least) const {
    Ratio with;
    Ratio without;
    size_t known_with = 0;
    size_t known_without = 0;
    for (const auto& [a, b] : pairs_) {
        with.add(read(a));
        without.add(read(b));
        known_with += read(a).known() ? 1 : 0;
        known_without += read(b).known() ? 1 : 0;
    }
    if (std::min(known_with, known_without) < least) return std::nullopt;

    // Differences are taken between logarithms, in which a ratio's noise is symmetric. Traffic may
    // be 0, so the size of a cache per CPU second is added to it.
    const auto level = [&](const Ratio& it) {
        if (measure == Measure::kMoreTraffic) return cost_of_traffic(it.value());
        if (measure == Measure::kLessTraffic) return -std::log(it.value() + cache_bytes_);
        return std::log(it.value());
    };
    const double difference = level(with) - level(without);
    const auto slowdown = [&](double it) {
        return measure == Measure::kMoreTraffic ? it : std::expm1(it);
    };
    const auto count = static_cast<double>(std::min(known_with, known_without));
    if (!std::isfinite(difference)) return std::nullopt;
    if (count < 2) return HarmEstimate{measure, slowdown(difference), -1, HUGE_VAL};

    double paired = 0;
    double unpaired = 0;
    for (const auto& [a, b] : pairs_) {
        const double moved_a = level(with - read(a)) - level(with);
        const double moved_b = level(without - read(b)) - level(without);
        paired += std::pow(moved_a - moved_b, 2);
        unpaired += std::pow(moved_a, 2) + std::pow(moved_b, 2);
    }
    // Pairing cancels a drift, but halves the degrees of freedom, of which there are few at first.
    const double margin = std::sqrt((count - 1) / count) *
                          std::min(student_quantile(tails, count - 1) * std::sqrt(paired),
                                   student_quantile(tails, 2 * (count - 1)) * std::sqrt(unpaired));
    if (!std::isfinite(margin)) return std::nullopt;
    return HarmEstimate{measure, slowdown(difference), slowdown(difference - margin),
                        slowdown(difference + margin)};
}

std::vector<HarmEstimate> Contrast::estimates(double tails, size_t least) const {
    std::vector<HarmEstimate> all;
    const auto add = [&](Measure measure) {
        if (const auto it = estimate(measure, tails, least)) all.push_back(*it);
    };
    for (const Measure measure : {Measure::kProbe, Measure::kSpeed, Measure::kWait}) add(measure);
    if (!with_.ipc.known())
        for (const Measure measure : {Measure::kMoreTraffic, Measure::kLessTraffic}) add(measure);
    return all;
}

HarmEstimate share_of(const HarmEstimate& harm, double share) {
    return {harm.measure, share * harm.value, share * harm.low, share * harm.high};
}

}  // namespace rdt
