#include "engine/rounds.h"

#include <algorithm>

#include "base/clock.h"
#include "records/names.h"

namespace rdt {

// A group's monitor follows its path, and has a gap whenever that leads to another group or none.
void Rounds::find_group_monitors() {
    std::vector<Membership::Group>& groups = cells_.membership().groups;
    groups.clear();
    for (Monitor* monitor : roster_.all()) {
        if (!monitor->of_group()) continue;
        const bool system = monitor->target.kind == TargetKind::kSystem;
        const Group* group = groups_.with_path(monitor->target.path);
        const uint64_t inode = group == nullptr ? 0 : group->inode;
        const uint64_t before = std::exchange(monitor->group_inode, inode);
        if (system)
            groups.push_back({monitor->id});
        else if (group != nullptr)
            groups.push_back({monitor->id, group->rmid, group->kind == GroupKind::kControl});
        if (!system && group != nullptr)
            monitor->all_classes = monitor->classes = {groups_.with_inode(group->parent)->name()};
        if (system || monitor->start_ns == 0 || (inode != 0 && inode == before)) continue;

        const Count gap{.bounded = false, .reason = groups_.absence()};
        for (DomainId domain = 0; domain < domains_.size(); domain++)
            monitor->meter.add(domain, {.bytes = {gap, gap}});
        if (before != 0)
            roster_.tell({&monitor->id, 1}, {.kind = EventKind::kGroupRemoved,
                                             .detail = "its resctrl group was removed"});
    }
}

Sampler::Wishes Rounds::wishes_for(const std::vector<Slice>& slices, Orders orders) const {
    const Membership& membership = cells_.membership();
    const bool everywhere = !membership.groups.empty() || !membership.remainders.empty();
    Sampler::Wishes wishes{.thorough = orders.thorough,
                           .domains = std::vector<bool>(domains_.size(), everywhere),
                           .control = std::vector<bool>(domains_.size(), everywhere),
                           .leaving = std::move(orders.leaving),
                           .unknown = groups_.absence()};
    for (const auto& [id, run] : roster_.runs) {
        if (!run.request.counters || groups_.resctrl() == nullptr) continue;
        const Events& events = run.request.events;
        const ResctrlFeatures& has = groups_.features();
        wishes.remote = wishes.remote || (events.remote && has.total && has.local);
        wishes.counters[kTotal] =
            wishes.counters[kTotal] || wishes.remote || (events.total && has.total);
        wishes.counters[kLocal] =
            wishes.counters[kLocal] || wishes.remote || (events.local && has.local);
    }
    for (const Slice& slice : slices) {
        if (slice.cell == kNoCell && membership.of_cpu[slice.cpu].empty()) continue;
        const Group* group = groups_.at(slice.rmid);
        wishes.domains[slice.domain] = true;
        if (group != nullptr && group->kind == GroupKind::kControl)
            wishes.control[slice.domain] = true;
    }
    return wishes;
}

void Rounds::credit(const Interval& interval, const Attribution& attribution) {
    constexpr double kWellMeasuredNs = 200e6;
    for (const Share& share : attribution.shares)
        if (Monitor& monitor = roster_[share.monitor]; monitor.start_ns != 0)
            monitor.meter.add(share.bucket->domain, share.tally);
    for (const Guess& guess : attribution.guesses)
        if (Monitor& monitor = roster_[guess.monitor]; monitor.start_ns != 0)
            monitor.meter.add(guess);
    for (Monitor* monitor : roster_.all()) {
        if (monitor->start_ns == 0) continue;
        monitor->meter.close_round(interval.doubts);
        monitor->meter.revise(cells_.membership(), rates_, kWellMeasuredNs);
    }
    for (auto& [id, cell] : cells_.all()) cells_.membership().cells[id].parked = cell.parked;
}

// Once as each gap begins. The other causes of gaps have events of their own.
void Rounds::report_gaps(const Attribution& attribution) {
    std::map<MonitorId, Reason> gaps;
    for (const Share& share : attribution.shares)
        for (const Count& count : share.tally.bytes) {
            const bool bad_reading =
                count.reason >= Reason::kCounterFell && count.reason <= Reason::kCounterError;
            Reason& gap = gaps[share.monitor];
            if (bad_reading) gap = std::max(gap, count.reason);
        }
    for (const auto& [id, gap] : gaps)
        if (roster_[id].start_ns != 0 && std::exchange(roster_[id].gap, gap) != gap &&
            gap != Reason::kNone)
            roster_.tell({&id, 1}, {.kind = EventKind::kCounterGap,
                                    .detail = fmt::format("bytes go uncounted: {}", name_of(gap))});
}

std::vector<Figure> Rounds::levels_of(Monitor& monitor) {
    const size_t domains = domains_.size();
    const auto none = [&](Reason reason) {
        return std::vector(domains, Figure::unavailable(reason));
    };
    Footprints& footprints = groups_.footprints();
    if (groups_.resctrl() == nullptr) return none(Reason::kUnmounted);
    if (monitor.remainder) {
        std::vector<Rmid> groups;
        for (const Membership::Group& group : cells_.membership().groups)
            if (roster_[group.monitor].run == monitor.run) groups.push_back(group.rmid.value_or(0));
        return footprints.of_remainder(monitor.run->monitors, groups, domains);
    }
    if (monitor.target.kind == TargetKind::kSystem)
        return footprints.of_group(std::nullopt, domains);
    if (monitor.of_group()) {
        const Group* group = groups_.with_inode(monitor.group_inode);
        return group == nullptr ? none(Reason::kGroupRemoved)
                                : footprints.of_group(group->rmid, domains);
    }

    // A turn is too short for a cell's lines to come under its RMID.
    constexpr uint64_t kRefillNs = 10 * kSecond;
    if (monitor.rotated_ns != 0 && time_ns_ < monitor.rotated_ns + kRefillNs)
        return none(Reason::kRotated);
    std::vector<Figure> levels = footprints.of_monitor(monitor.id, domains);
    const bool nothing =
        std::ranges::all_of(levels, [](const Figure& level) { return level.value == 0; }) &&
        std::ranges::any_of(levels, [](const Figure& level) { return level.high != 0; });
    if (nothing && monitor.parked) return none(Reason::kParked);
    if (nothing && monitor.rotated_ns != 0) return none(Reason::kRotated);
    return levels;
}

bool Rounds::run(Orders orders) {
    const auto wants_levels = [&](const Monitor* monitor) {
        return monitor->start_ns != 0 && monitor->counts() &&
               monitor->run->request.events.occupancy;
    };
    const bool levels = orders.levels && std::ranges::any_of(roster_.all(), wants_levels);
    find_group_monitors();

    const uint64_t previous_ns = std::exchange(time_ns_, journal_.collect());
    std::vector<Slice> slices = journal_.take_slices();
    if (std::ranges::any_of(slices,
                            [&](const Slice& it) { return groups_.at(it.rmid) == nullptr; }))
        groups_.admit_new();
    if (levels) groups_.footprints().read_slots(slices);
    Sampler::Wishes wishes = wishes_for(slices, std::move(orders));
    wishes.untracked = pool_.untracked(previous_ns);
    groups_.sampler().read(std::move(slices), std::move(wishes), time_ns_ - previous_ns);
    const std::vector<Slice> fringe = journal_.fringe();
    const bool regrouped = !groups_.admit_new();
    const Interval interval = groups_.sampler().finish(fringe, regrouped, journal_.take_doubts());

    rates_.learn(interval, cells_.membership());
    const Attribution attribution = attribute(interval, cells_.membership(), rates_);
    groups_.footprints().note(interval, attribution);
    credit(interval, attribution);
    report_gaps(attribution);
    for (Monitor* monitor : roster_.all())
        if (levels && wants_levels(monitor))
            monitor->meter.set_levels(levels_of(*monitor), time_ns_,
                                      time_ns_ - std::exchange(monitor->levels_ns, time_ns_));
    count_++;
    return regrouped;
}

}  // namespace rdt
