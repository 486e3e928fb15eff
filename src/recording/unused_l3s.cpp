#include "recording/unused_l3s.h"

#include <algorithm>
#include <utility>

namespace rdt {
namespace {

// Whether the machine has no such figure in any L3, whatever runs there.
bool is_blank(const Figure& whole) {
    return !whole.high && (is_never_counted(whole.reason) || whole.reason == Reason::kEventConfig ||
                           whole.reason == Reason::kSubNuma);
}

std::optional<Figure> unused_traffic(const std::optional<Figure>& whole) {
    if (!whole) return std::nullopt;
    return is_blank(*whole) ? Figure::unavailable(whole->reason) : Figure::exact(0);
}

// The L3s that were left out have, together, the part of the upper bound that the others lack.
std::optional<Occupancy> unused_occupancy(const Sample& sample) {
    if (!sample.occupancy) return std::nullopt;
    const Occupancy& whole = *sample.occupancy;
    std::optional<uint64_t> high = whole.high;
    for (const DomainUsage& listed : sample.domains)
        if (high && listed.occupancy) *high -= std::min(*high, listed.occupancy->high.value_or(0));
    if (high == 0) return Occupancy{Figure::exact(0), 0, 0};
    if (!whole.value) return Occupancy{{.high = high, .reason = whole.reason}};
    return Occupancy{{0, 0, high, Quality::kLowerBound, whole.reason}, 0, 0};
}

}  // namespace

void restore_unused_l3s(Sample& sample, std::span<const DomainInfo> l3s) {
    if (sample.domains.size() >= l3s.size()) return;
    DomainUsage unused;
    unused.total = unused_traffic(sample.total);
    unused.local = unused_traffic(sample.local);
    unused.remote = unused_traffic(sample.remote);
    unused.occupancy = unused_occupancy(sample);

    const std::vector<DomainUsage> listed = std::exchange(sample.domains, {});
    sample.domains.reserve(l3s.size());
    for (const DomainInfo& l3 : l3s) {
        if (const auto found = std::ranges::find(listed, l3.l3, &DomainUsage::l3);
            found != listed.end()) {
            sample.domains.push_back(*found);
            continue;
        }
        DomainUsage& usage = sample.domains.emplace_back(unused);
        usage.l3 = l3.l3;
        usage.package = l3.package;
        if (usage.occupancy && usage.occupancy->high && l3.size_bytes > 0)
            usage.occupancy->high = std::min(*usage.occupancy->high, l3.size_bytes);
    }
}

}  // namespace rdt
