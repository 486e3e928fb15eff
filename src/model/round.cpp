// The first half of a round (see round.h): chooses the counters to read, reads them, and checks
// each reading. buckets.cpp turns the readings into buckets.
#include "model/round.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/time.h"

namespace rdt {
namespace {

// Whether a counter can really have gained `bytes`. The limits are far above what a CPU or a memory
// system can move, and far below the jump that appears when a counter restarts and the kernel takes
// that for a wrap. Lower limits would risk discarding real traffic. `unseen_ns` is the time since
// the ledger snapshot, for which the CPU time is not known yet. It is long if the engine was
// stalled.
bool plausible(uint64_t bytes, uint64_t cpu_ns, uint64_t unseen_ns) {
    constexpr uint64_t kBytesPerCpuNs = 250;
    constexpr uint64_t kBytesPerL3Ns = 1000;
    constexpr uint64_t kAllowance = uint64_t{16} << 30;
    return bytes <= kAllowance + (cpu_ns * kBytesPerCpuNs) + (unseen_ns * kBytesPerL3Ns);
}

bool listed(const std::vector<Rmid>& rmids, const Group& group) {
    return std::ranges::count(rmids, group.id.rmid) > 0;
}

// Whether the counter can still move although nothing runs under its RMID. A dirty line is counted
// when it is evicted, which can be long after its owner ran.
bool may_write_back(const Counters& counters) {
    const bool blank = counters.tracks[kTotal].blank || counters.tracks[kLocal].blank;
    return !blank && (counters.lines.outdated || counters.lines.reading.value > 0);
}

// Reads one bandwidth counter, and sets its `delta` to the bytes gained or to a gap.
void advance(Group& group, DomainId domain, Counter counter, CounterReader& reader,
             const ReadPlan& plan) {
    // plausible() is told of at most this many busy CPUs, which already saturate one L3's memory. A
    // higher value would let a restarted counter pass for traffic on a large machine.
    constexpr uint64_t kSaturatingCpus = 8;
    Counters& counters = group.domains[domain];
    Track& track = counters.tracks[counter];
    const bool ran = counters.ran || counters.child_ran || counters.skipped;
    Reading reading = reader.read(group, domain, counter);
    // Where counters are allocated on demand, one that has returned a number can go back to
    // Unavailable, meaning "never ran". A domain that comes online has new counters, and a control
    // group's number may have come only from a child that has since been removed.
    const bool renewed = plan.on_demand && (track.pending == Reason::kDomainOffline ||
                                            track.removed_why != Reason::kNone);
    // The first read after an RMID first runs still returns Unavailable, although no bytes are
    // lost. The ledger may have missed that run, so only a second Unavailable shows that the RMID
    // has never run.
    if ((track.blank || renewed) && reading.gap == Reason::kCounterUnavailable)
        reading = reader.read(group, domain, counter);
    track.blank =
        (track.blank || renewed) && counters.unread_ns == 0 && reading.gap != Reason::kNone;
    if (track.blank && reading.gap == Reason::kCounterUnavailable) reading = {};
    Reason gap = std::max(reading.gap, std::exchange(track.pending, Reason::kNone));
    // A counter that the hardware had stopped tracking may return Unavailable once as it restarts.
    // Read it again, to have a baseline for the next round.
    if (reading.gap == Reason::kCounterUnavailable) reading = reader.read(group, domain, counter);

    const uint64_t cpu_ns = counters.skipped
                                ? counters.unread_ns
                                : std::min(counters.unread_ns, plan.elapsed_ns * kSaturatingCpus);
    // A removed child may have taken more out of the sum than we knew it had put in, so tolerate a
    // small fall. Even lines too few to show as occupancy can have moved its counter by a step.
    const uint64_t unknown =
        saturating_add(track.removed_slack, track.removed_children * plan.step_bytes);
    uint64_t last = track.last.value_or(0);
    if (reading.value < last && last - reading.value <= unknown) last = reading.value;
    if (gap == Reason::kNone && reading.value < last) gap = Reason::kCounterFell;
    if (gap == Reason::kNone &&
        !plausible(reading.value - last, cpu_ns, reader.now_ns() - plan.snapshot_ns))
        gap = Reason::kCounterJumped;

    track.delta =
        gap == Reason::kNone ? Figure::exact(reading.value - last) : Figure::unavailable(gap);
    track.unsummed += track.delta.low;
    // The kernel silently leaves an unreadable child out of its control group's sum.
    if (track.last || reading.gap == Reason::kNone) track.jumped = std::max(track.jumped, gap);
    if (ran) track.missed = std::max(track.missed, gap);
    track.last = reading.gap == Reason::kNone ? std::optional(reading.value) : std::nullopt;
    track.pending = reading.gap;
}

// Whether this round has to read the group's bandwidth counters in this domain.
bool due(const Group& group, DomainId domain, const ReadPlan& plan) {
    const Counters& counters = group.domains[domain];
    const bool gap_pending = std::ranges::any_of(kBandwidth, [&](Counter counter) {
        return plan.counters[counter] && counters.tracks[counter].pending != Reason::kNone;
    });
    if (counters.ran || counters.child_ran || counters.skipped || gap_pending) return true;
    return counters.behind && (plan.control[domain] || listed(plan.leaving, group) ||
                               (plan.idle_slots && group.kind == GroupKind::kSlot));
}

void read_bucket(Group& group, DomainId domain, Counters* parent, CounterReader& reader,
                 const ReadPlan& plan) {
    Counters& counters = group.domains[domain];
    if (parent != nullptr) {
        parent->child_ran = parent->child_ran || counters.ran || plan.only_leaving;
        parent->read = !plan.only_leaving;
        parent->unread_ns += counters.unread_ns;
        parent->skipped = parent->skipped || counters.skipped;
    }
    const uint64_t start_ns = reader.now_ns();
    for (const Counter counter : kBandwidth) {
        if (plan.counters[counter])
            advance(group, domain, counter, reader, plan);
        else
            counters.tracks[counter] = {.pending = Reason::kCounterUnavailable,
                                        .blank = counters.tracks[counter].blank && !counters.ran,
                                        .delta = Figure::exact(0)};
    }
    counters.read_ns = std::midpoint(start_ns, reader.now_ns());
    counters.read = true;
    counters.behind = false;
    counters.unread_ns = 0;
}

void read_lines(Group& group, DomainId domain, CounterReader& reader, uint64_t round) {
    Lines& lines = group.domains[domain].lines;
    // Skip the read of a slot that was empty and in which nothing has run, since it is still empty.
    if (lines.outdated || lines.reading.value > 0 || group.kind != GroupKind::kSlot)
        lines.reading = reader.read(group, domain, kOccupancy);
    lines.read_in = round;
    lines.outdated = lines.reading.gap != Reason::kNone;
}

// Reads a counter a second time in the round, and stores how far it has moved in `slack`.
void reread(Group& group, DomainId domain, Counter counter, CounterReader& reader,
            const ReadPlan& plan) {
    Track& track = group.domains[domain].tracks[counter];
    Reading reading = reader.read(group, domain, counter);
    if (track.blank && reading.gap == Reason::kCounterUnavailable) reading = {};
    if (reading.gap == Reason::kNone && reading.value < track.last)
        reading.gap = Reason::kCounterFell;
    if (reading.gap == Reason::kNone && !plausible(reading.value - track.last.value_or(0), kSecond,
                                                   reader.now_ns() - plan.snapshot_ns))
        reading.gap = Reason::kCounterJumped;
    if (reading.gap == Reason::kNone) {
        track.slack = reading.value - track.last.value_or(0);
    } else {
        track.pending = reading.gap;
        track.jumped = std::max(track.jumped, reading.gap);
    }
}

// Reads each control group ahead of its slots, in the domains where that saves reads.
void open_brackets(Groups& groups, CounterReader& reader, const ReadPlan& plan) {
    // A bracket costs a read of each counter that sums all the control group's children. With fewer
    // busy slots than this, that saves too little for the looser bounds on their remote traffic.
    constexpr size_t kFewestSlots = 4;
    std::map<std::pair<Rmid, DomainId>, size_t> busy_slots;
    for (const Group* group : groups.all())
        for (DomainId domain = 0; domain < group->domains.size(); domain++)
            if (group->kind == GroupKind::kSlot && group->domains[domain].ran &&
                (plan.remote || plan.control[domain]))
                busy_slots[{group->control, domain}]++;
    for (const auto& [place, slots] : busy_slots) {
        Group& control = *groups.at(place.first);
        for (const Counter counter : kBandwidth) {
            Track& track = control.domains[place.second].tracks[counter];
            const bool needed = counter == kTotal || plan.control[place.second];
            if (slots < kFewestSlots || !plan.counters[counter] || !needed || !track.last ||
                track.blank)
                continue;
            const Reading reading = reader.read(control, place.second, counter);
            if (reading.gap == Reason::kNone) track.opening = reading.value;
            track.pending = std::max(track.pending, reading.gap);
        }
    }
}

// Returns the bracket that bounds how far a slot's counter has moved since it was read, if any.
std::optional<uint64_t> bracket_for(const Track& slot, const Track& control) {
    if (!control.opening || !control.delta.value || !slot.delta.value ||
        control.last < control.opening)
        return std::nullopt;
    // A slot whose counter restarts takes its whole count out of the control group's sum. Unless
    // that makes the sum fall, only a second read of the slot would show it.
    if (slot.last <= control.delta.value) return std::nullopt;
    return control.last.value_or(0) - *control.opening;
}

// Sets the counter's `slack`. If it is not `needed`, this reads nothing.
void bound_slack(Groups& groups, Group& group, DomainId domain, Counter counter, bool needed,
                 CounterReader& reader, const ReadPlan& plan) {
    Counters& counters = group.domains[domain];
    Track& track = counters.tracks[counter];
    track.slack = counters.behind && plan.counters[counter] ? kUnlimited : 0;
    track.bracketed = false;
    if (!needed || !plan.counters[counter] || !track.last) return;
    std::optional<uint64_t> bracket;
    if (plan.brackets && group.kind == GroupKind::kSlot && counters.ran && counters.read)
        bracket = bracket_for(track, groups.at(group.control)->domains[domain].tracks[counter]);
    if (!bracket) return reread(group, domain, counter, reader, plan);
    track.slack = *bracket;
    track.bracketed = true;
}

}  // namespace

void count_from_zero(Group& group, bool on_demand) {
    for (Counters& counters : group.domains) {
        counters.behind = !on_demand;
        for (Track& track : counters.tracks) track = {.last = 0, .blank = on_demand};
    }
}

void count_from_now(Group& group, CounterReader& reader, bool on_demand) {
    for (DomainId domain = 0; domain < group.domains.size(); domain++) {
        Counters& counters = group.domains[domain];
        for (const Counter counter : kBandwidth) {
            Track& track = counters.tracks[counter] = {};
            Reading reading = reader.read(group, domain, counter);
            // Only a second Unavailable shows that the RMID has never run. See advance().
            if (on_demand && reading.gap == Reason::kCounterUnavailable)
                reading = reader.read(group, domain, counter);
            track.blank = on_demand && reading.gap != Reason::kNone;
            if (reading.gap == Reason::kNone ||
                (on_demand && reading.gap == Reason::kCounterUnavailable))
                track.last = reading.value;
            else
                track.pending = reading.gap;
        }
        if (group.kind == GroupKind::kSlot) read_lines(group, domain, reader, 0);
        counters.behind = may_write_back(counters);
    }
}

void read_counters(Groups& groups, CounterReader& reader, std::span<const Slice> slices,
                   const ReadPlan& plan) {
    for (const Slice& slice : slices)
        if (Group* group = groups.at(slice.rmid)) {
            Counters& counters = group->domains[slice.domain];
            counters.ran = counters.used = counters.lines.outdated = true;
            counters.lines.wanted = counters.lines.wanted || slice.cell != kNoCell;
            counters.unread_ns += slice.ns;
        } else {
            // No known group has this RMID. Even if one is found later, this round will not have
            // read it, so the bytes for this time are lost.
            groups.removed.try_emplace(slice.rmid, plan.unknown);
        }
    // If a slot is due, read its whole domain: its control group must be read with it, and that
    // needs every other child that ran.
    std::vector<bool> domains = plan.domains;
    for (const Group* group : groups.all())
        for (DomainId domain = 0; group->kind == GroupKind::kSlot && domain < domains.size();
             domain++)
            domains[domain] = domains[domain] || due(*group, domain, plan);

    if (plan.brackets) open_brackets(groups, reader, plan);
    for (Group* group : groups.all()) {
        const bool leaving = listed(plan.leaving, *group);
        const bool watched = listed(plan.watched, *group);
        if (plan.only_leaving && !leaving) continue;
        Group* parent = group->is_control() ? nullptr : groups.at(group->control);
        for (DomainId domain = 0; domain < domains.size(); domain++) {
            Counters& counters = group->domains[domain];
            const bool wanted = group->kind == GroupKind::kSlot || watched || counters.lines.wanted;
            if (leaving || (plan.occupancy && wanted))
                read_lines(*group, domain, reader, plan.round);
            if (domains[domain] && (counters.read || watched || due(*group, domain, plan)))
                read_bucket(*group, domain, parent == nullptr ? nullptr : &parent->domains[domain],
                            reader, plan);
        }
    }
}

void reread_counters(Groups& groups, CounterReader& reader, std::span<const Slice> meanwhile,
                     const ReadPlan& plan) {
    for (const Slice& slice : meanwhile)
        if (Group* group = groups.at(slice.rmid))
            for (Group* it : {group, groups.at(group->control)})
                it->domains[slice.domain].ran_meanwhile = true;

    for (Group* group : groups.all()) {
        const bool leaving = listed(plan.leaving, *group);
        for (DomainId domain = 0; domain < group->domains.size(); domain++) {
            Counters& counters = group->domains[domain];
            const bool summed =
                !group->is_control() && groups.at(group->control)->domains[domain].read;
            counters.behind = counters.behind || counters.ran_meanwhile || may_write_back(counters);
            const bool for_parent = summed && counters.behind && (plan.control[domain] || leaving);
            const bool for_remote = plan.remote && counters.read && counters.behind &&
                                    (!group->is_control() || plan.control[domain]);
            for (const Counter counter : kBandwidth)
                bound_slack(groups, *group, domain, counter,
                            for_parent || (for_remote && counter == kTotal), reader, plan);
        }
    }
}

}  // namespace rdt
