#include "analysis/recovery.h"

#include <algorithm>
#include <numbers>

namespace rdt {
namespace {

Ratio misses_of(const IntervalStats& it) { return it.misses.known() ? it.misses : it.traffic; }

}  // namespace

void Recovery::add(const TestWindow& window) {
    const double busy = window.measured.busy;
    if (busy <= 0) return;
    windows_++;
    traffic_.add(window.measured.traffic);
    early_misses_.add(misses_of(window.settling));
    late_misses_.add(misses_of(window.measured));
    if (window.growth) growth_.add({*window.growth, busy});
    head_start_.add({busy * (window.settling.busy + (busy / 2)), busy});
}

double Recovery::most_refill() const {
    if (windows_ == 0) return 0;
    // The lines that are missing come back at a rate that decays exponentially. They fit into the
    // cache, so whatever the time constant, the rate at time t is at most size / (e * t).
    double most = cache_bytes_ / (std::numbers::e * head_start_.value());
    if (traffic_.known()) most = std::min(most, traffic_.value());
    if (growth_.known()) most = std::min(most, std::max(0.0, growth_.value()));
    return most;
}

// The hot lines of a working set come back first, and the cold ones much later. So the excess of
// misses is a mixture of exponentials, and is taken to fall as 1 / (1 + x t)^2, where t counts the
// halves of a pause. Three points fix x: the misses before a pause, and those in each half.
std::optional<double> Recovery::likely_refill(const IntervalStats& running) const {
    const double before = misses_of(running).value();
    const double late = late_misses_.value();
    if (!early_misses_.known() || !late_misses_.known() || late >= (1 - kMinorShare) * before)
        return std::nullopt;
    const double between_halves = early_misses_.value() - late;
    if (late <= 0 || between_halves <= 0) return 0;
    const double x = ((before - late) / between_halves) - 1.5;
    if (x <= 0) return most_refill();
    const double excess = (before - late) / (x * (3 + (2 * x)));
    return std::min(most_refill(), traffic_.value() * excess / late);
}

}  // namespace rdt
