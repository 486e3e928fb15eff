#include "engine/ledger_reader.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

namespace rdt {
namespace {

// Conflicts name their CPU, and so do the samples of monitors of processes and threads.
bool needs_own_cpu(const ledger_key& key) {
    return (key.flags & LEDGER_CONFLICT) != 0 || key.tag != 0 || name_label(key) != 0;
}

}  // namespace

LedgerReader::LedgerReader(EngineTime& time, Ledger& ledger, MonitorTable& monitors,
                           Schedule& schedule, const CpuTable& cpus, Labels& labels, Groups& groups,
                           Cells& cells, GroupTracker& tracker, CgroupTracker& cgroups,
                           LossTracker& losses, ConflictLog& conflicts, WaitLog& waits,
                           const CoreEvents& core_events)
    : time_(time),
      ledger_(ledger),
      monitors_(monitors),
      schedule_(schedule),
      cpus_(cpus),
      labels_(labels),
      groups_(groups),
      cells_(cells),
      tracker_(tracker),
      cgroups_(cgroups),
      losses_(losses),
      conflicts_(conflicts),
      waits_(waits),
      core_events_(core_events) {}

LedgerReader::Signals LedgerReader::take_signals() {
    const ledger_signals before = std::exchange(signals_, ledger_.rearm());
    if (signals_.regroups != before.regroups) schedule_.plan_soon(PlanFor::kMisplacedTask);
    if (signals_.exits != before.exits) schedule_.plan_soon(PlanFor::kExit);
    return {signals_.hotplugs != before.hotplugs, signals_.group_exits != before.group_exits};
}

bool LedgerReader::hotplug_pending() const {
    return ledger_.signals().hotplugs != signals_.hotplugs;
}

void LedgerReader::follow_default_rmids() {
    for (int cpu = 0; const ledger_cpu& state : ledger_.cpus()) {
        const auto rmid = static_cast<Rmid>(state.default_rmid);
        tracker_.set_loaded_default(cpu, rmid);
        if (cpus_[cpu].online && rmid != tracker_.of_cpu(cpu).group && tracker_.mounted())
            schedule_.plan_soon(PlanFor::kMisplacedTask);
        cpu++;
    }
}

// The cgroups come after the snapshot, so that every scope in it is known.
void LedgerReader::snapshot() {
    waits_.copy_undigested();
    time_.advance_to(ledger_.snapshot(charges_));
    follow_default_rmids();
    losses_.check_cpus();
    cgroups_.follow();
    losses_.check_renames();
    waits_.take_ended();
}

void LedgerReader::digest() {
    const std::vector<ledger_switch> switches = ledger_.take_switches();
    schedule_.note_charges(charges_.size());
    if (monitors_.any_request(&Request::owners))
        for (const Charge& charge : charges_)
            if ((charge.key.flags & LEDGER_IDLE) == 0) conflicts_.add_busy_time(charge);
    follow_epoch();
    // The entries are rarely in the cache, so a batch of them is fetched before any is used.
    const std::vector<int> stand_in_for = stand_ins();
    std::array<uint32_t, 32> indexes{};
    for (std::span<const Charge> left = charges_; !left.empty();) {
        const size_t count = std::min(left.size(), indexes.size());
        for (size_t i = 0; const Charge& charge : left.first(count))
            indexes[i++] = unread_.find(
                charge, needs_own_cpu(charge.key) ? charge.cpu : stand_in_for[charge.cpu]);
        for (size_t i = 0; const Charge& charge : left.first(count)) add(charge, indexes[i++]);
        left = left.subspan(count);
    }
    charges_.clear();
    ledger_.perf().forget_sums();
    waits_.digest();
    for (const ledger_switch& change : switches) conflicts_.add_switch(change);
    conflicts_.flush();
}

// For each CPU, the first one that is like it: unwatched, and in the same L3 and NUMA node. If a
// run wants each CPU's own time, it is also in the same block.
std::vector<int> LedgerReader::stand_ins() const {
    const bool by_block = monitors_.any_request(&Request::cpu_times);
    const std::span<const ledger_cpu> states = ledger_.cpus();
    std::map<std::tuple<std::optional<DomainId>, int, int>, int> firsts;
    std::vector<int> stand_ins(states.size());
    for (int cpu = 0; std::cmp_less(cpu, states.size()); cpu++) {
        const bool unwatched =
            states[cpu].watch == LEDGER_UNWATCHED && cells_.monitors_of_cpu(cpu).empty();
        const std::tuple kind(cpus_[cpu].domain, cpus_[cpu].node,
                              by_block ? cpu / kCpusPerBlock : 0);
        stand_ins[cpu] =
            unwatched && cpus_[cpu].domain ? firsts.try_emplace(kind, cpu).first->second : cpu;
    }
    return stand_ins;
}

void LedgerReader::follow_epoch() {
    if (epoch_planned_ns_ == schedule_.planned_ns() && epoch_versions_ == cells_.versions()) return;
    epoch_++;
    epoch_planned_ns_ = schedule_.planned_ns();
    epoch_versions_ = cells_.versions();
}

void LedgerReader::add(const Charge& charge, uint32_t index) {
    UnreadTime::Entry& entry = unread_.add(
        index, charge, charge.counts == 0 ? std::span<core_sum>() : ledger_.perf().sums_of(charge));
    // Time from before a slot was made belongs to an earlier group that had the same RMID.
    const Group* group = groups_.at(charge.key.rmid);
    if (group != nullptr && charge.start_ns < group->made_ns)
        groups_.removed.try_emplace(charge.key.rmid, Reason::kGroupRemoved);
    if ((charge.key.flags & LEDGER_IDLE) != 0) return;

    if (entry.epoch == epoch_ && !needs_own_cpu(charge.key)) {
        entry.deferred_ns += charge.ns;
        entry.deferred_end_ns = std::max<uint64_t>(entry.deferred_end_ns, charge.end_ns);
        return;
    }
    digest(charge);
    // A charge from before the last plan says nothing of where that plan left its task.
    if (charge.end_ns > schedule_.planned_ns()) entry.epoch = epoch_;
}

void LedgerReader::catch_up() {
    for (UnreadTime::Entry& entry : unread_.entries()) {
        if (entry.deferred_ns == 0) continue;
        digest({{.key = entry.key,
                 .ns = std::exchange(entry.deferred_ns, 0),
                 .end_ns = entry.deferred_end_ns},
                entry.cpu});
    }
}

void LedgerReader::digest(const Charge& charge) {
    const ledger_key& key = charge.key;
    const CellId id = cells_.of_task(key);
    Cell* cell = id == kNoCell ? nullptr : &cells_[id];
    const bool has_old_scope = labels_.note_scope_in_use(key.scope);
    if (has_old_scope || (charge.end_ns > schedule_.planned_ns() && !has_right_rmid(key, id, cell)))
        schedule_.plan_soon(PlanFor::kMisplacedTask);
    if (cell != nullptr) note_activity(*cell, charge);
    if (const CellId of_cpu = cells_.of_cpu(charge.cpu); of_cpu != kNoCell)
        note_activity(cells_[of_cpu], charge);
    if (const auto domain = cpus_[charge.cpu].domain;
        domain && (key.flags & LEDGER_CONFLICT) != 0) {
        defend_pinned_cpu(charge, id);
        conflicts_.add_conflict(charge, id, *domain);
    }
}

// Whether the task was where the last plan left the members of its cell.
bool LedgerReader::has_right_rmid(const ledger_key& key, CellId id, const Cell* cell) const {
    const Group* group = (key.flags & LEDGER_CPU_RMID) != 0 ? nullptr : groups_.at(key.rmid);
    if (is(group, GroupKind::kSlot))
        return cell != nullptr && (group->cell == id || cell->assignment.pool == key.rmid);
    if (cell == nullptr) return true;
    if (is(group, GroupKind::kForeign) && group->inode != cell->home)
        return cell->holders.contains(group->inode);
    return cell->listed && !cell->assignment.in_slot();
}

void LedgerReader::note_activity(Cell& cell, const Charge& charge) {
    cell.busy_ns += charge.ns;
    cell.active_ns = std::max<uint64_t>(cell.active_ns, charge.end_ns);
    cell.seen_round = time_.round();
    if (cell.parked) schedule_.plan_soon(PlanFor::kTurn);
    for (const MonitorId monitor_id : cell.monitors) {
        Monitor& monitor = monitors_[monitor_id];
        monitor.last_ran_ns = std::max<uint64_t>(monitor.last_ran_ns, charge.end_ns);
        monitor.nodes |= cpus_[charge.cpu].node_bit();
    }
}

// A task that runs on a pinned CPU must give up its own RMID, unless it is pinned too.
void LedgerReader::defend_pinned_cpu(const Charge& charge, CellId id) {
    const auto is_pinned = [&](MonitorId monitor) {
        return monitors_[monitor].priority == Priority::kPinned && monitors_[monitor].uses_counters;
    };
    if (id == kNoCell || std::ranges::none_of(cells_.monitors_of_cpu(charge.cpu), is_pinned))
        return;
    Cell& cell = cells_[id];
    cell.on_pinned_ns = charge.end_ns;
    if (cell.assignment.in_slot() && std::ranges::none_of(cell.monitors, is_pinned))
        schedule_.plan_soon(PlanFor::kMisplacedTask);
}

std::optional<Slice> LedgerReader::slice_of(int cpu, const ledger_key& key, uint64_t ns,
                                            std::span<const core_sum> sums) {
    const std::optional<DomainId> domain = cpus_[cpu].domain;
    if (!domain) return std::nullopt;
    CellId cell = cells_.of_task(key);
    if (cell == kNoCell && (key.flags & LEDGER_CPU_RMID) != 0) cell = cells_.of_cpu(cpu);
    Slice slice{.ns = ns,
                .cell = cell,
                .cpu = static_cast<uint16_t>(cpu),
                .domain = *domain,
                .rmid = key.rmid,
                .idle = (key.flags & LEDGER_IDLE) != 0,
                .closid = loaded_closid(key)};
    if (misses_ && !sums.empty())
        slice.misses = {static_cast<float>(sums[*misses_].count),
                        static_cast<float>(sums[*misses_].running_ns)};
    return slice;
}

std::vector<Slice> LedgerReader::take_slices(const ReadPlan& plan, SliceDetails& details) {
    ensure(charges_.empty(), "every charge is digested before a round takes its time");
    catch_up();
    std::vector<Slice> slices;
    std::optional<int> unplaced_cpu;
    misses_ = core_events_.misses();
    const bool wants_counts =
        monitors_.any_request([](const Request& request) { return !request.events.core.empty(); });
    const bool wants_cpu_times = monitors_.any_request(&Request::cpu_times);
    if (!plan.only_leaving) {
        slices.reserve(unread_.entries().size());
        details.cpu_times.reserve(wants_cpu_times ? slices.capacity() : 0);
    }
    unread_.take_if([&](UnreadTime::Entry& time) {
        if (plan.only_leaving && std::ranges::count(plan.leaving, time.key.rmid) == 0) return false;
        std::optional<Slice> slice = slice_of(time.cpu, time.key, time.ns, time.core.sums);
        if (!slice) {
            if ((time.key.flags & LEDGER_IDLE) == 0) unplaced_cpu = time.cpu;
            return true;
        }
        slice->counted_ns -= time.early_ns;
        if (wants_counts && !time.core.sums.empty()) {
            details.core_counts.push_back(std::move(time.core));
            slice->counts = static_cast<uint32_t>(details.core_counts.size());
        }
        if (wants_cpu_times) {
            details.cpu_times.push_back(time.by_cpu);
            slice->cpu_times = static_cast<uint32_t>(details.cpu_times.size());
        }
        slices.push_back(*slice);
        return true;
    });
    if (unplaced_cpu) losses_.note_unplaced_time(*unplaced_cpu);
    return slices;
}

// On a full machine the engine waits for a CPU after every read, so this time can be most of a
// bucket. The part of each charge that came before the read of its counter has its traffic in this
// round's bucket, and the rest in the next round's.
std::vector<Slice> LedgerReader::slices_during_reads() {
    std::vector<Slice> slices;
    for (Charge& charge : charges_) {
        auto slice = slice_of(charge.cpu, charge.key, charge.ns, ledger_.perf().sums_of(charge));
        if (!slice) continue;
        const Group* group = groups_.at(slice->rmid);
        if (group != nullptr && group->domains[slice->domain].read) {
            const uint64_t before_ns =
                saturating_sub(group->domains[slice->domain].read_ns, charge.start_ns);
            const double part = static_cast<double>(before_ns) /
                                static_cast<double>(charge.end_ns - charge.start_ns);
            charge.early_ns =
                static_cast<uint64_t>(static_cast<double>(charge.ns) * std::min(part, 1.0));
        }
        slice->counted_ns = charge.early_ns;
        slices.push_back(*slice);
    }
    return slices;
}

bool LedgerReader::has_undigested_time(Rmid rmid) const {
    return std::ranges::any_of(charges_, [&](const Charge& it) { return it.key.rmid == rmid; });
}

bool LedgerReader::has_unread_time(Rmid rmid) const {
    return std::ranges::any_of(unread_.entries(),
                               [&](const UnreadTime::Entry& it) { return it.key.rmid == rmid; });
}

void LedgerReader::verify() const {
    for (const UnreadTime::Entry& time : unread_.entries())
        ensure(time.ns > 0 && time.early_ns <= time.ns, "a part of some time is no longer than it");
    for (const Charge& charge : charges_)
        ensure(charge.start_ns < charge.end_ns, "a charge ends after it begins");
}

}  // namespace rdt
