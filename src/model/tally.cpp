#include "model/tally.h"

#include <algorithm>

namespace rdt {

void Count::add(const Count& other) {
    low += other.low;
    high += other.high;
    value += other.value;
    refund += other.refund;
    bounded = bounded && other.bounded;
    reason = std::max(reason, other.reason);
}

void Tally::add(const Tally& simultaneous) {
    for (const Counter counter : kBandwidth) bytes[counter].add(simultaneous.bytes[counter]);
    enabled_ns += simultaneous.enabled_ns;
    running_ns += simultaneous.running_ns;
    borrowed_ns += simultaneous.borrowed_ns;
    busy_ns += simultaneous.busy_ns;
    blind_ns += simultaneous.blind_ns;
    conflict_ns += simultaneous.conflict_ns;
    skew_before = saturating_add(skew_before, simultaneous.skew_before);
    skew_after = saturating_add(skew_after, simultaneous.skew_after);
    step_bytes += simultaneous.step_bytes;
}

void Tally::append(const Tally& later) {
    const uint64_t steps = std::max(step_bytes, later.step_bytes);
    add(later);
    step_bytes = steps;
}

Figure Tally::figure(Counter counter) const {
    const Count& count = bytes[counter];
    if (count.bounded && count.low == count.high) return Figure::exact(count.low);

    Figure figure{.low = count.low, .reason = count.reason};
    if (count.bounded) figure.high = count.high;
    const uint64_t value = std::clamp(count.value, count.low, figure.high.value_or(UINT64_MAX));
    const bool blind = count.low == 0 && blind_ns > busy_ns / 2;
    if (blind || (!count.bounded && value == 0)) return figure;
    figure.value = value;
    figure.quality =
        !count.bounded && value == count.low ? Quality::kLowerBound : Quality::kEstimated;
    return figure;
}

Figure Tally::remote() const {
    const Figure total = figure(kTotal);
    const Figure local = figure(kLocal);
    // Each of the two counters may be nearly a step ahead, or behind.
    const uint64_t before = saturating_add(skew_before, 2 * step_bytes);
    const uint64_t after = saturating_add(skew_after, 2 * step_bytes);
    const bool skewed = skew_before > 0 || skew_after > 0 || step_bytes == 0;
    Figure remote{.reason = std::max({total.reason, local.reason,
                                      skewed ? Reason::kReadSkew : Reason::kCounterStep})};
    if (local.high) remote.low = saturating_sub(total.low, saturating_add(*local.high, before));
    if (total.high)
        remote.high = std::min(*total.high + step_bytes,
                               saturating_sub(saturating_add(*total.high, after), local.low));
    if (remote.high == remote.low) return Figure::exact(remote.low);
    if (!total.value || !local.value) return remote;
    const uint64_t value = std::clamp(saturating_sub(*total.value, *local.value), remote.low,
                                      remote.high.value_or(UINT64_MAX));
    if (value == 0 && !remote.high) return remote;
    remote.value = value;
    remote.quality = Quality::kEstimated;
    return remote;
}

}  // namespace rdt
