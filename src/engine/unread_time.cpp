#include "engine/unread_time.h"

#include <bit>

namespace rdt {

UnreadTime::Entry& UnreadTime::add(const Charge& charge, int stand_in,
                                   std::span<const core_sum> sums) {
    const auto [place, added] =
        indexes_.try_emplace({std::bit_cast<uint64_t>(charge.key), stand_in}, entries_.size());
    Entry& entry =
        added ? entries_.emplace_back(Entry{charge.key, stand_in}) : entries_[place->second];
    entry.ns += charge.ns;
    entry.early_ns += charge.early_ns;
    entry.by_cpu[charge.cpu % kCpusPerBlock] += charge.ns;
    if (sums.empty()) return entry;
    entry.core.sums.resize(sums.size());
    for (size_t event = 0; event < sums.size(); event++) {
        entry.core.sums[event].count += sums[event].count;
        entry.core.sums[event].running_ns += sums[event].running_ns;
    }
    entry.core.missed |= charge.missed;
    entry.core.flags |= charge.core_flags;
    return entry;
}

void UnreadTime::take_if(const std::function<bool(Entry&)>& take) {
    indexes_.clear();
    size_t kept = 0;
    for (Entry& entry : entries_) {
        if (take(entry)) continue;
        indexes_.try_emplace({std::bit_cast<uint64_t>(entry.key), entry.cpu}, kept);
        std::swap(entries_[kept++], entry);
    }
    entries_.resize(kept);
}

}  // namespace rdt
