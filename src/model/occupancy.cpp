#include "model/occupancy.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <set>
#include <utility>

namespace rdt {
namespace {

// Never 0, which in a Contact means "none". Groups other than slots stay in their first tenure.
uint32_t tenure_of(const Group& group) { return group.tenures + 1; }

// A slot that seems unused is not really read. After a gap in the ledger it may have been used all
// the same, and its reading is then outdated.
bool is_fresh(const Lines& lines, uint64_t round) {
    return lines.read_in == round && lines.reading.gap == Reason::kNone && !lines.outdated;
}

// A value that equals its lower bound is reported as "at least". But if the bounds are within a
// tenth of the cache of each other, they say more than that, and it is reported as an estimate.
Figure figure_of(const Count& count, bool failed, uint64_t size) {
    if (count.bounded && count.low == count.high) return Figure::exact(count.low);
    Figure figure{.low = count.low, .reason = count.reason};
    if (count.bounded) figure.high = count.high;
    if (failed && count.value == 0) return figure;
    figure.value = count.value;
    const bool close = count.bounded && count.high - count.low <= size / 10;
    figure.quality =
        count.value == count.low && !close ? Quality::kLowerBound : Quality::kEstimated;
    return figure;
}

}  // namespace

void note_share(Footprint& footprint, const Share& share, const Groups& groups) {
    const Bucket& bucket = *share.bucket;
    if (!share.ran) return;
    if (bucket.kind == GroupKind::kUnknown) {
        footprint.elsewhere = std::max(footprint.elsewhere, bucket.bytes[kTotal].reason);
        // It may also have run under the group that has this RMID now.
        if (const Group* successor = groups.at(bucket.rmid))
            footprint.first_serial = std::max(footprint.first_serial, successor->serial + 1);
        return;
    }
    const Group& group = *groups.at(bucket.rmid);
    const Lines& lines = group.domains[bucket.domain].lines;
    Footprint::Contact& contact = footprint.contacts[{bucket.rmid, bucket.domain}];
    if (contact.serial != group.serial) {
        footprint.elsewhere = std::max(footprint.elsewhere, contact.lost_as);
        contact = {group.serial,
                   group.kind == GroupKind::kSlot ? Reason::kRotated : Reason::kGroupRemoved};
    }
    if (!contact.others || contact.touches != lines.touches) {
        contact.touches = lines.touches;
        contact.others = group.kind == GroupKind::kSlot ? lines.at_most : std::nullopt;
    }
    contact.touches += share.whole ? 1 : 0;
    contact.mixed = (contact.mixed && contact.tenure == tenure_of(group)) || !share.whole;
    if (share.home) contact.tenure = tenure_of(group);
    footprint.had_slot = footprint.had_slot || (share.home && group.kind == GroupKind::kSlot);
}

void note_buckets(const Interval& interval, Groups& groups, uint64_t round, uint64_t step) {
    for (const Bucket& bucket : interval.buckets) {
        // Time under a removed group cannot be told from time under the next group with its RMID,
        // so it counts as a use of that group.
        Group* group = groups.at(bucket.rmid);
        if (group == nullptr) continue;
        Lines& lines = group->domains[bucket.domain].lines;
        // Lines that have been evicted were written back in this bucket or earlier. Only those
        // still in the cache can add to later buckets.
        if (is_fresh(lines, round))
            lines.residue = std::min(lines.residue, lines.reading.value + step);
        if (bucket.slices.empty()) continue;
        lines.touches++;
        lines.at_most.reset();
    }
    // Each fresh reading is an upper bound until something runs. That is safe even if a task ran
    // during the read, because the next round lists that task too.
    for (Group* group : groups.all())
        for (Counters& counters : group->domains) {
            Lines& lines = counters.lines;
            if (!is_fresh(lines, round)) continue;
            lines.at_most = lines.reading.value;
            lines.inherited = std::min(lines.inherited, lines.reading.value);
        }
}

void begin_tenure(Group& slot, std::span<const uint64_t> sizes, bool can_read, uint64_t step) {
    for (DomainId domain = 0; domain < slot.domains.size(); domain++) {
        Counters& counters = slot.domains[domain];
        Lines& lines = counters.lines;
        const bool known = lines.reading.gap == Reason::kNone && !lines.outdated;
        // With no current reading, assume that the RMID's old lines may fill the cache. A machine
        // without occupancy counters has no limbo either, and nothing is known of an RMID's past
        // there, so a slot that we have never used is taken to be empty.
        lines.residue =
            known ? lines.reading.value : (can_read || counters.used ? sizes[domain] : 0);
        // A reading is rounded down to a whole step.
        if (lines.residue > 0 || counters.used) lines.residue += step;
        if (known) lines.at_most = lines.reading.value;
        if (slot.tenures == 0) lines.inherited = lines.residue;
    }
    slot.tenures++;
}

OccupancyFigures::OccupancyFigures(Groups& groups, std::span<const uint64_t> sizes, uint64_t step,
                                   uint64_t round)
    : groups_(groups), sizes_(sizes), step_(step), round_(round) {
    for (Group* group : groups.all())
        for (Counters& counters : group->domains) counters.lines.wanted = false;
}

// Returns a lower bound on the bytes that were filled since the slot was created. The ledger saw
// every task that filled those.
uint64_t OccupancyFigures::surely_filled(const Group& slot, DomainId domain) const {
    const Lines& lines = slot.domains[domain].lines;
    if (slot.kind != GroupKind::kSlot || slot.tenures == 0 || lines.reading.gap != Reason::kNone)
        return 0;
    return saturating_sub(lines.reading.value, lines.inherited + step_);
}

// Returns, for each domain, the sum of surely_filled() over the slots from `first_serial` on.
const std::vector<uint64_t>& OccupancyFigures::filled_in_slots(uint64_t first_serial) {
    const auto [place, added] = filled_.try_emplace(first_serial, sizes_.size());
    for (const Group* group : added ? std::span(groups_.all()) : std::span<Group* const>())
        for (DomainId domain = 0; group->serial >= first_serial && domain < sizes_.size(); domain++)
            place->second[domain] += surely_filled(*group, domain);
    return place->second;
}

// Returns the monitor's part of one occupancy counter. `late` means that the monitor may also have
// lines under counters that its footprint does not list.
Count OccupancyFigures::count_of(Footprint::Contact& contact, const Group& group, DomainId domain,
                                 bool late) const {
    const Lines& lines = group.domains[domain].lines;
    const uint64_t level = lines.reading.value;
    if (lines.reading.gap != Reason::kNone) return {.bounded = false, .reason = lines.reading.gap};

    const bool home = contact.tenure == tenure_of(group);
    Count count{.high = level, .value = home ? level : 0, .reason = Reason::kUntagged};
    if (group.kind == GroupKind::kForeign) count.reason = Reason::kForeignGroup;
    // A task can also run under the slot of a monitored CPU, before it is moved to its own. No
    // turns are involved then, so the reason stays kUntagged.
    if (group.kind == GroupKind::kSlot && (home || group.shared || group.tenures > 1))
        count.reason = home ? Reason::kShared : Reason::kRotated;
    const bool alone = contact.others && contact.touches == lines.touches;
    const bool clean = alone && contact.others == 0 && !contact.mixed && group.tenures <= 1;
    if (!clean) count.high += step_;
    if (alone) {
        contact.others = std::min(contact.others.value_or(0), level);
        count.low = saturating_sub(level, *contact.others + (clean ? 0 : step_));
        if (!contact.mixed) count.reason = Reason::kResidue;
        // A monitor that attached late misses far more lines than a new RMID inherits, so report
        // its lower bound as the value.
        const bool at_least = late && !contact.mixed && group.tenures <= 1;
        if (at_least || !home) count.value = count.low;
    }
    if (count.low == count.high) count.reason = Reason::kNone;
    return count;
}

// If we know every counter that the monitor ran under, their sum is its upper bound. Otherwise the
// bound is the size of the cache, less the `others`, which are lines that are certainly not its
// own.
Figure OccupancyFigures::figure_in(DomainId domain, Count count, uint64_t others,
                                   const Footprint& footprint) const {
    const uint64_t size = sizes_[domain];
    const bool failed = !count.bounded;
    if (footprint.elsewhere != Reason::kNone) {
        count.high = std::max(saturating_sub(size, others), count.value + kLineBytes);
        count.bounded = count.bounded && !footprint.anywhere && size != 0;
        count.reason = std::max(count.reason, footprint.elsewhere);
    }
    return figure_of(count, failed, size);
}

// On a large machine a monitor runs in few of the domains, and many monitors have the same figures
// for the rest.
const std::vector<Figure>& OccupancyFigures::without_contacts(const Footprint& footprint) {
    std::vector<Figure>& figures =
        untouched_[{footprint.first_serial, footprint.elsewhere, footprint.anywhere}];
    for (DomainId domain = figures.size(); domain < sizes_.size(); domain++)
        figures.push_back(
            figure_in(domain, {}, filled_in_slots(footprint.first_serial)[domain], footprint));
    return figures;
}

void OccupancyFigures::drop_lost_contacts(Footprint& footprint) const {
    for (auto entry = footprint.contacts.begin(); entry != footprint.contacts.end();) {
        const Group* group = groups_.at(entry->first.first);
        const bool lost = group == nullptr || group->serial != entry->second.serial;
        if (lost) footprint.elsewhere = std::max(footprint.elsewhere, entry->second.lost_as);
        entry = lost ? footprint.contacts.erase(entry) : std::next(entry);
    }
}

std::vector<Figure> OccupancyFigures::of_monitor(Footprint& footprint) {
    struct Sum {
        Count count;
        uint64_t filled = 0;  // The part of filled_in_slots() that may be the monitor's own.
    };
    drop_lost_contacts(footprint);
    const bool late = footprint.elsewhere != Reason::kNone;
    boost::container::small_flat_map<DomainId, Sum, 4> sums;
    for (auto entry = footprint.contacts.begin(); entry != footprint.contacts.end();) {
        auto& [place, contact] = *entry;
        const DomainId domain = place.second;
        Sum& sum = sums[domain];
        Group& group = *groups_.at(place.first);
        Lines& lines = group.domains[domain].lines;
        const bool home = contact.tenure == tenure_of(group);
        if (group.serial >= footprint.first_serial) sum.filled += surely_filled(group, domain);
        const bool needed = !late || home || group.kind == GroupKind::kSlot;
        lines.wanted = lines.wanted || needed;
        // Skip a counter that this round did not read: the monitor first used it after this sample.
        if (needed && lines.read_in == round_)
            sum.count.add(count_of(contact, group, domain, late));
        const bool emptied = !home && lines.read_in == round_ && lines.at_most == 0 && step_ == 0;
        entry = emptied ? footprint.contacts.erase(entry) : std::next(entry);
    }

    std::vector<Figure> figures = without_contacts(footprint);
    const std::vector<uint64_t>& filled = filled_in_slots(footprint.first_serial);
    for (const auto& [domain, sum] : sums)
        figures[domain] = figure_in(domain, sum.count, filled[domain] - sum.filled, footprint);
    return figures;
}

std::vector<Figure> OccupancyFigures::of_group(std::optional<Rmid> rmid) const {
    std::vector<Figure> figures(sizes_.size(), Figure::exact(0));
    for (const Group* group : groups_.all()) {
        if (rmid ? group->id.rmid != *rmid : !group->is_control()) continue;
        for (DomainId domain = 0; domain < figures.size(); domain++) {
            const Lines& lines = group->domains[domain].lines;
            // A group that was created during the round had no lines when the round began.
            const Reading reading = lines.read_in == round_ ? lines.reading : Reading();
            figures[domain] =
                figures[domain] + (reading.gap == Reason::kNone ? Figure::exact(reading.value)
                                                                : Figure::unavailable(reading.gap));
        }
    }
    return figures;
}

// The value is the machine's occupancy less that of the monitors' groups. Unmonitored tasks may
// have filled any of the lines in those groups, so the upper bound stays the machine's total.
std::vector<Figure> OccupancyFigures::of_remainder(std::span<const Footprint* const> monitors,
                                                   std::span<const Rmid> groups) const {
    std::set<std::pair<Rmid, DomainId>> covered;
    for (const Footprint* footprint : monitors)
        for (const auto& [place, contact] : footprint->contacts)
            if (const Group* group = groups_.at(place.first);
                group != nullptr && (contact.tenure != 0 || group->shared))
                covered.insert(place);
    for (const Rmid rmid : groups)
        for (DomainId domain = 0; domain < sizes_.size(); domain++) covered.emplace(rmid, domain);

    std::vector<Figure> figures = of_group(std::nullopt);
    for (const auto& [rmid, domain] : covered) {
        const Group* group = groups_.at(rmid);
        Figure& figure = figures[domain];
        if (group == nullptr || !figure.value) continue;
        if (!group->is_control() && covered.contains({group->control, domain})) continue;
        figure.value = saturating_sub(*figure.value, group->domains[domain].lines.reading.value);
    }
    for (Figure& figure : figures)
        if (figure.value && figure.high != 0)
            figure = {figure.value, 0, figure.high, Quality::kEstimated,
                      std::max(figure.reason, Reason::kShared)};
    return figures;
}

}  // namespace rdt
