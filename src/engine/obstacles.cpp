#include "engine/obstacles.h"

#include <algorithm>
#include <utility>

#include "base/ensure.h"
#include "records/records.h"

namespace rdt {

Obstacles::Obstacles() {
    ensure(id_of({WaitCause::kUnknown}) == kUnknown && id_of({WaitCause::kIdle}) == kIdle &&
               id_of({WaitCause::kSelf}) == kSelf && id_of({WaitCause::kQuota}) == kUnnamedQuota &&
               id_of({WaitCause::kNeighbour, std::string(kOtherMonitor)}) == kOtherNeighbours &&
               id_of({WaitCause::kNeighbour, std::string(kObserverName)}) == kEngine,
           "the obstacles that always exist have the first ids");
}

ObstacleId Obstacles::id_of(Obstacle obstacle) {
    if (const auto known = ids_.find(obstacle); known != ids_.end()) return known->second;
    if (free_ids_.empty()) {
        free_ids_.push_back(static_cast<ObstacleId>(by_id_.size()));
        by_id_.emplace_back();
        causes_.emplace_back();
        sums_.emplace_back();
    }
    const ObstacleId id = ids_[obstacle] = free_ids_.back();
    free_ids_.pop_back();
    causes_[id] = obstacle.cause;
    by_id_[id] = std::move(obstacle);
    return id;
}

void Obstacles::merge(std::vector<Blame>& blames) {
    for (const Blame& blame : blames) sums_[blame.obstacle] += blame.ns;
    size_t kept = 0;
    for (const Blame blame : blames) {
        blames[kept] = {blame.obstacle, std::exchange(sums_[blame.obstacle], 0)};
        kept += blames[kept].ns > 0 ? 1 : 0;
    }
    blames.resize(kept);
}

bool Obstacles::is_longer(const Blame& a, const Blame& b) const {
    return a.ns != b.ns ? a.ns > b.ns : by_id_[a.obstacle] < by_id_[b.obstacle];
}

void Obstacles::keep_longest(std::vector<Blame>& blames, size_t kept, ObstacleId rest) const {
    const auto named = std::ranges::partition(blames, [&](const Blame& it) {
        return causes_[it.obstacle] != causes_[rest] || it.obstacle == rest;
    });
    if (named.size() <= kept) return;
    const auto first_to_go = named.begin() + static_cast<ptrdiff_t>(kept);
    std::ranges::nth_element(named, first_to_go,
                             [&](const Blame& a, const Blame& b) { return is_longer(a, b); });
    uint64_t rest_ns = 0;
    for (auto it = first_to_go; it != blames.end(); ++it) rest_ns += it->ns;
    blames.erase(first_to_go, blames.end());
    if (const auto it = std::ranges::find(blames, rest, &Blame::obstacle); it != blames.end())
        it->ns += rest_ns;
    else
        blames.push_back({rest, rest_ns});
}

void Obstacles::sort(std::vector<Blame>& blames) const {
    std::ranges::sort(blames, [&](const Blame& a, const Blame& b) { return is_longer(a, b); });
}

void Obstacles::forget_unused(const std::vector<bool>& used) {
    std::erase_if(ids_, [&](const auto& entry) {
        if (entry.second <= kEngine || used[entry.second]) return false;
        free_ids_.push_back(entry.second);
        return true;
    });
    kept_ = ids_.size();
}

}  // namespace rdt
