#include "engine/sampler.h"

#include <algorithm>

namespace rdt {

Sampler::Sampler(EngineTime& time, Resctrl& resctrl, MonitorTable& monitors, Schedule& schedule,
                 const CpuTable& cpus, Groups& groups, const Cells& cells, GroupTracker& tracker,
                 CounterReads& reads, LossTracker& losses, LedgerReader& ledger_reader,
                 ClassLimits& limits, Accountant& accountant, CoreEvents& core_events)
    : time_(time),
      resctrl_(resctrl),
      monitors_(monitors),
      schedule_(schedule),
      cpus_(cpus),
      groups_(groups),
      cells_(cells),
      tracker_(tracker),
      reads_(reads),
      losses_(losses),
      ledger_reader_(ledger_reader),
      limits_(limits),
      accountant_(accountant),
      core_events_(core_events) {}

Round Sampler::read(const Agenda& agenda, const Plan& moves, ResctrlLock& lock) {
    ReadPlan plan = begin_plan(agenda, moves);
    // A plan with slots to hand over has the lock already. If another program has it, the reads go
    // on without it rather than wait.
    if (tracker_.mounted() && plan.leaving.empty()) lock.take(LockMode::kShared);

    losses_.check_skipped_programs();
    take_first_snapshot(plan);
    plan.snapshot_ns = time_.now_ns();
    plan.elapsed_ns = plan.snapshot_ns - time_.round_ns();
    ledger_reader_.digest();
    SliceDetails details;
    std::vector<Slice> slices = ledger_reader_.take_slices(plan, details);
    find_unknown_groups(slices, plan);
    std::vector<LedgerGap> gaps = losses_.gaps();
    if (!plan.only_leaving) losses_.clear_gaps();
    accountant_.find_monitored_groups();
    schedule_.begin_round(agenda);
    choose_counters(slices, plan);

    CounterReads::Reader reader(reads_, lock);
    read_counters(groups_, reader, slices, plan);
    if (!plan.only_leaving) limits_.update();
    losses_.check_skipped_programs();
    ledger_reader_.snapshot();

    const std::vector<Slice> meanwhile = ledger_reader_.slices_during_reads();
    lock.share_time();
    const Reason regroup_gap =
        tracker_.mounted() && !plan.only_leaving ? tracker_.admit_new_groups() : Reason::kNone;
    plan.untracked = tracker_.may_be_untracked();
    plan.brackets = plan.brackets && regroup_gap == Reason::kNone && !plan.untracked;
    reread_counters(groups_, reader, meanwhile, plan);
    add_gaps_during_reads(gaps);
    Interval interval =
        close_round(groups_, std::move(slices), meanwhile, std::move(gaps), regroup_gap, plan);

    // The next look at the topology may miss a domain that came and went during the reads.
    for (DomainId domain = 0; domain < interval.ledger_gaps.size(); domain++)
        if (interval.ledger_gaps[domain].reason == Reason::kDomainOffline)
            groups_.interrupt_domain(domain, Reason::kDomainOffline);
    follow_event_config(interval, agenda);
    if (regroup_gap != Reason::kNone) tracker_.distrust_new_groups(regroup_gap);
    if (!plan.only_leaving) {
        time_.set_round_ns(plan.snapshot_ns);
        schedule_.end_round(agenda);
    }
    return {std::move(plan), std::move(interval), std::move(details)};
}

ReadPlan Sampler::begin_plan(const Agenda& agenda, const Plan& moves) {
    const bool wants_occupancy = monitors_.any_request(
        [](const Request& request) { return request.counters && request.events.occupancy; });
    ReadPlan plan{.round = ++rounds_,
                  .occupancy = agenda.occupancy && wants_occupancy,
                  .idle_slots = agenda.idle_slots,
                  // A removed slot leaves its control group's sum, which must be up to date then.
                  .only_leaving = !agenda.read && moves.resize.remove.empty(),
                  .leaving = moves.resize.remove,
                  .step_bytes = tracker_.step_bytes(),
                  .on_demand = tracker_.features().counters_on_demand,
                  .unknown = tracker_.mounted() ? Reason::kGroupRemoved : Reason::kUnmounted};
    for (const Slot& slot : moves.handovers) plan.leaving.push_back(slot.rmid);
    // There are no brackets for a user, whom they would tell of others' traffic. Nor are there any
    // where a slot may lose its hardware counter, and so drop out of its control group's sum.
    const bool for_user = std::ranges::any_of(
        monitors_.runs(), [](const auto& it) { return it.second.trust == Trust::kUser; });
    plan.brackets = agenda.hurried && plan.leaving.empty() && !plan.only_leaving && !for_user &&
                    !tracker_.features().assignable && !tracker_.may_be_untracked();
    return plan;
}

// The counts of a task that has not switched end at the forced read, and its time at the snapshot.
// So both are repeated if the engine was held up in between.
void Sampler::take_first_snapshot(const ReadPlan& plan) {
    // A shorter limit would align counts better with time, but full machines would exceed it often.
    constexpr uint64_t kHeldUpNs = 20 * kMillisecond;
    constexpr int kAttempts = 3;
    for (int attempt = 1; attempt <= kAttempts; attempt++) {
        const uint64_t before_ns = time_.now_ns();
        const bool must_align = core_events_.read_for(plan);
        ledger_reader_.snapshot();
        if (!must_align || time_.now_ns() < before_ns + kHeldUpNs) return;
    }
}

// Time under an unknown RMID or class means that a group has been made since the last scan.
void Sampler::find_unknown_groups(std::span<const Slice> slices, ReadPlan& plan) {
    const auto is_unknown = [&](const Slice& slice) {
        return groups_.at(slice.rmid) == nullptr || !tracker_.class_names().contains(slice.closid);
    };
    if (!tracker_.mounted() || std::ranges::none_of(slices, is_unknown)) return;
    const Reason regroup_gap = tracker_.admit_new_groups();
    if (regroup_gap == Reason::kNone) return;
    plan.unknown = regroup_gap;
    tracker_.distrust_new_groups(regroup_gap);
}

void Sampler::choose_counters(std::span<const Slice> slices, ReadPlan& plan) {
    const Membership& membership = cells_.membership();
    const ResctrlFeatures& has = tracker_.features();
    for (const auto& [id, run] : monitors_.runs()) {
        if (!run.request.counters || !tracker_.mounted()) continue;
        const Events& events = run.request.events;
        plan.remote = plan.remote || (events.remote && has.total && has.local);
        plan.counters[kTotal] = plan.counters[kTotal] || plan.remote || (events.total && has.total);
        plan.counters[kLocal] = plan.counters[kLocal] || plan.remote || (events.local && has.local);
    }

    // A monitor of whole groups, or "(other)", needs every domain. The rest need only where they
    // ran.
    const bool everywhere = !membership.of_groups.empty() || !membership.remainders.empty();
    const size_t domains = cpus_.domains().size();
    plan.domains.assign(
        domains, everywhere || plan.idle_slots || (!plan.leaving.empty() && !plan.only_leaving));
    plan.control.assign(domains, everywhere && !plan.only_leaving);
    for (const Slice& slice : slices) {
        if (slice.cell == kNoCell && membership.of_cpu[slice.cpu].empty()) continue;
        plan.domains[slice.domain] = true;
        if (is(groups_.at(slice.rmid), GroupKind::kControl)) plan.control[slice.domain] = true;
    }
    for (const Membership::OfGroup& group : membership.of_groups)
        if (group.rmid) plan.watched.push_back(*group.rmid);
    for (Group* group : groups_.all())
        for (Counters& counters : group->domains)
            counters.lines.wanted = counters.lines.wanted || (everywhere && group->is_control());
}

// A domain that went offline during the reads, and came back, has new counters.
void Sampler::add_gaps_during_reads(std::vector<LedgerGap>& gaps) {
    const bool hotplug =
        tracker_.mounted() && (ledger_reader_.hotplug_pending() || schedule_.recheck_pending());
    auto inodes = hotplug ? resctrl_.domains() : Result<std::map<int, uint64_t>>();
    const std::vector<LedgerGap> later = losses_.gaps();
    for (DomainId id = 0; id < gaps.size(); id++) {
        LedgerGap& gap = gaps[id];
        gap = {std::max(gap.reason, later[id].reason), gap.in_cgroups || later[id].in_cgroups};
        if (!inodes) gap.reason = std::max(gap.reason, Reason::kCounterError);
        if (hotplug && inodes && (*inodes)[cpus_.domains()[id].l3] != tracker_.domain_inode(id))
            gap.reason = Reason::kDomainOffline;
    }
}

// Changing an event's configuration restarts its counters. The restart may go unseen, because the
// kernel's own periodic read can be the one that gets "Unavailable". So where events can be
// configured, every report looks at the configuration too.
void Sampler::follow_event_config(const Interval& interval, const Agenda& agenda) {
    const bool restarted = std::ranges::any_of(interval.buckets, [](const Bucket& bucket) {
        return std::ranges::any_of(bucket.bytes, suggests_restart, &Figure::reason);
    });
    // Configurable events either count write-backs in the total alone, or have been redefined.
    const ResctrlFeatures& features = tracker_.features();
    const bool configurable = !features.remote_is_difference || features.total_redefined;
    if (restarted || (configurable && (agenda.report || agenda.last)))
        tracker_.follow_event_config();
}

void Sampler::verify() const {
    ensure(time_.round() <= rounds_ + 1, "every full round was made here");
    for (const Group* group : groups_.all())
        for (const Counters& counters : group->domains)
            ensure(counters.lines.read_in <= rounds_, "no reading is from a future round");
}

}  // namespace rdt
