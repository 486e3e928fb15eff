#include "model/sampler.h"

#include <algorithm>
#include <utility>

namespace rdt {
namespace {

// Far above any memory system, and far below a counter that restarts and is taken to have wrapped.
bool plausible(uint64_t bytes, uint64_t cpu_ns) {
    constexpr uint64_t kBytesPerNs = 1000;
    constexpr uint64_t kAllowance = uint64_t{16} << 30;
    return bytes <= kAllowance + (cpu_ns * kBytesPerNs);
}

// Bytes that span earlier rounds too only bound this one's.
Figure stale(Figure bytes) {
    if (bytes.high.value_or(0) == 0) return bytes;
    return {.high = bytes.high, .reason = std::max(bytes.reason, Reason::kShared)};
}

}  // namespace

void Sampler::add(Rmid rmid, GroupKind kind, Rmid control, bool fresh) {
    Group& group = groups_[rmid] = {kind, control, kNoCell, std::vector<State>(domains_)};
    for (DomainId domain = 0; domain < domains_; domain++)
        for (const Counter counter : kBandwidth) {
            Track& track = group.states[domain].tracks[counter];
            const Reading reading = fresh ? Reading() : reader_.read(rmid, domain, counter);
            if (reading.gap == Reason::kNone) track.last = reading.value;
            track.pending = reading.gap;
        }
}

// The control group's counter has lost what the group had counted.
void Sampler::remove(Rmid rmid, bool vacated) {
    const auto node = groups_.extract(rmid);
    if (!vacated) removed_.push_back(rmid);
    for (DomainId domain = 0; node && domain < domains_; domain++) {
        State* parent = state_of(node.mapped().control, domain);
        if (parent == nullptr) return;
        parent->touched = parent->touched || !vacated;
        for (const Counter counter : kBandwidth) {
            const Track& child = node.mapped().states[domain].tracks[counter];
            Track& track = parent->tracks[counter];
            if (!child.last || child.pending != Reason::kNone)
                track.pending = Reason::kGroupRemoved;
            else if (track.last)
                track.last = saturating_sub(*track.last, *child.last);
            parent->removed_slack[counter] += child.slack.value_or(kUnknownSkew);
        }
    }
}

void Sampler::grow(size_t domains) {
    for (auto& [rmid, group] : groups_) group.states.resize(domains);
    while (domains_ < domains)
        spoil_domain(static_cast<DomainId>(domains_++), Reason::kDomainOffline);
}

void Sampler::spoil_domain(DomainId domain, Reason reason) {
    for (auto& [rmid, group] : groups_)
        for (Track& track : group.states[domain].tracks) track.pending = reason;
}

void Sampler::spoil(Rmid rmid, Reason reason) {
    for (State& state : groups_.at(rmid).states)
        for (Track& track : state.tracks) track.pending = reason;
}

Sampler::State* Sampler::state_of(Rmid rmid, DomainId domain) {
    const auto found = groups_.find(rmid);
    return found == groups_.end() ? nullptr : &found->second.states[domain];
}

bool Sampler::due(Rmid rmid, const Group& group, DomainId domain) const {
    const State& state = group.states[domain];
    const bool adrift = std::ranges::any_of(kBandwidth, [&](Counter counter) {
        return wishes_.counters[counter] && state.tracks[counter].pending != Reason::kNone;
    });
    return state.touched || state.stale || adrift ||
           (group.kind == GroupKind::kSlot && state.used &&
            (wishes_.thorough || std::ranges::count(wishes_.leaving, rmid) > 0));
}

void Sampler::read(std::vector<Slice> slices, Wishes wishes, uint64_t elapsed_ns) {
    slices_ = std::move(slices);
    // The last round's fringe is in this round's buckets.
    untracked_ = wishes.untracked || wishes_.untracked;
    wishes_ = std::move(wishes);
    elapsed_ns_ = elapsed_ns;
    for (const Slice& slice : slices_)
        if (State* state = state_of(slice.rmid, slice.domain)) {
            state->touched = state->used = true;
            state->unread_ns += slice.ns;
        } else {
            unknown_.insert(slice.rmid);
        }
    for (const auto& [rmid, group] : groups_)
        for (DomainId domain = 0; group.kind == GroupKind::kSlot && domain < domains_; domain++)
            if (due(rmid, group, domain)) wishes_.domains[domain] = true;

    // A control group is read after its children, and whenever one of them is.
    for (const bool controls : {false, true})
        for (auto& [rmid, group] : groups_) {
            if ((group.kind == GroupKind::kControl) != controls) continue;
            for (DomainId domain = 0; domain < domains_; domain++) {
                State& state = group.states[domain];
                if (!wishes_.thorough && !wishes_.domains[domain]) continue;
                if (!state.read && !due(rmid, group, domain)) continue;
                if (State* parent = controls ? nullptr : state_of(group.control, domain)) {
                    parent->read = true;
                    parent->child_touched = parent->child_touched || state.touched;
                    parent->unread_ns += state.unread_ns;
                    parent->stale = parent->stale || state.stale;
                }
                read_bucket(rmid, domain, state);
            }
        }
}

void Sampler::read_bucket(Rmid rmid, DomainId domain, State& state) {
    for (const Counter counter : kBandwidth) {
        Track& track = state.tracks[counter];
        track.slack_before = std::exchange(track.slack, 0);
        if (wishes_.counters[counter]) {
            advance(rmid, domain, counter, state);
        } else {
            track = {.pending = Reason::kCounterUnavailable, .delta = Figure::exact(0)};
        }
    }
    state.read = true;
    state.unread_ns = 0;
}

void Sampler::advance(Rmid rmid, DomainId domain, Counter counter, State& state) {
    constexpr uint64_t kSaturatingCpus = 4;
    Track& track = state.tracks[counter];
    Reading reading = reader_.read(rmid, domain, counter);
    Reason gap = std::max(reading.gap, std::exchange(track.pending, Reason::kNone));
    // AMD says Unavailable once, as it starts counting afresh.
    if (reading.gap == Reason::kCounterUnavailable) reading = reader_.read(rmid, domain, counter);

    const uint64_t cpu_ns =
        state.stale ? state.unread_ns : std::min(state.unread_ns, elapsed_ns_ * kSaturatingCpus);
    const uint64_t last = track.last.value_or(0);
    if (gap == Reason::kNone && reading.value < last) gap = Reason::kCounterFell;
    if (gap == Reason::kNone && !plausible(reading.value - last, cpu_ns))
        gap = Reason::kCounterJumped;

    track.delta =
        gap == Reason::kNone ? Figure::exact(reading.value - last) : Figure::unavailable(gap);
    track.changed_state = gap != Reason::kNone && (track.last || reading.gap == Reason::kNone);
    track.last = reading.gap == Reason::kNone ? std::optional(reading.value) : std::nullopt;
    track.pending = reading.gap;
}

// A second reading says how far a counter moved while the others were read.
void Sampler::reread(Rmid rmid, const Group& group, DomainId domain, State& state) {
    const bool for_parent = group.kind != GroupKind::kControl && wishes_.control[domain];
    const bool for_remote = wishes_.remote && state.read &&
                            (group.kind != GroupKind::kControl || wishes_.control[domain]);
    for (const Counter counter : kBandwidth) {
        Track& track = state.tracks[counter];
        track.slack.reset();
        if (!wishes_.counters[counter] || !track.last) continue;
        if (!for_parent && !(for_remote && counter == kTotal)) continue;
        const Reading reading = reader_.read(rmid, domain, counter);
        if (reading.gap != Reason::kNone)
            track.pending = reading.gap;
        else if (reading.value < *track.last)
            track.pending = Reason::kCounterFell;
        else
            track.slack = reading.value - *track.last;
    }
}

// The parent was read somewhere within the child's slack, at either end.
void Sampler::add_child(const State& child, PerCounter<Children>& sums) {
    for (const Counter counter : kBandwidth) {
        const Track& track = child.tracks[counter];
        Children& sum = sums[counter];
        const uint64_t delta = child.read ? track.delta.low : 0;
        sum.value += delta;
        sum.low += saturating_sub(delta, track.slack_before.value_or(kUnknownSkew));
        if (child.read || child.in_fringe) sum.high += delta + track.slack.value_or(kUnknownSkew);
        // The kernel leaves a child that it cannot read out of the sum, without a word.
        const Reason failed = child.read && !track.delta.value ? track.delta.reason : Reason::kNone;
        const Reason failing = child.in_fringe && track.last ? track.pending : Reason::kNone;
        if (failing != Reason::kNone || (child.read && track.changed_state))
            sum.own_gap = std::max({sum.own_gap, failed, failing});
        if (child.touched || child.in_fringe) sum.family_gap = std::max(sum.family_gap, failed);
    }
}

Bucket Sampler::bucket_of(Rmid rmid, Group& group, DomainId domain,
                          const PerCounter<Children>& children) const {
    State& state = group.states[domain];
    const bool ran = state.touched || state.child_touched || state.in_fringe || state.stale;
    Bucket bucket{rmid, domain, group.kind, group.control, group.holder};
    // Slack also grows in rounds that read only the parent, but those cannot skew its own reads.
    bucket.skew_after = state.tracks[kTotal].slack.value_or(kUnknownSkew);
    bucket.skew_before = std::exchange(state.skew, bucket.skew_after);
    for (const Counter counter : kBandwidth) {
        Figure& own = bucket.bytes[counter] = state.tracks[counter].delta;
        Figure& family = bucket.family[counter] = own;
        const Children& sum = children[counter];
        const uint64_t removed = state.removed_slack[counter];
        if (sum.own_gap != Reason::kNone) {
            own = family = Figure::unavailable(sum.own_gap);
        } else if (const uint64_t all = own.low; own.value && group.kind == GroupKind::kControl) {
            own.low = saturating_sub(all, sum.high);
            own.high = saturating_sub(all + removed, sum.low);
            // What skew takes too much in one round, it gives back in the next.
            const uint64_t owed = sum.value + state.overdrawn[counter];
            own.value = saturating_sub(all, owed);
            state.overdrawn[counter] = saturating_sub(owed, all);
            if (removed > 0) family = {all, all, all + removed, {}, Reason::kGroupRemoved};
            if (sum.family_gap != Reason::kNone) family = {all, all, {}, {}, sum.family_gap};
        }
        // A group with this RMID went, and took some of the interval's bytes with it.
        if (std::ranges::count(removed_, rmid) > 0 && state.touched)
            own = family = Figure::unavailable(Reason::kGroupRemoved);
        for (Figure* bytes : {&own, &family}) {
            if (state.stale) *bytes = stale(*bytes);
            // A counter that cannot be read has missed nothing where nothing ran.
            if (!ran && !bytes->value) *bytes = Figure::exact(0);
            if (!ran && bytes->high == 0) continue;
            if (!untracked_ || !wishes_.counters[counter]) continue;
            bytes->high.reset();
            bytes->reason = std::max(bytes->reason, Reason::kUntracked);
        }
    }
    return bucket;
}

void Sampler::close_bucket(Rmid rmid, Group& group, DomainId domain, PerCounter<Children>& family,
                           Interval& interval) {
    State& state = group.states[domain];
    const bool control = group.kind == GroupKind::kControl;
    const State* parent = state_of(group.control, domain);
    if (state.in_fringe && (parent == nullptr || parent->read)) reread(rmid, group, domain, state);
    if (!control && (state.read || state.in_fringe)) add_child(state, family);
    if (state.read) {
        interval.buckets.push_back(
            bucket_of(rmid, group, domain, control ? family : PerCounter<Children>()));
        state.removed_slack = {};
    } else if (interval.doubts[domain] != Reason::kNone) {
        // Something may have run in it unseen.
        for (Track& track : state.tracks) track.pending = interval.doubts[domain];
    }
    // A sum falls when a child stops being readable. Find out which, or its return is a spike.
    const bool fell = !control && parent != nullptr && parent->read &&
                      std::ranges::any_of(parent->tracks, [](const Track& track) {
                          return track.delta.reason == Reason::kCounterFell;
                      });
    state.stale = !state.read && (state.stale || state.touched || fell);
    state.touched = state.child_touched = state.read = state.in_fringe = false;
}

Interval Sampler::finish(const std::vector<Slice>& fringe, bool regrouped,
                         std::vector<Reason> doubts) {
    for (Slice slice : fringe) {
        const auto group = groups_.find(slice.rmid);
        if (group == groups_.end()) continue;
        State& state = group->second.states[slice.domain];
        state.in_fringe = true;
        if (State* parent = state_of(group->second.control, slice.domain)) parent->in_fringe = true;
        slice.ns = 0;
        if (state.read) slices_.push_back(slice);
    }

    Interval interval;
    interval.doubts = std::move(doubts);
    const Children unsure{.own_gap = regrouped ? Reason::kGroupRemoved : Reason::kNone};
    std::map<Rmid, std::vector<PerCounter<Children>>> families;
    for (const bool controls : {false, true})
        for (auto& [rmid, group] : groups_) {
            if ((group.kind == GroupKind::kControl) != controls) continue;
            auto& family =
                families.try_emplace(group.control, domains_, PerCounter<Children>{unsure, unsure})
                    .first->second;
            for (DomainId domain = 0; domain < domains_; domain++)
                close_bucket(rmid, group, domain, family[domain], interval);
            // There is no telling which children its last reading included.
            if (controls && regrouped) spoil(rmid, Reason::kGroupRemoved);
        }
    interval.slices = std::move(slices_);
    attach_slices(interval);
    removed_.clear();
    unknown_.clear();
    return interval;
}

// Time under an RMID that no group has makes a bucket without bytes.
void Sampler::attach_slices(Interval& interval) const {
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
        if (at < known && place(interval.buckets[at]) == here) {
            interval.buckets[at].slices = {first, last};
        } else if (unknown_.contains(here.first)) {
            const Figure gap = Figure::unavailable(wishes_.unknown);
            interval.buckets.push_back({.rmid = here.first,
                                        .domain = here.second,
                                        .bytes = {gap, gap},
                                        .slices = {first, last}});
        }
        first = last;
    }
}

}  // namespace rdt
