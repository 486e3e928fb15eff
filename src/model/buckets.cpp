// The second half of a round (see round.h): builds a bucket for each counter that was read.
#include <algorithm>
#include <utility>

#include "model/round.h"

namespace rdt {
namespace {

// What the monitoring groups under one control group added to its counter.
struct Children {
    uint64_t low = 0;
    uint64_t high = 0;
    uint64_t value = 0;
    // The brackets at the two ends of the interval, which `low` and `high` do not allow for.
    uint64_t bracket_before = 0;
    uint64_t bracket = 0;
    Reason jumped = Reason::kNone;
    Reason missed = Reason::kNone;
};

// Adds a monitoring group's bytes to the sums for its control group. The control group is read a
// moment later than the child, so the child's slack widens the bounds at both ends of the interval.
void add_child(Counters& child, PerCounter<Children>& sums) {
    for (const Counter counter : kBandwidth) {
        Track& track = child.tracks[counter];
        Children& sum = sums[counter];
        const uint64_t slack = track.last ? track.slack : 0;
        const uint64_t bytes = std::exchange(track.unsummed, 0);
        sum.value += bytes;
        const uint64_t before = std::exchange(track.slack_before, slack);
        const bool bracketed_before = std::exchange(track.bracketed_before, track.bracketed);
        sum.low += saturating_sub(bytes, bracketed_before ? 0 : before);
        sum.high = saturating_add(sum.high, saturating_add(bytes, track.bracketed ? 0 : slack));
        if (bracketed_before) sum.bracket_before = before;
        if (track.bracketed) sum.bracket = slack;
        sum.jumped = std::max(sum.jumped, std::exchange(track.jumped, Reason::kNone));
        sum.missed =
            std::max({sum.missed, std::exchange(track.missed, Reason::kNone),
                      child.ran_meanwhile && !track.last ? track.delta.reason : Reason::kNone});
    }
}

// Splits a control group's reading into its `own` bytes and those of its `family`, which includes
// its monitoring groups.
void take_out_children(Track& track, const Children& sum, Figure& own, Figure& family) {
    const Reason why_removed = std::exchange(track.removed_why, Reason::kNone);
    const uint64_t removed_bytes = std::exchange(track.removed_bytes, 0);
    const uint64_t removed_slack = std::exchange(track.removed_slack, 0);
    track.removed_children = 0;
    // If someone else removed a child, it may have counted more than we had read. That explains why
    // the sum fell.
    if (own.reason == Reason::kCounterFell && why_removed == Reason::kGroupRemoved)
        own = family = Figure::unavailable(why_removed);
    if (sum.jumped != Reason::kNone) own = family = Figure::unavailable(sum.jumped);
    if (!own.value) return;

    const uint64_t all = own.low;
    const std::optional<uint64_t> most = if_limited(saturating_add(all, removed_slack));
    // The reads are not simultaneous, so the children can seem to exceed their parent. Carry that
    // excess over, and subtract it from the parent's next reading.
    const uint64_t owed = sum.value + track.overdrawn;
    track.overdrawn = saturating_sub(owed, all);
    own = {saturating_sub(all, owed), saturating_sub(all, saturating_add(sum.high, sum.bracket))};
    family = Figure::exact(all + removed_bytes);
    if (most) own.high = saturating_sub(*most, saturating_sub(sum.low, sum.bracket_before));
    if (removed_slack > 0) {
        family.high = if_limited(saturating_add(family.low, removed_slack));
        own.reason = family.reason = why_removed;
    }
    // Our read of a child can fail while the kernel's own read succeeds. The sum then includes
    // bytes of that child which we cannot subtract.
    if (sum.missed == Reason::kCounterError) own = {own.value, 0, own.high, {}, sum.missed};
    if (sum.missed != Reason::kNone) family = {family.low, family.low, {}, {}, sum.missed};
}

Bucket bucket_of(Group& group, DomainId domain, const PerCounter<Children>& children,
                 const ReadPlan& plan) {
    Counters& counters = group.domains[domain];
    const Rmid rmid = group.id.rmid;
    const bool ran =
        counters.ran || counters.child_ran || counters.ran_meanwhile || counters.skipped;
    Bucket bucket{rmid,          domain,     group.kind,
                  group.control, group.cell, std::ranges::count(plan.leaving, rmid) > 0};
    bucket.reading = ++counters.readings;
    bucket.skew_after = counters.tracks[kTotal].slack;
    bucket.skew_before = std::exchange(counters.skew, bucket.skew_after);
    bucket.residue = group.shared ? kUnlimited : counters.lines.residue;

    for (const Counter counter : kBandwidth) {
        Track& track = counters.tracks[counter];
        Figure& own = bucket.bytes[counter] = track.delta;
        Figure& family = bucket.family[counter] = own;
        if (!plan.counters[counter]) continue;
        if (group.is_control()) take_out_children(track, children[counter], own, family);
        for (Figure* bytes : {&own, &family}) {
            // After a skipped read, the bytes also cover earlier rounds, so they are only an upper
            // bound for this one.
            if (counters.skipped && bytes->high != 0)
                *bytes = {.high = bytes->high, .reason = std::max(bytes->reason, Reason::kShared)};
            // If nothing ran, an unreadable counter has missed nothing.
            if (!ran && !bytes->value) *bytes = Figure::exact(0);
            if (plan.untracked && (ran || bytes->high != 0)) {
                bytes->high.reset();
                bytes->reason = std::max(bytes->reason, Reason::kUntracked);
            }
        }
    }
    return bucket;
}

// Points each bucket at its slices. If an RMID's group was removed, the bytes for its time are
// lost, so that time gets a bucket with a gap, even if a new group now has the RMID.
void attach_slices(const Groups& groups, Interval& interval) {
    const auto place = [](const auto& item) { return std::pair(item.rmid, item.domain); };
    std::ranges::sort(interval.slices, {}, place);
    std::ranges::sort(interval.buckets, {}, place);
    const size_t known = interval.buckets.size();
    size_t at = 0;
    for (auto first = interval.slices.begin(); first != interval.slices.end();) {
        const auto here = place(*first);
        const auto last =
            std::find_if(first, interval.slices.end(), [&](auto& s) { return place(s) != here; });
        while (at < known && place(interval.buckets[at]) < here) at++;
        const bool read = at < known && place(interval.buckets[at]) == here;
        const auto removed = groups.removed.find(here.first);
        if (removed != groups.removed.end()) {
            const Figure gap = Figure::unavailable(removed->second);
            if (read) interval.buckets[at].bytes = {gap, gap};
            interval.buckets.push_back({.rmid = here.first,
                                        .domain = here.second,
                                        .bytes = {gap, gap},
                                        .slices = {first, last}});
        } else if (read) {
            interval.buckets[at].slices = {first, last};
        }
        first = last;
    }
}

void reset(Counters& counters, const Counters* parent, const LedgerGap& ledger_gap) {
    // During a gap in the ledger, something may have run under this RMID without being recorded.
    if (!counters.read && ledger_gap.reason != Reason::kNone)
        for (Track& track : counters.tracks) track.pending = ledger_gap.reason;
    if (ledger_gap.reason != Reason::kNone) {
        counters.lines.outdated = true;
        counters.lines.touches++;
        counters.lines.at_most.reset();
    }
    // A control group's sum falls when one of its children becomes unreadable. Read every child in
    // the next round to find which, or its recovery would look like a spike of traffic.
    const bool fell = parent != nullptr && parent->read &&
                      std::ranges::any_of(parent->tracks, [](const Track& track) {
                          return track.delta.reason == Reason::kCounterFell;
                      });
    counters.skipped = !counters.read && (counters.skipped || counters.ran || fell);
    counters.child_ran = counters.child_ran && !counters.read;
    for (Track& track : counters.tracks) track.opening.reset();
    counters.ran = counters.read = counters.ran_meanwhile = false;
}

}  // namespace

Interval close_round(Groups& groups, std::vector<Slice> slices, std::span<const Slice> meanwhile,
                     std::vector<LedgerGap> ledger_gaps, Reason regrouped, const ReadPlan& plan) {
    Interval interval;
    interval.ledger_gaps = std::move(ledger_gaps);
    interval.slices = std::move(slices);
    for (Slice slice : meanwhile) {
        const Group* group = groups.at(slice.rmid);
        slice.ns = 0;
        if (group != nullptr && group->domains[slice.domain].read) interval.slices.push_back(slice);
    }

    const size_t domains = interval.ledger_gaps.size();
    const Children unsure{.jumped = regrouped};
    std::map<Rmid, std::vector<PerCounter<Children>>> families;
    for (Group* group : groups.all()) {
        Group& control = *groups.at(group->control);
        auto& family =
            families.try_emplace(group->control, domains, PerCounter<Children>{unsure, unsure})
                .first->second;
        for (DomainId domain = 0; domain < domains; domain++) {
            Counters& counters = group->domains[domain];
            const Counters* parent = group == &control ? nullptr : &control.domains[domain];
            if (parent != nullptr && parent->read) add_child(counters, family[domain]);
            if (counters.read) {
                Bucket& bucket =
                    interval.buckets.emplace_back(bucket_of(*group, domain, family[domain], plan));
                if (const Reason ledger_gap = interval.ledger_gaps[domain].reason;
                    ledger_gap == Reason::kDomainOffline)
                    bucket.bytes = bucket.family = {Figure::unavailable(ledger_gap),
                                                    Figure::unavailable(ledger_gap)};
            }
            reset(counters, parent, interval.ledger_gaps[domain]);
        }
        if (group == &control && regrouped != Reason::kNone) Groups::interrupt(control, regrouped);
    }
    attach_slices(groups, interval);
    if (!plan.only_leaving) groups.removed.clear();
    return interval;
}

}  // namespace rdt
