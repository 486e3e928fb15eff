#include "engine/placement.h"

#include <algorithm>

#include "machine/linux/names.h"

namespace rdt {

std::vector<Demand> Placement::demands_of(Members& members, uint64_t now) {
    wanting_.clear();
    yielding_.clear();
    for (const auto* list : {&members.threads, &members.cpus})
        for (const Member& member : *list)
            if (member.cell != kNoCell) wanting_.insert(member.cell);

    std::vector<Demand> demands;
    std::set<CellId> at_home;
    for (const CellId id : wanting_) {
        const Cell& cell = cells_[id];
        // A pin wins; otherwise one monitor that wants bandwidth lets the cell take turns.
        std::set<Priority> wishes;
        for (const MonitorId monitor : cell.monitors)
            if (roster_[monitor].counts()) wishes.insert(roster_[monitor].priority());
        const bool pinned = wishes.contains(Priority::kPinned);
        if (!wishes.empty() && !pinned && cell.on_pinned_ns + kSecond > now &&
            cell.on_pinned_ns != 0)
            yielding_.insert(id);
        if (wishes.empty() || yielding_.contains(id))
            at_home.insert(id);
        else
            demands.push_back({id, cell.home, pinned ? Priority::kPinned : *wishes.rbegin(),
                               cell.active_ns, cell.since_ns, cell.turns});
    }
    std::erase_if(wanting_,
                  [&](CellId id) { return at_home.contains(id) && !yielding_.contains(id); });
    for (auto* list : {&members.threads, &members.cpus})
        for (Member& member : *list)
            if (at_home.contains(member.cell)) member.cell = kNoCell;
    return demands;
}

// The pool's size. Among several runs, one run's cap binds only the cells that are its alone.
size_t Placement::fit_to_runs(std::vector<Demand>& demands, uint64_t now) const {
    if (roster_.runs.size() == 1) {
        const auto cap = roster_.runs.begin()->second.request.max_rmids;
        if (cap && max_rmids_) return pool_.capacity(std::min(cap, max_rmids_));
        if (cap) return std::min<size_t>(*cap, pool_.capacity(std::nullopt));
    }
    sort_demands(demands, groups_.slots(), now, turn_ns_);
    std::map<const Run*, uint32_t> taken;
    const size_t dropped = std::erase_if(demands, [&](const Demand& demand) {
        const Monitors& monitors = cells_.monitors(demand.cell);
        const Run* run = roster_[monitors.front()].run;
        return std::ranges::all_of(monitors,
                                   [&](MonitorId id) { return roster_[id].run == run; }) &&
               taken[run]++ >= run->request.max_rmids.value_or(UINT32_MAX);
    });
    const size_t capacity = pool_.capacity(max_rmids_);
    return dropped > 0 ? std::min(capacity, demands.size()) : capacity;
}

Result<> Placement::resize_pool(const std::vector<Demand>& demands, size_t capacity, uint64_t now) {
    const Resize change =
        resize(demands, groups_.slots(), capacity, now, now > transferred_ns_ + (2 * kSecond));
    doomed_ = {change.remove.begin(), change.remove.end()};
    if (!doomed_.empty()) transferred_ns_ = now;

    const bool counters = groups_.features().assignable;
    shortage_ = fmt::format("rdt-trace may use {} of the machine's {} RMIDs{}", capacity,
                            groups_.features().rmids,
                            counters ? ", as each needs assignable bandwidth counters" : "");
    constexpr std::string_view kAllTaken = "every RMID is taken (ENOSPC)";
    if (groups_.all().size() + change.create.size() >= groups_.features().rmids)
        shortage_ = kAllTaken;
    for (const HomeId home : change.create) {
        const auto slot = pool_.create(home);
        if (slot || slot.error().code == ENOENT || slot.error().code == ENODEV) continue;
        if (slot.error().code == EBUSY)
            shortage_ = "the free RMIDs are in limbo (EBUSY) until their cache lines are evicted";
        else if (slot.error().code == ENOSPC)
            shortage_ = kAllTaken;
        else if (slot.error().code == EDQUOT)
            shortage_ = slot.error().message;
        else
            return fail(slot.error().code, "{}; resctrl must be writable, by the host's root",
                        slot.error().message);
        break;
    }
    return {};
}

Result<> Placement::prepare(uint64_t round, bool may_change) {
    const uint64_t now = now_ns();
    prepared_cpu_ns_ = now_ns(CLOCK_THREAD_CPUTIME_ID);
    Members members = TRY(survey_.take(round));
    doomed_.clear();
    handovers_.clear();
    threads_in_.clear();
    cpus_in_.clear();
    moved_ = false;
    planned_ = may_change && groups_.resctrl() != nullptr;
    if (!planned_) return {};

    groups_.restore_counters();
    std::vector<Demand> demands = demands_of(members, now);
    TRY(resize_pool(demands, fit_to_runs(demands, now), now));
    std::vector<Slot> slots = groups_.slots();
    std::erase_if(slots, [&](const Slot& slot) { return doomed_.contains(slot.rmid); });
    const std::vector<Slot> planned = plan(demands, slots, now, turn_ns_);
    for (size_t i = 0; i < slots.size(); i++) {
        if (planned[i].cell == slots[i].cell) continue;
        if (groups_.at(slots[i].rmid)->used)
            handovers_[slots[i].rmid] = planned[i].cell;
        else
            give(slots[i].rmid, planned[i].cell);
    }

    // A member whose new slot is not ready waits where it is, unless that slot is leaving too.
    const auto split = [&](const std::vector<Member>& list, std::vector<Move>& later) {
        std::vector<Move> first;
        for (const Move& move : route(list, planned)) {
            if (!handovers_.contains(move.to)) {
                first.push_back(move);
                continue;
            }
            later.push_back(move);
            if (handovers_.contains(move.from) || doomed_.contains(move.from))
                first.push_back({move.id, move.cell, move.from, kNoSlot});
        }
        return first;
    };
    std::vector<Move> threads = split(members.threads, threads_in_);
    moved_ = !threads.empty() || !threads_in_.empty();
    TRY(carry_out(std::move(threads), split(members.cpus, cpus_in_)));
    moved_out_ns_ = now_ns();
    return {};
}

Result<> Placement::carry_out(std::vector<Move> threads, const std::vector<Move>& cpus) {
    TRY(pool_.move_threads(std::move(threads)));
    pool_.move_cpus(cpus);
    survey_.note_cpus();
    return {};
}

std::vector<Rmid> Placement::leaving() const {
    std::vector<Rmid> slots(doomed_.begin(), doomed_.end());
    for (const auto& [rmid, cell] : handovers_) slots.push_back(rmid);
    return slots;
}

bool Placement::fills_new_monitor() const {
    return std::ranges::any_of(handovers_, [&](const auto& handover) {
        const Cell& cell = cells_[handover.second];
        return cell.since_ns == 0 && std::ranges::any_of(cell.monitors, [&](MonitorId id) {
                   return roster_[id].start_ns == 0;
               });
    });
}

void Placement::give(Rmid rmid, CellId cell) {
    const Group& slot = *groups_.at(rmid);
    const Monitors& before = cells_.monitors(slot.cell);
    const Monitors& after = cells_.monitors(cell);
    if (wanting_.contains(slot.cell))
        for (const Monitors* monitors : {&before, &after})
            for (const MonitorId id : *monitors) roster_[id].rotated_ns = now_ns();
    cells_[cell].since_ns = now_ns();
    // A cell that only gained monitors keeps its lines.
    groups_.give_slot(rmid, cell,
                      slot.used && (before.empty() || !std::ranges::includes(after, before)));
}

Result<> Placement::complete() {
    if (!planned_) {
        due_ns_ = UINT64_MAX;
        return {};
    }
    // Someone who ignores the lock may have removed a slot since.
    const auto ours = [&](Rmid rmid) {
        return groups_.at(rmid) != nullptr && groups_.at(rmid)->kind == GroupKind::kSlot;
    };
    const auto lost = [&](const Move& move) { return !ours(move.to); };
    std::erase_if(threads_in_, lost);
    std::erase_if(cpus_in_, lost);
    for (const auto& [rmid, cell] : handovers_)
        if (ours(rmid)) give(rmid, cell);
    TRY(carry_out(std::move(threads_in_), cpus_in_));
    for (const Rmid rmid : doomed_)
        if (ours(rmid)) TRY(pool_.remove(rmid));
    handovers_.clear();
    doomed_.clear();

    // Slots stand empty for at most half the time, and turns cost at most a fifth of a CPU.
    turn_ns_ = std::max({kTurnNs, now_ns() - moved_out_ns_,
                         4 * (now_ns(CLOCK_THREAD_CPUTIME_ID) - prepared_cpu_ns_)});
    publish();
    announce();
    return {};
}

void Placement::publish() {
    std::map<Rmid, CellId> holders;
    for (const Slot& slot : groups_.slots()) {
        holders[slot.rmid] = slot.cell;
        if (published_[slot.rmid] == slot.cell) continue;
        ledger_slot published{};
        copy_name(roster_.names(cells_.monitors(slot.cell)), published.owner);
        ledger_.publish_slot(slot.rmid, published);
    }
    published_ = std::move(holders);
}

void Placement::announce() {
    const uint64_t now = now_ns();
    std::set<CellId> held;
    for (const Slot& slot : groups_.slots()) held.insert(slot.cell);
    std::map<MonitorId, bool> parked;  // true if for a pinned CPU's sake
    bool short_of_slots = false;
    for (auto& [id, cell] : cells_.all()) {
        const bool placed = held.contains(id) && !yielding_.contains(id);
        cell.turns += placed && !cell.placed ? 1 : 0;
        if (std::exchange(cell.placed, placed) != placed) cell.since_ns = now;
        cell.parked = wanting_.contains(id) && !placed;
        if (!cell.parked) continue;
        cells_.membership().cells[id].parked = true;
        short_of_slots = short_of_slots || !yielding_.contains(id);
        for (const MonitorId monitor : cell.monitors) parked[monitor] = yielding_.contains(id);
    }
    due_ns_ = parked.empty() ? UINT64_MAX : now + turn_ns_;

    if (!short_of_slots) shortage_.clear();
    if (shortage_ != reported_shortage_ && short_of_slots)
        roster_.tell_all(
            {.kind = EventKind::kRmidsShort,
             .detail = shortage_ + (held.empty() ? "; monitors get only bounds until one is free"
                                                 : "; monitors take turns")});
    reported_shortage_ = shortage_;

    for (Monitor* monitor : roster_.all()) {
        const auto found = parked.find(monitor->id);
        const bool waits = found != parked.end() && monitor->counts();
        if (std::exchange(monitor->parked, waits) == waits) continue;
        const std::span<const MonitorId> self(&monitor->id, 1);
        if (!waits) {
            if (!monitor->exited)
                roster_.tell(self, {.kind = EventKind::kResumed, .detail = "it has an RMID"});
            continue;
        }
        roster_.tell(self, {.kind = EventKind::kParked,
                            .time_ns = moved_out_ns_,
                            .detail = found->second ? "it runs on a pinned CPU, which wins"
                                                    : "it waits for an RMID"});
        if (monitor->info.pinned)
            roster_.tell(self, {.kind = EventKind::kPinUnmet,
                                .detail = "the pins need more RMIDs than there are: " + shortage_});
    }
}

}  // namespace rdt
