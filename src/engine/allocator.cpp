#include "engine/allocator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/routing.h"

namespace rdt {
namespace {

// How far back a cell's CPU load is averaged. A longer memory moves fewer threads, but gives a cell
// that turns busy its slot later.
constexpr double kLoadMemoryNs = 500e6;

// The most bytes that a group was last seen to hold in any one L3.
uint64_t largest_occupancy(const Group& group) {
    uint64_t bytes = 0;
    for (const Counters& counters : group.domains)
        bytes = std::max(bytes, counters.lines.reading.value);
    return bytes;
}

}  // namespace

Allocator::Allocator(const EngineTime& time, std::optional<uint32_t> max_rmids,
                     MonitorTable& monitors, const Schedule& schedule, const CpuTable& cpus,
                     const Labels& labels, Groups& groups, Cells& cells,
                     const GroupTracker& tracker, RmidReserve& reserve)
    : time_(time),
      max_rmids_(max_rmids),
      monitors_(monitors),
      schedule_(schedule),
      cpus_(cpus),
      labels_(labels),
      groups_(groups),
      cells_(cells),
      tracker_(tracker),
      reserve_(reserve) {}

std::vector<Slot> Allocator::slots() const {
    std::vector<Slot> found;
    for (const Group* group : groups_.all())
        if (group->kind == GroupKind::kSlot)
            found.push_back({group->id.rmid, group->home, group->cell, group->shared});
    return found;
}

// An assignable counter is left for other programs too, unless the user has said how many to take.
size_t Allocator::capacity(uint32_t free_counters) {
    const ResctrlFeatures& features = tracker_.features();
    const size_t ours = groups_.slots();
    size_t most = reserve_.capacity();
    if (features.assignable) {
        const size_t spare = free_counters / (features.total && features.local ? 2 : 1);
        most = std::min(most, saturating_sub(ours + spare, max_rmids_ ? 0 : 1));
    }
    return std::min<size_t>(most, max_rmids_.value_or(UINT32_MAX));
}

// Returns the mean rate of the cells that have been measured, which stands in for the others'.
double Allocator::update_loads() {
    const auto elapsed_ns = static_cast<double>(time_.now_ns() - loads_updated_ns_ + 1);
    const double kept = std::exp(-elapsed_ns / kLoadMemoryNs);
    loads_updated_ns_ = time_.now_ns();
    double load = 0;
    double cpus = 1e-9;
    for (auto& [id, cell] : cells_.all()) {
        cell.cpus = (cell.cpus * kept) +
                    ((1 - kept) * static_cast<double>(std::exchange(cell.busy_ns, 0)) / elapsed_ns);
        if (!cell.rate.known()) continue;
        load += cell.cpus * cell.rate.usual.per_ns();
        cpus += cell.cpus;
    }
    return load / cpus;
}

// A pin wins. Otherwise, one monitor that wants bandwidth is enough to let the cell take turns.
// Returns nothing if none of the cell's monitors uses counters.
std::optional<Priority> Allocator::priority_of(const Cell& cell) const {
    std::optional<Priority> priority;
    for (const MonitorId id : cell.monitors) {
        const Monitor& monitor = monitors_[id];
        if (!monitor.uses_counters) continue;
        if (monitor.priority == Priority::kPinned) return Priority::kPinned;
        if (priority != Priority::kShares) priority = monitor.priority;
    }
    return priority;
}

void Allocator::find_demands(Plan& plan) {
    const double mean_rate = update_loads();
    CellId previous = kNoCell;
    for (const Member& member : plan.members)
        if (std::exchange(previous, member.cell) != member.cell) plan.wanting.insert(member.cell);
    std::erase_if(plan.wanting,
                  [&](CellId id) { return id == kNoCell || !priority_of(cells_[id]); });
    for (const CellId id : plan.wanting) {
        const Cell& cell = cells_[id];
        const Priority priority = priority_of(cell).value();
        const Rate& rate = cell.rate;
        if (priority != Priority::kPinned && cell.on_pinned_ns != 0 &&
            cell.on_pinned_ns + kSecond > time_.now_ns())
            plan.yielding.insert(id);
        else
            plan.demands.push_back({id, cell.home, priority, cell.active_ns, cell.assignment,
                                    cell.cpus * (rate.known() ? rate.usual.per_ns() : mean_rate),
                                    !rate.known(), rate.suspect});
    }
}

// Applies each run's own limit on RMIDs, and returns how many slots there may then be. Among
// several runs, a run's limit binds only the cells that are its alone.
size_t Allocator::fit_to_runs(std::vector<Demand>& demands, size_t capacity) const {
    const auto limit_of = [&](RunId id) {
        return monitors_.run(id).request.max_rmids.value_or(UINT32_MAX);
    };
    if (monitors_.runs().size() == 1)
        return std::min<size_t>(capacity, limit_of(monitors_.runs().begin()->first));

    sort_demands(demands, time_.now_ns(), schedule_.turn_ns());
    std::map<RunId, uint32_t> taken;
    const size_t dropped = std::erase_if(demands, [&](const Demand& demand) {
        const auto ids = cells_.monitors_of(demand.cell);
        const RunId run = monitors_[ids.front()].run;
        return std::ranges::all_of(ids, [&](MonitorId id) { return monitors_[id].run == run; }) &&
               taken[run]++ >= limit_of(run);
    });
    return dropped > 0 ? std::min(capacity, demands.size()) : capacity;
}

Plan Allocator::plan_slots(std::vector<Member> members, uint32_t free_counters) {
    ensure(tracker_.mounted(), "slots are planned only while resctrl is mounted");
    Plan plan{std::move(members)};
    find_demands(plan);
    const size_t most = fit_to_runs(plan.demands, capacity(free_counters));
    std::erase_if(removed_ns_,
                  [&](uint64_t time_ns) { return time_ns + kLimboNs < time_.now_ns(); });
    // While cgroups come and go quickly, freeing each one's slot would put every RMID in limbo.
    const Retention retention{
        .keep_busy = !removed_ns_.empty(),
        .keep_free = removed_ns_.size() > most / 4 && !labels_.paths().empty()};
    std::vector<Slot> existing = slots();
    for (Slot& slot : existing)
        slot.vacated = slot.cell != kNoCell &&
                       std::ranges::all_of(cells_.monitors_of(slot.cell),
                                           [&](MonitorId id) { return monitors_[id].exited; });
    // Among equals, the slots with the fewest cache lines go, since those leave limbo soonest.
    if (existing.size() > most)
        std::ranges::stable_sort(existing, {}, [&](const Slot& slot) {
            return largest_occupancy(*groups_.at(slot.rmid));
        });
    plan.resize = resize(plan.demands, existing, most, time_.now_ns(), retention);

    const ResctrlFeatures& features = tracker_.features();
    const char* cause = features.assignable ? ", as each needs assignable bandwidth counters" : "";
    if (!features.assignable && reserve_.limbo_binds())
        cause = ", as removed groups leave theirs in limbo";
    plan.shortage = groups_.all().size() + plan.resize.create.size() >= features.rmids
                        ? kEveryRmidTaken
                        : fmt::format("rdt-trace may use {} of the machine's {} RMIDs{}", most,
                                      features.rmids, cause);
    return plan;
}

void Allocator::plan_moves(Plan& plan) {
    std::vector<Slot> after = slots();
    std::erase_if(after, [&](const Slot& slot) {
        return std::ranges::count(plan.resize.remove, slot.rmid) > 0;
    });
    const std::vector<Slot> before = after;
    assign_slots(plan.demands, after, time_.now_ns(), schedule_.turn_ns());
    for (size_t i = 0; i < after.size(); i++) {
        if (after[i] == before[i]) continue;
        // A slot that has never had an owner needs no reading first.
        if (groups_.at(after[i].rmid)->tenures == 0)
            hand_over({&after[i], 1}, {});
        else
            plan.handovers.push_back(after[i]);
    }
    update_cells(plan);
    route_members(plan, after, groups_, cells_, tracker_.features().rmids);
    announce(plan);
}

void Allocator::update_cells(const Plan& plan) {
    const uint64_t now_ns = time_.now_ns();
    std::unordered_map<CellId, const Demand*> demands;
    std::set<HomeId> short_homes;  // The homes in which a cell that runs has to wait.
    for (const Demand& demand : plan.demands) {
        demands[demand.cell] = &demand;
        if (!demand.assignment.holds && demand.active_ns + kSecond > now_ns)
            short_homes.insert(demand.home);
    }
    for (auto& [id, cell] : cells_.all()) {
        const auto found = demands.find(id);
        const Assignment none{.since_ns = cell.assignment.holds ? now_ns : cell.assignment.since_ns,
                              .turns = cell.assignment.turns};
        cell.assignment = found == demands.end() ? none : found->second->assignment;
        cell.parked = plan.wanting.contains(id) && !cell.assignment.holds;
        cell.in_turns = cell.parked || (found != demands.end() && !cell.assignment.keeps &&
                                        found->second->priority == Priority::kShares &&
                                        short_homes.contains(cell.home));
    }
}

// Tells the runs of a shortage, and of each monitor that has begun or ceased to wait.
void Allocator::announce(const Plan& plan) {
    std::map<MonitorId, bool> parked;  // The value says whether it is for a pinned CPU's sake.
    std::map<MonitorId, bool> takes_turns;
    bool short_of_slots = false;
    for (const CellId id : plan.wanting) {
        Cell& cell = cells_[id];
        for (const MonitorId monitor : cell.monitors) {
            bool& all_cells = takes_turns.try_emplace(monitor, true).first->second;
            all_cells = all_cells && cell.in_turns;
            if (cell.parked) parked[monitor] = plan.yielding.contains(id);
        }
        cell.was_parked = cell.was_parked || cell.parked;
        short_of_slots = short_of_slots || (cell.parked && !plan.yielding.contains(id));
    }
    const std::string shortage = short_of_slots ? plan.shortage : "";
    if (std::exchange(reported_shortage_, shortage) != shortage && short_of_slots)
        monitors_.notify_all(
            {.kind = EventKind::kRmidsShort,
             .detail =
                 shortage + (groups_.slots() == 0 ? "; monitors get only bounds until one is free"
                                                  : "; monitors take turns")});

    waiting_monitors_ = static_cast<uint32_t>(
        std::ranges::count_if(parked, [](const auto& it) { return !it.second; }));
    for (Monitor* monitor : monitors_.all()) {
        if (const auto turns = takes_turns.find(monitor->id); turns != takes_turns.end())
            monitor->takes_turns = turns->second;
        const auto found = parked.find(monitor->id);
        const bool waits = found != parked.end() && monitor->uses_counters;
        if (std::exchange(monitor->parked, waits) == waits) continue;
        if (!waits && !monitor->exited)
            monitors_.notify(*monitor, {.kind = EventKind::kResumed, .detail = "it has an RMID"});
        if (!waits) continue;
        monitors_.notify(*monitor, {.kind = EventKind::kParked,
                                    .detail = found->second ? "it runs on a pinned CPU, which wins"
                                                            : "it waits for an RMID"});
        if (monitor->info.pinned)
            monitors_.notify(
                *monitor, {.kind = EventKind::kPinUnmet,
                           .detail = "the pins need more RMIDs than there are: " + plan.shortage});
    }
}

void Allocator::hand_over(std::span<const Slot> slots, std::span<const Move> in) {
    const uint64_t step = tracker_.step_bytes();
    for (const Slot& slot : slots) {
        Group* group = groups_.at(slot.rmid);
        // A program that ignores the lock may have removed the slot since it was planned.
        if (!is(group, GroupKind::kSlot)) continue;
        // Members that stay in the slot, and only gain monitors, keep their cache lines.
        const auto before = cells_.monitors_of(group->cell);
        if (before.empty() || std::ranges::count(in, slot.rmid, &Move::to) > 0 ||
            !std::ranges::includes(cells_.monitors_of(slot.cell), before))
            begin_tenure(*group, cpus_.cache_sizes(), tracker_.features().occupancy, step);
        for (Counters& counters : group->domains)
            counters.lines.debt.fill(counters.lines.residue + step);
        // On a full machine the plan was made long ago, so the turn is timed from now.
        if (slot.cell != kNoCell) cells_[slot.cell].assignment.since_ns = time_.now_ns();
        group->cell = slot.cell;
        group->shared = slot.shared;
    }
}

bool Allocator::is_unbalanced(const Plan& plan) const {
    return groups_.slots() > plan.wanting.size() ||
           std::ranges::any_of(plan.wanting, [&](CellId id) { return cells_[id].parked; });
}

void Allocator::verify() const {
    for (const Slot& slot : slots())
        ensure(!slot.shared || slot.cell == kNoCell, "a pool belongs to no one cell");
    for (const auto& [id, cell] : cells_.membership().cells) {
        ensure(!cell.assignment.holds || (cell.assignment.pool == kNoSlot && !cell.parked),
               "a cell that has a slot does not wait for one");
        ensure(cell.assignment.holds || !cell.assignment.keeps,
               "a cell keeps only a slot that it has");
    }
}

}  // namespace rdt
