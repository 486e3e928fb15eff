#include "model/rates.h"

#include <algorithm>
#include <cmath>

namespace rdt {

std::optional<CellId> sole_cell(const Bucket& bucket) {
    if (bucket.slices.empty()) return std::nullopt;
    const CellId cell = bucket.slices.front().cell;
    if (std::ranges::any_of(bucket.slices, [&](const Slice& slice) { return slice.cell != cell; }))
        return std::nullopt;
    return cell;
}

void Rates::learn(const Interval& interval, const Membership& membership) {
    constexpr double kMemoryNs = 500e6;  // of the cell's own measured time

    std::unordered_map<CellId, Rate> measured;
    for (const Bucket& bucket : interval.buckets) {
        const CellId cell = sole_cell(bucket).value_or(kNoCell);
        const bool valid =
            std::ranges::all_of(bucket.bytes, [](auto& bytes) { return bytes.value.has_value(); });
        if (cell == kNoCell || !valid || interval.doubts[bucket.domain] != Reason::kNone) continue;
        Rate& rate = measured[cell];
        for (const Slice& slice : bucket.slices)
            if (!slice.idle) rate.ns += static_cast<double>(slice.ns);
        for (const Counter counter : kBandwidth)
            rate.bytes[counter] += static_cast<double>(bucket.bytes[counter].value.value_or(0));
    }
    for (const auto& [cell, recent] : measured) {
        if (recent.ns == 0) continue;
        Rate& rate = rates_[cell];
        const double kept = std::exp(-recent.ns / kMemoryNs);
        rate.ns = (rate.ns * kept) + recent.ns;
        for (const Counter counter : kBandwidth)
            rate.bytes[counter] = (rate.bytes[counter] * kept) + recent.bytes[counter];
    }
    std::erase_if(rates_,
                  [&](const auto& entry) { return !membership.cells.contains(entry.first); });
}

const Rates::Rate* Rates::of(CellId cell) const {
    const auto found = rates_.find(cell);
    return found == rates_.end() ? nullptr : &found->second;
}

}  // namespace rdt
