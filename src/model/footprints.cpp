#include "model/footprints.h"

#include <algorithm>
#include <set>
#include <utility>

namespace rdt {
namespace {

Figure figure_of(const Count& count, bool failed) {
    if (count.bounded && count.low == count.high) return Figure::exact(count.low);
    Figure figure{.low = count.low, .reason = count.reason};
    if (count.bounded) figure.high = count.high;
    if (failed && count.value == 0) return figure;
    figure.value = count.value;
    figure.quality = count.value == count.low ? Quality::kLowerBound : Quality::kEstimated;
    return figure;
}

}  // namespace

void Footprints::begin_group(Rmid rmid, GroupKind kind, Rmid control, size_t domains) {
    groups_[rmid] = {kind, control, ++generation_, std::vector<Level>(domains, {.touched = true})};
    for (DomainId domain = 0; kind == GroupKind::kSlot && domain < domains; domain++)
        level_at(rmid, domain)->touched = read(rmid, domain).gap != Reason::kNone;
}

Footprints::Level* Footprints::level_at(Rmid rmid, DomainId domain) {
    const auto group = groups_.find(rmid);
    if (group == groups_.end()) return nullptr;
    std::vector<Level>& levels = group->second.levels;
    if (domain >= levels.size()) levels.resize(domain + 1U, {.touched = true});
    return &levels[domain];
}

Reading Footprints::read(Rmid rmid, DomainId domain) {
    Level* level = level_at(rmid, domain);
    if (level == nullptr) return {0, Reason::kGroupRemoved};
    // An empty slot in which nothing has run is still empty.
    const bool empty =
        !level->touched && level->reading.value == 0 && groups_[rmid].kind == GroupKind::kSlot;
    if (level->read_in == round_ || empty) return level->reading;
    const auto early = readings_.extract({rmid, domain});
    level->reading = early ? early.mapped() : reader_.read(rmid, domain, kOccupancy);
    level->read_in = round_;
    // What runs during this read is in the next round's slices, which set this again.
    level->touched = level->reading.gap != Reason::kNone;
    return level->reading;
}

void Footprints::read_slots(const std::vector<Slice>& slices) {
    std::set<std::pair<Rmid, DomainId>> touched;
    for (const Slice& slice : slices) touched.emplace(slice.rmid, slice.domain);
    for (const auto& [rmid, group] : groups_)
        for (DomainId domain = 0; group.kind == GroupKind::kSlot && domain < group.levels.size();
             domain++) {
            const Level& level = group.levels[domain];
            if (level.touched || level.reading.value > 0 || touched.contains({rmid, domain}))
                next_readings_[{rmid, domain}] = reader_.read(rmid, domain, kOccupancy);
        }
}

void Footprints::note(const Interval& interval, const Attribution& attribution) {
    round_++;
    readings_ = std::exchange(next_readings_, {});
    for (const Share& share : attribution.shares) {
        const Bucket& bucket = *share.bucket;
        const auto monitor = monitors_.find(share.monitor);
        if (monitor == monitors_.end() || bucket.slices.empty()) continue;
        Footprint& footprint = monitor->second;
        const Level* level = level_at(bucket.rmid, bucket.domain);
        if (level == nullptr) {
            footprint.unbounded = std::max(footprint.unbounded, Reason::kGroupRemoved);
            continue;
        }
        const Group& group = groups_[bucket.rmid];
        Contact& contact = footprint.contacts[{bucket.rmid, bucket.domain}];
        if (contact.generation != group.generation) {
            contact = {group.generation, level->touches};
            if (!level->touched && group.kind == GroupKind::kSlot)
                contact.residue = level->reading.value;
        }
        contact.own_touches += share.whole ? 1 : 0;
        contact.home = contact.home || share.home;
    }
    for (const Bucket& bucket : interval.buckets)
        if (Level* level = bucket.slices.empty() ? nullptr : level_at(bucket.rmid, bucket.domain)) {
            level->touches++;
            level->touched = true;
        }
    for (const Reason doubt : interval.doubts) {
        if (doubt == Reason::kNone) continue;
        for (auto& [id, footprint] : monitors_)
            footprint.unbounded = std::max(footprint.unbounded, doubt);
    }
}

std::vector<Figure> Footprints::of_monitor(MonitorId monitor, size_t domains) {
    Footprint& footprint = monitors_[monitor];
    std::erase_if(footprint.contacts, [&](const auto& entry) {
        const auto group = groups_.find(entry.first.first);
        if (group != groups_.end() && group->second.generation == entry.second.generation)
            return false;
        // Its lines are still in the cache, where they can no longer be told.
        footprint.unbounded = std::max(
            footprint.unbounded, group == groups_.end() ? Reason::kGroupRemoved : Reason::kRotated);
        return true;
    });

    const bool bounded = footprint.unbounded == Reason::kNone;
    std::vector<Count> counts(domains, {.bounded = bounded, .reason = footprint.unbounded});
    std::vector<bool> failed(domains);
    for (auto& [place, contact] : footprint.contacts) {
        const auto [rmid, domain] = place;
        const bool alone =
            contact.residue && contact.own_touches == level_at(rmid, domain)->touches;
        if (!bounded && !alone && !contact.home) continue;
        const Reading reading = read(rmid, domain);
        Count count{.high = reading.value, .reason = Reason::kUntagged};
        if (reading.gap != Reason::kNone) {
            count = {.bounded = false, .reason = reading.gap};
            failed[domain] = true;
        } else if (alone) {
            contact.residue = std::min(contact.residue.value_or(0), reading.value);
            count.low = reading.value - *contact.residue;
            count.value = bounded ? reading.value : count.low;
            count.reason = Reason::kResidue;
        } else if (contact.home) {
            count.value = reading.value;
            count.reason =
                groups_[rmid].kind == GroupKind::kSlot ? Reason::kShared : Reason::kForeignGroup;
        }
        if (count.bounded && count.low == count.high) count.reason = Reason::kNone;
        counts[domain].add(count);
    }
    std::vector<Figure> figures;
    for (size_t domain = 0; domain < domains; domain++)
        figures.push_back(figure_of(counts[domain], failed[domain]));
    return figures;
}

std::vector<Figure> Footprints::of_group(std::optional<Rmid> rmid, size_t domains) {
    std::vector<Figure> figures(domains, Figure::exact(0));
    for (const auto& [id, group] : groups_) {
        if (rmid ? id != *rmid : group.kind != GroupKind::kControl) continue;
        for (DomainId domain = 0; domain < domains; domain++) {
            const Reading reading = read(id, domain);
            figures[domain] =
                figures[domain] + (reading.gap == Reason::kNone ? Figure::exact(reading.value)
                                                                : Figure::unavailable(reading.gap));
        }
    }
    return figures;
}

// All lines but those in the monitors' own groups. Any of those may be a stranger's.
std::vector<Figure> Footprints::of_remainder(const std::vector<MonitorId>& monitors,
                                             const std::vector<Rmid>& groups, size_t domains) {
    std::set<std::pair<Rmid, DomainId>> covered;
    for (const MonitorId monitor : monitors)
        for (const auto& [place, contact] : monitors_[monitor].contacts)
            if (contact.home) covered.insert(place);
    for (const Rmid rmid : groups)
        for (DomainId domain = 0; domain < domains; domain++) covered.emplace(rmid, domain);

    std::vector<Figure> figures = of_group(std::nullopt, domains);
    for (const auto& [rmid, domain] : covered) {
        const auto group = groups_.find(rmid);
        Figure& figure = figures[domain];
        if (group == groups_.end() || !figure.value) continue;
        const Rmid control = group->second.control;
        if (control != rmid && covered.contains({control, domain})) continue;
        figure.value = saturating_sub(*figure.value, read(rmid, domain).value);
    }
    for (Figure& figure : figures)
        if (figure.value && figure.high != 0)
            figure = {figure.value, 0, figure.high, Quality::kEstimated,
                      std::max(figure.reason, Reason::kShared)};
    return figures;
}

}  // namespace rdt
