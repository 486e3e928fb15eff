#include "engine/accountant.h"

#include <algorithm>
#include <utility>

#include "records/names.h"

namespace rdt {

Accountant::Accountant(EngineTime& time, MonitorTable& monitors, const CpuTable& cpus,
                       Labels& labels, Groups& groups, Cells& cells, const GroupTracker& tracker,
                       CoreEvents& core_events)
    : time_(time),
      monitors_(monitors),
      cpus_(cpus),
      labels_(labels),
      groups_(groups),
      cells_(cells),
      tracker_(tracker),
      core_events_(core_events) {}

// Such a monitor follows a path. It has a gap whenever that leads to another group, or to none.
void Accountant::find_monitored_groups() {
    std::vector<Membership::OfGroup> found;
    for (Monitor* monitor : monitors_.all()) {
        if (!monitor->follows_groups()) continue;
        if (monitor->is(TargetKind::kSystem)) {
            found.push_back({monitor->id});
            continue;
        }
        const Group* group = groups_.with_path(monitor->target.path);
        const uint64_t before =
            std::exchange(monitor->group_inode, group == nullptr ? 0 : group->inode);
        if (group != nullptr) {
            found.push_back({monitor->id, group->id.rmid, group->is_control()});
            monitor->locations.set_class_of_group(groups_.at(group->control)->name());
        }
        if (!monitor->started() || (group != nullptr && group->inode == before)) continue;
        for (DomainId domain = 0; domain < cpus_.domains().size(); domain++)
            monitor->meter.add_gap(domain,
                                   tracker_.mounted() ? Reason::kGroupRemoved : Reason::kUnmounted);
        if (before != 0)
            monitors_.notify(*monitor, {.kind = EventKind::kGroupRemoved,
                                        .detail = "its resctrl group was removed"});
    }
    cells_.set_group_monitors(std::move(found));
}

void Accountant::account(const Round& round) {
    ensure(round.interval.ledger_gaps.size() == cpus_.domains().size(),
           "a round covers every domain");
    const uint64_t step = tracker_.step_bytes();
    for (Monitor* monitor : monitors_.all())
        cells_.set_in_doubt(monitor->id, monitor->doubt.holds_in(time_.round()));
    cells_.learn_rates(round.interval, step);
    Attribution attribution = attribute(round.interval, cells_.membership());
    allow_for_carry_over(attribution, round.interval, groups_, cells_.membership(), step);
    for (const Share& share : attribution.shares)
        if (Monitor& monitor = monitors_[share.monitor];
            monitor.uses_counters && !monitor.follows_groups() && !monitor.is_other)
            note_share(monitor.footprint, share, groups_);
    note_buckets(round.interval, groups_, round.plan.round, step);
    credit_traffic(round, attribution);
    core_events_.credit(round.plan, round.interval, round.details.core_counts, attribution.items);
    note_locations(round.interval);
    note_cpu_times(round, attribution);
    report_bad_readings(attribution);
    report_still_counters(round);
    if (round.plan.only_leaving) return;

    if (round.plan.occupancy) credit_occupancy(round.plan.round);
    for (auto& [id, cell] : cells_.all()) cell.was_parked = cell.parked;
    time_.begin_next_round();
    labels_.expire_scopes();
    cells_.expire();
}

void Accountant::credit_traffic(const Round& round, const Attribution& attribution) {
    // Once a cell has been measured alone for this long, its earlier estimates are revised. Waiting
    // for more would give a steadier rate, but one from later, when the cell may behave
    // differently.
    constexpr double kWellMeasuredNs = 10e6;
    for (const Share& share : attribution.shares)
        if (Monitor& monitor = monitors_[share.monitor]; monitor.started())
            monitor.meter.add(share);
    for (const Guess& guess : attribution.guesses)
        if (Monitor& monitor = monitors_[guess.monitor]; monitor.started())
            monitor.meter.add(guess);
    const bool any_gap = std::ranges::any_of(round.interval.ledger_gaps, [](const LedgerGap& gap) {
        return gap.reason != Reason::kNone || gap.in_cgroups;
    });
    for (Monitor* monitor : monitors_.all()) {
        if (any_gap || monitor->doubt.holds_in(time_.round()))
            credit_ledger_gaps(round.interval, *monitor);
        monitor->meter.close_round();
        if (!round.plan.only_leaving)
            monitor->meter.revise(cells_.membership(), kWellMeasuredNs, time_.now_ns());
    }
}

// Any monitor may have run during a gap in the ledger, under any RMID.
void Accountant::credit_ledger_gaps(const Interval& interval, Monitor& monitor) {
    for (DomainId domain = 0; domain < interval.ledger_gaps.size(); domain++) {
        const Reason gap = cells_.membership().gap_for(monitor.id, interval.ledger_gaps[domain]);
        if (gap == Reason::kNone) continue;
        monitor.footprint.elsewhere = std::max(monitor.footprint.elsewhere, gap);
        monitor.footprint.anywhere = true;
        if (monitor.started()) monitor.meter.add_gap(domain, gap);
    }
}

void Accountant::credit_occupancy(uint64_t reading) {
    const std::vector<uint64_t> sizes = cpus_.cache_sizes();
    OccupancyFigures figures(groups_, sizes, tracker_.step_bytes(), reading);
    const uint64_t round_ns = time_.round_ns();
    for (Monitor* monitor : monitors_.all()) {
        const Run& run = monitors_.run(monitor->run);
        if (!monitor->uses_counters || !run.request.events.occupancy) continue;
        const std::vector<Figure> occupancy = occupancy_of(figures, *monitor);
        if (!monitor->started()) continue;
        monitor->meter.set_occupancy(occupancy, round_ns,
                                     saturating_sub(round_ns, monitor->occupancy_ns), run.abridged);
        monitor->occupancy_ns = round_ns;
    }
}

std::vector<Figure> Accountant::occupancy_of(OccupancyFigures& figures, Monitor& monitor) const {
    const auto unavailable = [&](Reason reason) {
        return std::vector(cpus_.domains().size(), Figure::unavailable(reason));
    };
    if (!tracker_.mounted()) return unavailable(Reason::kUnmounted);
    if (monitor.is_other) {
        std::vector<const Footprint*> footprints;
        std::vector<Rmid> groups;
        for (const MonitorId id : monitors_.run(monitor.run).monitors)
            footprints.push_back(&monitors_[id].footprint);
        for (const Membership::OfGroup& group : cells_.membership().of_groups)
            if (monitors_[group.monitor].run == monitor.run)
                groups.push_back(group.rmid.value_or(0));
        return figures.of_remainder(footprints, groups);
    }
    if (monitor.is(TargetKind::kSystem)) return figures.of_group(std::nullopt);
    if (monitor.follows_groups()) {
        const Group* group = groups_.with_inode(monitor.group_inode);
        return group == nullptr ? unavailable(Reason::kGroupRemoved)
                                : figures.of_group(group->id.rmid);
    }

    // A turn is too short for a cell's cache lines to come under its RMID. So a monitor that takes
    // turns gets bounds, but no value.
    std::vector<Figure> occupancy = figures.of_monitor(monitor.footprint);
    const Reason reason = monitor.footprint.had_slot ? Reason::kRotated : Reason::kParked;
    if (!monitor.takes_turns) return occupancy;
    for (Figure& figure : occupancy) {
        if (figure.high == 0) continue;
        figure.value.reset();
        figure.quality = Quality::kUnavailable;
        if (!is_fault(figure.reason)) figure.reason = reason;
    }
    return occupancy;
}

void Accountant::note_locations(const Interval& interval) {
    // A monitor of CPUs has the class of each of them, in that CPU's L3, whatever runs there.
    for (int cpu = 0; cpu < cpus_.size(); cpu++) {
        const Group* group = groups_.at(tracker_.of_cpu(cpu).group);
        const std::optional<DomainId> domain = cpus_[cpu].domain;
        if (!cpus_[cpu].online || !domain || group == nullptr) continue;
        for (const MonitorId id : cells_.monitors_of_cpu(cpu))
            if (monitors_[id].started())
                monitors_[id].locations.note_class(*domain, groups_.at(group->control)->name());
    }
    const std::string unnamed = "?";  // No scan of resctrl has found the class yet.
    for (const Slice& slice : interval.slices) {
        const Cell* cell = cells_.membership().cell(slice.cell);
        if (cell == nullptr || cell->of_cpus || slice.ns == 0) continue;
        const auto known = tracker_.class_names().find(slice.closid);
        const std::string& name = known == tracker_.class_names().end() ? unnamed : known->second;
        for (const MonitorId id : cell->monitors) {
            Monitor& monitor = monitors_[id];
            if (!monitor.started()) continue;
            if (monitor.follows_processes()) monitor.locations.note_cpu(slice.cpu);
            monitor.locations.note_class(slice.domain, name);
        }
    }
}

void Accountant::note_cpu_times(const Round& round, const Attribution& attribution) {
    for (const auto& [id, slice] : attribution.items)
        if (Monitor& monitor = monitors_[id];
            monitor.started() && !slice->idle && monitors_.run(monitor.run).request.cpu_times)
            monitor.locations.note_cpu_times(slice->cpu / kCpusPerBlock,
                                             round.details.cpu_times[slice->cpu_times - 1]);
}

// A run hears of a bad reading once, when it begins. Other causes of gaps have events of their own.
void Accountant::report_bad_readings(const Attribution& attribution) {
    std::vector<std::optional<Reason>> gaps(monitors_.id_limit());
    for (const Share& share : attribution.shares)
        for (const Count& count : share.tally.bytes)
            gaps[share.monitor] = std::max<std::optional<Reason>>(
                gaps[share.monitor], is_bad_reading(count.reason) ? count.reason : Reason::kNone);
    for (Monitor* monitor : monitors_.all()) {
        const Reason gap = gaps[monitor->id].value_or(monitor->reported_gap);
        if (monitor->started() && std::exchange(monitor->reported_gap, gap) != gap &&
            gap != Reason::kNone)
            monitors_.notify(*monitor,
                             {.kind = EventKind::kCounterGap,
                              .detail = fmt::format("bytes go uncounted: {}", name_of(gap))});
    }
}

// No real workload runs for long without a cache miss, so counters that never move are broken. Some
// processors count only a sample of the misses, which is why this waits for so long.
void Accountant::report_still_counters(const Round& round) {
    constexpr uint64_t kSuspiciousNs = 5 * kSecond;
    if (!round.plan.counters[kTotal] && !round.plan.counters[kLocal]) return;
    uint64_t busy_ns = 0;
    for (const Bucket& bucket : round.interval.buckets) {
        if (std::ranges::any_of(bucket.family,
                                [](const Figure& bytes) { return bytes.high != 0; })) {
            still_ns_ = 0;
            return;
        }
        for (const Slice& slice : bucket.slices) busy_ns += slice.idle ? 0 : slice.ns;
    }
    still_ns_ += busy_ns;
    if (still_ns_ >= kSuspiciousNs && !std::exchange(still_reported_, true))
        monitors_.notify_all({.kind = EventKind::kCountersStill,
                              .detail =
                                  "CPUs have been busy for 5 s and no bandwidth counter has moved; "
                                  "'rdt-trace doctor --self-test' checks the hardware"});
}

}  // namespace rdt
