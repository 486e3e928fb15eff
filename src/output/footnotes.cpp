#include "output/footnotes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "output/grid.h"
#include "output/notes.h"
#include "output/units.h"

namespace rdt {
namespace {

// A note gives the bounds of this many rows. More would bury its cause and its remedy.
constexpr size_t kMaxNamed = 4;
// A bound that is this many times the value, or this fraction of it, says too little to be printed.
constexpr uint64_t kUselessFactor = 10;
constexpr size_t kFixWidth = 95;

std::string cause_of(Reason reason, const Header& header, const Usage& usage) {
    if (reason == Reason::kCounterStep && header.unit_bytes)
        return fmt::format(
            "Counters move in steps of {}, so {}", format_size(*header.unit_bytes),
            !has_coarse_figure(header, usage)
                ? "part of a step may belong to another monitor"
                : fmt::format("a figure of fewer than {} is coarse, and 0 need not mean none",
                              kFewSteps));
    if (reason == Reason::kEventConfig && usage.total && usage.total->reason != reason &&
        usage.local && usage.local->reason != reason)
        return "This processor's total counts write-backs and its local does not, so their "
               "difference is not remote traffic";
    return std::string(explain(reason).cause);
}

// Returns "6076..14200" if both bounds are informative, or else the one that is.
std::string telling_bounds(const Figure& figure, double scale, uint64_t ceiling) {
    const uint64_t value = figure.value.value_or(0);
    const bool low = figure.quality != Quality::kLowerBound && figure.low > value / kUselessFactor;
    const bool high = figure.high && *figure.high < ceiling &&
                      (value == 0 || *figure.high / kUselessFactor < value);
    if (high && (low || figure.quality == Quality::kLowerBound))
        return format_bounds(figure, scale);
    if (high)
        return "at most " + format_number(static_cast<double>(*figure.high) * scale, Round::kUp);
    return low ? format_bounds({.low = figure.low}, scale) : "";
}

std::string place_of(const Row& row) {
    if (row.l3) return fmt::format(" in L3 {}", *row.l3);
    return row.package ? fmt::format(" on socket {}", *row.package) : "";
}

}  // namespace

void Footnotes::meet(const MonitorInfo& monitor) {
    constexpr size_t kMaxPins = 1024;  // No machine has this many RMIDs.
    if (monitor.pinned && pinned_.size() < kMaxPins) pinned_.insert(monitor.name);
}

void Footnotes::add_row(Note& note, const Header& header, const Sample& sample,
                        const Row& usage) const {
    const auto add_bounds = [&](const auto& figure, std::string_view what, double scale,
                                uint64_t ceiling) {
        if (!figure || figure->reason != note.reason || !doubt_shows(*figure, scale)) return;
        const std::string bounds = telling_bounds(*figure, scale, ceiling);
        if (bounds.empty()) return;
        if (note.bounds.size() < kMaxNamed)
            note.bounds.push_back(
                fmt::format("{} of {}{} is {}", what, sample.monitor, place_of(usage), bounds));
        else
            note.more_bounds++;
    };
    // There is no remedy for (other), because its uncertainty comes from the other monitors.
    if (sample.monitor == kOtherMonitor) return;
    note.only_other = false;
    const uint64_t cache = header.domains.empty() ? UINT64_MAX : header.domains.front().size_bytes;
    add_bounds(traffic_of(usage), usage.total ? "total" : "local", rate_scale(sample), UINT64_MAX);
    add_bounds(usage.occupancy, "occupancy", 1 / kMiB, cache / 2);
    if (usage.occupancy && usage.occupancy->reason == note.reason && usage.occupancy->rising &&
        note.rising.size() < kMaxNamed)
        note.rising.insert(sample.monitor);
    if (!pinned_.contains(sample.monitor) && usage.busy_ns >= note.unpinned_busy_ns) {
        note.unpinned = sample.monitor;
        note.unpinned_busy_ns = usage.busy_ns + 1;
    }
}

std::string Footnotes::mark(const Header& header, const Sample& sample, const Row& usage) {
    std::set<size_t> numbers;
    for (const Reason reason : reasons_of(header, sample, usage)) {
        const bool remainder = sample.monitor == kOtherMonitor && !is_fault(reason);
        const std::string cause =
            remainder ? "This is the whole machine minus the monitors, so it is an estimate"
                      : cause_of(reason, header, usage);
        auto note = std::ranges::find(notes_, cause, &Note::cause);
        if (note == notes_.end())
            note = notes_.insert(note, {remainder ? Reason::kNone : reason, cause});
        add_row(*note, header, sample, usage);
        numbers.insert(static_cast<size_t>(note - notes_.begin()) + 1);
    }
    return numbers.empty() ? "" : fmt::format("[{}]", fmt::join(numbers, "]["));
}

bool Footnotes::explains(Reason reason) const {
    return std::ranges::count(notes_, reason, &Note::reason) > 0;
}

// A pin helps only a monitor that lacks one, and only while the run has an RMID that no pin holds.
std::string Footnotes::fix(const Note& note, const Header& header, const Tick& tick) const {
    const bool scarce = note.reason == Reason::kParked || note.reason == Reason::kRotated;
    if (!scarce && note.reason != Reason::kDisplaced) return std::string(explain(note.reason).fix);
    if (note.only_other) return {};
    if (!note.unpinned.empty() && tick.rmids_owned > pinned_.size())
        return "--pin " + shell_word(note.unpinned);
    if (!scarce) return {};
    if (tick.rmids_used < header.rmids) return "raise --max-rmids, or pin fewer monitors";
    return "free RMIDs; `rdt-trace status` shows who holds them";
}

std::string Footnotes::text(const Header& header, const Tick& tick) const {
    std::string all;
    for (size_t number = 1; const Note& note : notes_) {
        const std::string label = fmt::format("[{}] ", number++);
        std::string text = label + note.cause;
        for (const std::string& bounds : note.bounds) text += "; " + bounds;
        if (note.more_bounds > 0) text += "; -j has the other bounds";
        text += '.';
        if (!note.rising.empty())
            text += fmt::format(" Occupancy is still rising for {}.", fmt::join(note.rising, ", "));
        std::string fix_line;  // It has a line of its own, so that a flag is not broken in two.
        if (const std::string remedy = fix(note, header, tick); !remedy.empty())
            fix_line =
                std::string(label.size(), ' ') + wrap("Fix: " + remedy, label.size(), kFixWidth);
        all += wrap(text, label.size()) + fix_line;
    }
    return all;
}

}  // namespace rdt
