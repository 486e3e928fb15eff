#include "model/plan.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

namespace rdt {
namespace {

std::unordered_set<CellId> holders(std::span<const Slot> slots) {
    std::unordered_set<CellId> cells;
    for (const Slot& slot : slots) cells.insert(slot.cell);
    return cells;
}

struct Quota {
    size_t slots = 0;    // it has
    size_t demands = 0;  // it has
    size_t granted = 0;
};

// A demand for a home's next slot. Sorted, these share the pool in proportion to the busy cells.
struct Seat {
    int tier = 0;
    double fraction = 0;
    uint64_t tie = 0;
    HomeId home = 0;
    auto operator<=>(const Seat&) const = default;
};
constexpr int kIdleTier = 2;

std::vector<Seat> seats_of(std::span<const Demand> demands, std::span<const Slot> slots,
                           std::map<HomeId, Quota>& quotas, uint64_t now_ns) {
    constexpr uint64_t kIdleAfterNs = 5'000'000'000;
    const std::unordered_set<CellId> held = holders(slots);
    // For each home and tier: when its cells began to wait, holders last.
    std::map<std::pair<HomeId, int>, std::vector<uint64_t>> queues;
    for (const Demand& demand : demands) {
        const bool busy =
            demand.priority == Priority::kKeeps || demand.active_ns + kIdleAfterNs > now_ns;
        const int tier = demand.priority == Priority::kPinned ? 0 : (busy ? 1 : kIdleTier);
        queues[{demand.home, tier}].push_back(held.contains(demand.cell) ? UINT64_MAX
                                                                         : demand.since_ns);
    }
    std::vector<Seat> seats;
    for (auto& [key, queue] : queues) {
        const auto [home, tier] = key;
        Quota& quota = quotas[home];
        const uint64_t longest = std::ranges::min(queue);
        for (size_t k = 0; k < queue.size(); k++) {
            const bool seated = quota.demands++ < quota.slots;
            // Ties keep the pool as it is, but homes take turns at a first slot.
            uint64_t tie = seated ? 0 : 1;
            if (tier == 1 && k == 0) tie = seated ? UINT64_MAX : longest;
            const double fraction = static_cast<double>(k) / static_cast<double>(queue.size());
            seats.push_back({tier, tier == 1 ? fraction : 0, tie, home});
        }
    }
    std::ranges::sort(seats);
    return seats;
}

// Lower goes first.
auto rank(const Demand& demand, bool holds, uint64_t now_ns, uint64_t turn_ns) {
    enum Tier : uint8_t { kPinned, kKeeps, kMidTurn, kWaiting, kTurnOver, kIdle };
    const uint64_t stays = holds ? 0 : 1;
    if (demand.priority == Priority::kPinned) return std::tuple(kPinned, stays, 0U, demand.cell);
    if (demand.priority == Priority::kKeeps) return std::tuple(kKeeps, stays, 0U, demand.cell);
    if (demand.active_ns + (2 * turn_ns) < now_ns) return std::tuple(kIdle, stays, 0U, demand.cell);
    // Among cells that were moved together, the one with fewer turns behind it goes first.
    if (!holds) return std::tuple(kWaiting, demand.since_ns, demand.turns, demand.cell);
    const uint64_t held_ns = now_ns - demand.since_ns;
    return std::tuple(held_ns < turn_ns ? kMidTurn : kTurnOver, held_ns, demand.turns, demand.cell);
}

void plan_home(std::vector<const Demand*>& queue, const std::vector<Slot*>& slots,
               const std::unordered_set<CellId>& held) {
    // Those who keep their slots leave one to those who take turns.
    const auto sharing = std::ranges::find(queue, Priority::kShares, &Demand::priority);
    const auto last =
        queue.begin() + static_cast<ptrdiff_t>(std::min(slots.size(), queue.size())) - 1;
    if (slots.size() > 1 && sharing != queue.end() && last < sharing &&
        (*last)->priority == Priority::kKeeps)
        std::iter_swap(last, sharing);

    std::unordered_map<CellId, size_t> places;
    for (size_t place = 0; place < queue.size(); place++) places[queue[place]->cell] = place;

    // Give away free slots first, then those that only keep old lines, then the losers'.
    std::vector<std::pair<size_t, Slot*>> spare;
    std::unordered_set<CellId> seen;
    for (Slot* slot : slots) {
        const auto place = places.find(slot->cell);
        if (slot->cell == kNoCell)
            spare.emplace_back(SIZE_MAX, slot);
        else if (place == places.end() || !seen.insert(slot->cell).second)
            spare.emplace_back(SIZE_MAX - 1, slot);
        else if (place->second >= slots.size())
            spare.emplace_back(place->second, slot);
    }
    std::ranges::stable_sort(spare, {}, &std::pair<size_t, Slot*>::first);
    for (size_t place = 0; place < std::min(queue.size(), slots.size()); place++) {
        if (held.contains(queue[place]->cell)) continue;
        spare.back().second->cell = queue[place]->cell;
        spare.pop_back();
    }
}

}  // namespace

Resize resize(std::span<const Demand> demands, std::span<const Slot> slots, size_t capacity,
              uint64_t now_ns, bool may_transfer) {
    std::map<HomeId, Quota> quotas;
    for (const Slot& slot : slots) quotas[slot.home].slots++;
    std::vector<Seat> seats = seats_of(demands, slots, quotas, now_ns);
    seats.resize(std::min(seats.size(), capacity));

    Resize resize;
    size_t unmet = 0;
    size_t unmet_busy = 0;
    for (const Seat& seat : seats) {
        Quota& quota = quotas[seat.home];
        if (++quota.granted <= quota.slots) continue;
        if (slots.size() + resize.create.size() < capacity) {
            resize.create.push_back(seat.home);
        } else {
            unmet++;
            unmet_busy += seat.tier < kIdleTier ? 1 : 0;
        }
    }

    // From the least valued slot up: free, only keeping old lines, taking turns, kept, pinned.
    std::unordered_map<CellId, int> values;
    for (const Demand& demand : demands)
        values[demand.cell] = 4 - static_cast<int>(demand.priority);
    std::vector<std::pair<int, const Slot*>> victims;
    for (const Slot& slot : slots) {
        int& value = values[slot.cell];
        victims.emplace_back(slot.cell == kNoCell ? 0 : std::max(value, 1), &slot);
        value = 0;  // a cell needs only one
    }
    std::ranges::stable_sort(victims, {}, &std::pair<int, const Slot*>::first);
    const size_t excess = saturating_sub(slots.size(), capacity);
    for (const auto& [value, slot] : victims) {
        Quota& quota = quotas[slot->home];
        const size_t wanted = excess + (value <= 1 ? unmet : (may_transfer ? unmet_busy : 0));
        if (quota.slots <= quota.granted || (value > 0 && resize.remove.size() >= wanted)) continue;
        quota.slots--;
        resize.remove.push_back(slot->rmid);
    }
    return resize;
}

std::vector<Slot> plan(std::span<const Demand> demands, std::span<const Slot> slots,
                       uint64_t now_ns, uint64_t turn_ns) {
    std::vector<Slot> planned(slots.begin(), slots.end());
    std::map<HomeId, std::pair<std::vector<const Demand*>, std::vector<Slot*>>> homes;
    std::vector<Demand> sorted(demands.begin(), demands.end());
    sort_demands(sorted, slots, now_ns, turn_ns);
    for (const Demand& demand : sorted) homes[demand.home].first.push_back(&demand);
    for (Slot& slot : planned) homes[slot.home].second.push_back(&slot);
    const std::unordered_set<CellId> held = holders(slots);
    for (auto& [id, home] : homes)
        if (!home.first.empty() && !home.second.empty()) plan_home(home.first, home.second, held);
    return planned;
}

void sort_demands(std::span<Demand> demands, std::span<const Slot> slots, uint64_t now_ns,
                  uint64_t turn_ns) {
    const std::unordered_set<CellId> held = holders(slots);
    std::ranges::sort(demands, {}, [&](const Demand& demand) {
        return rank(demand, held.contains(demand.cell), now_ns, turn_ns);
    });
}

std::vector<Move> route(std::span<const Member> members, std::span<const Slot> slots) {
    std::unordered_map<CellId, Rmid> slot_of;
    std::vector<CellId> cell_in;
    for (const Slot& slot : slots) {
        if (slot.cell != kNoCell) slot_of.emplace(slot.cell, slot.rmid);
        cell_in.resize(std::max<size_t>(cell_in.size(), slot.rmid + 1U));
        cell_in[slot.rmid] = slot.cell;
    }
    std::vector<Move> moves;
    for (const Member& member : members) {
        if (member.cell != kNoCell && member.slot < cell_in.size() &&
            cell_in[member.slot] == member.cell)
            continue;
        const auto found = slot_of.find(member.cell);
        const Rmid to = found == slot_of.end() ? kNoSlot : found->second;
        if (to != member.slot) moves.push_back({member.id, member.cell, member.slot, to});
    }
    return moves;
}

}  // namespace rdt
