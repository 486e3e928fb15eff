#include "analysis/slow_clock.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>
#include <utility>

namespace rdt {
namespace {

// Turbo moves a healthy clock by several percent, so a fall must be larger than other harm. Cycles
// that are counted in the wrong interval make single ones look fast, and those are no baseline.
std::optional<Episode> find_fall(const History& history) {
    std::optional<Episode> episode = find_change(
        history, minus_log(series_of(history, &IntervalStats::clock)), std::log1p(kHarmful));
    size_t in_a_row = 0;
    for (size_t i = 0; episode && i < episode->harmed.size(); i++) {
        if (episode->harmed[i]) in_a_row = 0;
        if (episode->baseline[i]) in_a_row += history.intervals()[i].count;
        if (in_a_row >= kLeastIntervals) return episode;
    }
    return std::nullopt;
}

}  // namespace

// A processor's name ends as in "Intel(R) Xeon(R) Gold 6130 CPU @ 2.10GHz".
std::optional<double> base_clock(const Header& header) {
    if (!header.origin) return std::nullopt;
    const std::string_view name = header.origin->processor;
    const size_t at = name.rfind("@ ");
    if (at == std::string_view::npos) return std::nullopt;
    const char* const end = name.data() + name.size();
    double gigahertz = 0;
    const char* const unit = std::from_chars(name.data() + at + 2, end, gigahertz).ptr;
    if (std::string_view(unit, end) != "GHz" || !std::isnormal(gigahertz * 1e9) || gigahertz < 0)
        return std::nullopt;
    return gigahertz * 1e9;
}

// A healthy processor runs at its base frequency or above, so a clock that is clearly below it
// needs no baseline.
std::optional<SlowClock> find_slow_clock(const History& history) {
    Episode all_along{{}, Selection(history.intervals().size())};
    for (const IntervalStats& it : history.intervals())
        all_along.harmed.push_back(it.runs() && it.clock.known());
    std::optional<Episode> fall = find_fall(history);
    Ratio best;
    for (size_t i = 0; i < all_along.harmed.size(); i++)
        if (fall ? fall->baseline[i] : all_along.harmed[i]) best.add(history.intervals()[i].clock);
    const double base = base_clock(history.collector().header()).value_or(0);
    if (best.known() && (1 + kHarmful) * best.value() < base)
        return SlowClock{std::move(all_along), base};
    return fall ? std::optional(SlowClock{std::move(*fall), best.value()}) : std::nullopt;
}

Series clock_shares(const History& history, const std::optional<SlowClock>& slow) {
    Series shares(history.intervals().size());
    for (size_t i = 0; slow && i < shares.size(); i++) {
        const double clock = history.intervals()[i].clock.value();
        if (clock > 0 && (i >= slow->episode.harmed.size() || slow->episode.harmed[i]))
            shares[i] = std::min(clock / slow->usual, 1.0);
    }
    return shares;
}

}  // namespace rdt
