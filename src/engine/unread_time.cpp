#include "engine/unread_time.h"

#include <bit>

namespace rdt {

uint32_t UnreadTime::find(const Charge& charge, int stand_in) {
    const auto [place, added] =
        indexes_[stand_in].try_emplace(std::bit_cast<uint64_t>(charge.key), entries_.size());
    if (added) entries_.push_back({charge.key, stand_in});
    const Entry& entry = entries_[place->second];
    __builtin_prefetch(&entry.ns);
    __builtin_prefetch(&entry.by_cpu[charge.cpu % kCpusPerBlock]);
    return place->second;
}

UnreadTime::Entry& UnreadTime::add(uint32_t index, const Charge& charge,
                                   std::span<const core_sum> sums) {
    Entry& entry = entries_[index];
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
    for (const Entry& entry : entries_)
        if (!indexes_[entry.cpu].empty()) indexes_[entry.cpu].clear();
    size_t kept = 0;
    for (Entry& entry : entries_) {
        if (take(entry)) continue;
        indexes_[entry.cpu].try_emplace(std::bit_cast<uint64_t>(entry.key), kept);
        std::swap(entries_[kept++], entry);
    }
    entries_.resize(kept);
}

}  // namespace rdt
