#include "engine/rmid_reserve.h"

#include <algorithm>
#include <utility>

namespace rdt {
namespace {

// How often limbo is read between plans. Reading it more often gives a slot back sooner, but that
// slot then spends up to a second in limbo anyway.
constexpr uint64_t kLookNs = 90 * kMillisecond;
// Limbo empties once a second, and short-lived groups then fill it again. The engine leaves them
// the most that they have needed within this time. A longer time suits slower bursts, but leaves
// RMIDs unused for longer after the last.
constexpr uint64_t kPeakMemoryNs = 5 * kSecond;

// A larger reserve lets more containers start at once, but makes more monitors take turns.
size_t reserve_of(size_t rmids) {
    return std::max(std::clamp<size_t>(rmids / 8, 1, 4), rmids / 16);
}

}  // namespace

RmidReserve::RmidReserve(const EngineTime& time, bool wanted, Resctrl& resctrl, Schedule& schedule,
                         const Groups& groups, const GroupTracker& tracker)
    : time_(time),
      wanted_(wanted),
      resctrl_(resctrl),
      schedule_(schedule),
      groups_(groups),
      tracker_(tracker) {}

// A plan that could not give the slots back has already asked for another.
void RmidReserve::watch() {
    if (!wanted_ || time_.now_ns() < looked_ns_ + kLookNs) return;
    if (const size_t slots = groups_.slots(); slots > 1 && capacity() < slots)
        schedule_.plan_soon(PlanFor::kReserve);
}

RmidReserve::Limbo RmidReserve::count_limbo() {
    const uint64_t now_ns = time_.now_ns();
    const std::vector<uint16_t> rmids = resctrl_.limbo();
    for (const Group* group : groups_.all())
        if (group->kind == GroupKind::kSlot) held_ns_[group->id.rmid] = now_ns;
    std::erase_if(held_ns_, [&](const auto& it) {
        return !is(groups_.at(it.first), GroupKind::kSlot) &&
               !std::ranges::binary_search(rmids, it.first);
    });
    Limbo limbo;
    for (const Rmid rmid : rmids) {
        // Its group has gone since the last scan, and still counts as a group.
        if (groups_.at(rmid) != nullptr) continue;
        const auto held = held_ns_.find(rmid);
        if (held == held_ns_.end())
            limbo.others++;
        else if (held->second + kLimboNs > now_ns)
            limbo.returning++;
        else
            limbo.stuck++;
    }
    return limbo;
}

// Only a fall is remembered, so a run that begins while limbo empties takes its slots at once.
size_t RmidReserve::lowest_lately(size_t room) {
    const uint64_t now_ns = time_.now_ns();
    if (room < std::exchange(room_, room)) fallen_ns_[room] = now_ns;
    std::erase_if(fallen_ns_, [&](const auto& it) { return it.second + kPeakMemoryNs < now_ns; });
    return fallen_ns_.empty() ? room : std::min(room, fallen_ns_.begin()->first);
}

size_t RmidReserve::capacity() {
    const size_t ours = groups_.slots();
    const auto left_of = [&](size_t rmids) {
        return saturating_sub(rmids,
                              groups_.all().size() - ours + (wanted_ ? reserve_of(rmids) : 0));
    };
    const size_t unused = left_of(tracker_.features().rmids);
    // An RMID in limbo takes none of the hardware's few counters.
    const size_t without_limbo = tracker_.tracks_few_rmids()
                                     ? std::min(unused, left_of(GroupTracker::kTrackedRmids))
                                     : unused;
    if (!wanted_) return without_limbo;

    looked_ns_ = time_.now_ns();
    const Limbo limbo = count_limbo();
    // More slots go in the place of those that are stuck, but at most half: if the kernel frees no
    // RMID at all, giving up the rest would help no one.
    const size_t share = saturating_sub(unused, limbo.others);
    const size_t room = lowest_lately(share - std::min(limbo.stuck, share / 2));
    // No slot goes for the sake of an RMID that is about to be free, but none is made with it.
    const size_t at_hand = saturating_sub(share, limbo.returning + limbo.stuck);
    // Limbo never takes the last slot, or a run would be blind just after a large one has ended.
    const size_t with_limbo = std::max<size_t>(std::min(room, std::max(ours, at_hand)), 1);
    limbo_binds_ = with_limbo < without_limbo;
    return std::min(with_limbo, without_limbo);
}

}  // namespace rdt
