// SPDX-License-Identifier: GPL-2.0-or-later
#include "lab/plugin/l3.h"

#include <algorithm>

namespace rdt::lab {

L3::L3(const Config& config)
    : pool_size_(config.tracked_rmids), sets_(config.simulate_cache != 0 ? config.sets() : 0) {
    masks_.fill((1U << kWays) - 1);
}

void L3::add_traffic(uint32_t rmid, uint64_t local_lines, uint64_t remote_lines) {
    counts_.at(rmid).local += local_lines;
    counts_.at(rmid).remote += remote_lines;
}

void L3::add_occupancy(uint32_t rmid, int64_t lines) { counts_.at(rmid).occupancy += lines; }

void L3::access(uint64_t line, uint32_t rmid, uint32_t closid) {
    auto& set = sets_[line % sets_.size()];
    Way* victim = nullptr;
    for (uint32_t index = 0; index < kWays; ++index) {
        Way& way = set[index];
        if (way.line == line && way.used != 0) {
            way.used = ++accesses_;  // a hit keeps its tag, whoever made it
            return;
        }
        const bool allowed = ((masks_[closid] >> index) & 1) != 0;
        if (allowed && (victim == nullptr || way.used < victim->used)) victim = &way;
    }
    ++counts_[rmid].local;
    if (victim == nullptr) return;
    if (victim->used != 0) --counts_[victim->rmid].occupancy;
    *victim = {line, ++accesses_, rmid};
    ++counts_[rmid].occupancy;
}

void L3::flush() {
    for (auto& set : sets_) set.fill({});
    for (Counts& counts : counts_) counts.occupancy = 0;
}

uint64_t L3::occupancy(uint32_t rmid) const {
    return static_cast<uint64_t>(std::max<int64_t>(counts_.at(rmid).occupancy, 0));
}

std::optional<uint64_t> L3::bandwidth(uint32_t rmid, Bandwidth kind, const RmidSet& loaded) {
    Counts& counts = counts_.at(rmid);
    const auto index = static_cast<size_t>(kind);
    if (pool_size_ != 0) {
        track(rmid, loaded);
        if (!counts.tracked.at(index)) {
            counts.tracked.at(index) = true;
            restart(rmid, kind);
            return std::nullopt;
        }
    }
    return counts.lines(kind) - counts.origin.at(index);
}

void L3::restart(uint32_t rmid, Bandwidth kind) {
    counts_.at(rmid).origin.at(static_cast<size_t>(kind)) = counts_.at(rmid).lines(kind);
}

void L3::track(uint32_t rmid, const RmidSet& loaded) {
    std::erase(pool_, rmid);
    if (pool_.size() >= pool_size_) {
        const auto idle = std::ranges::find_if(pool_, [&](uint32_t id) { return !loaded[id]; });
        if (idle != pool_.end()) {
            counts_.at(*idle).tracked = {};
            pool_.erase(idle);
        }
    }
    pool_.push_back(rmid);
}

void L3::configure_counter(uint64_t value) {
    const auto bit = [&](int index) { return ((value >> index) & 1) != 0; };
    const bool configure = bit(63);
    const bool enable = bit(62);
    if (!configure) return;
    auto& counter = assigned_.at((value >> 48) % kMaxAssignable);
    counter.reset();
    if (!enable) return;
    // Of the kinds of traffic in the low bits, the lab has only local and remote reads.
    counter = {static_cast<uint32_t>((value >> 32) % kMaxRmids), bit(0), bit(1)};
    counter->origin = lines_for(*counter);
}

std::optional<uint64_t> L3::assigned_bandwidth(uint32_t id) const {
    const auto& counter = assigned_.at(id % kMaxAssignable);
    if (!counter) return std::nullopt;
    return lines_for(*counter) - counter->origin;
}

uint64_t L3::lines_for(const Assigned& counter) const {
    const Counts& counts = counts_.at(counter.rmid);
    return (counter.local ? counts.local : 0) + (counter.remote ? counts.remote : 0);
}

}  // namespace rdt::lab
