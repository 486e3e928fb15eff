#include "engine/classifier.h"

#include <algorithm>

namespace rdt {
namespace {

const char* members_of(const Cell& cell) { return cell.of_cpus ? "CPUs" : "threads"; }

}  // namespace

Classifier::Classifier(const EngineTime& time, Ledger& ledger, MonitorTable& monitors,
                       Schedule& schedule, const CpuTable& cpus, Labels& labels,
                       const Groups& groups, Cells& cells, GroupTracker& tracker)
    : time_(time),
      ledger_(ledger),
      monitors_(monitors),
      schedule_(schedule),
      cpus_(cpus),
      labels_(labels),
      groups_(groups),
      cells_(cells),
      tracker_(tracker),
      cpu_states_(cpus.size()) {}

std::vector<Member> Classifier::classify(TaskScan& scan, uint32_t exits) {
    ensure(std::ssize(scan.groups_of_cpus) == cpus_.size(), "a scan covers every CPU");
    labels_.expire_tags(scan.threads);
    Findings findings;
    findings.members.reserve(scan.threads.size());
    classify_threads(scan.threads, findings);
    exits_ = exits;
    in_transit_ = std::ranges::any_of(scan.threads, [](const ledger_thread& thread) {
        return (thread.tag != 0 && thread.dying != 0) || thread.nascent != 0;
    });
    for (int cpu = 0; cpu < cpus_.size(); cpu++) {
        if (cpus_[cpu].online)
            classify_cpu(cpu, scan.groups_of_cpus[cpu], findings);
        else
            note_offline_cpu(cpu, scan.groups_of_cpus[cpu]);
    }
    update_monitors(update_cells(findings));
    return std::move(findings.members);
}

// A monitor steals only at its start. If the other tool takes its members back, they stay there, so
// that the two never fight over them.
bool Classifier::may_steal(std::span<const MonitorId> ids) const {
    return std::ranges::any_of(ids, [&](MonitorId id) {
        const Monitor& monitor = monitors_[id];
        return (!monitor.started() || (monitor.origin && !monitor.had_members)) &&
               monitor.uses_counters && monitors_.run(monitor.run).request.steal;
    });
}

// For a thread in a foreign group, this notes in its tag whether it is to be stolen from there.
// Returns the thread's cell, which depends on that.
CellId Classifier::follow_theft(ledger_thread& thread, CellId cell, const Group& group,
                                Findings& findings) {
    Tag tag = labels_.tag(thread.tag);
    const bool was_stolen = tag.stolen_from == group.inode;
    const bool taken_back = was_stolen && cells_[cell].assignment.in_slot();
    const bool steal = may_steal(cells_.monitors_of(cell));
    if (steal ? was_stolen : !taken_back) return cell;
    tag.stolen_from = steal ? group.inode : 0;
    if (!labels_.retag(thread, tag)) return cell;
    cell = cells_.of_task(TaskLabels::of(thread), thread.closid);
    if (steal) findings.stolen.emplace(cell, group.inode);
    return cell;
}

void Classifier::classify_thread(ledger_thread& thread, Findings& findings) {
    const Group* group = groups_.at(thread.rmid);
    CellId cell = cells_.of_task(TaskLabels::of(thread), thread.closid);
    if (cell != kNoCell && is(group, GroupKind::kForeign)) {
        cell = follow_theft(thread, cell, *group, findings);
        if (cells_[cell].home != group->inode) {
            findings.foreign_groups[cell].insert(group->inode);
            return;
        }
    }
    if (cell != kNoCell) findings.foreign_groups.try_emplace(cell);
    // A child that was forked just as its group was removed keeps an RMID that no group has.
    if (group == nullptr) group = groups_.control(thread.closid);
    const bool in_slot = is(group, GroupKind::kSlot);
    if (group != nullptr && (in_slot || (cell != kNoCell && thread.starting == 0)))
        findings.members.push_back({thread.tid, cell, group->id.rmid});
}

// The threads of a process are listed together and are nearly always alike, so most of them can be
// given the result of the one before.
void Classifier::classify_threads(std::span<ledger_thread> threads, Findings& findings) {
    const auto traits = [](const ledger_thread& it) {
        return std::tuple(it.rmid, it.closid, it.tag, it.scope, it.name, it.starting);
    };
    std::vector<Member>& members = findings.members;
    const ledger_thread* previous = nullptr;
    for (ledger_thread& thread : threads) {
        if (thread.nascent != 0) continue;
        if (previous != nullptr && traits(*previous) == traits(thread)) {
            members.push_back({thread.tid, members.back().cell, members.back().group});
            continue;
        }
        const size_t before = members.size();
        classify_thread(thread, findings);
        // A thread in a foreign group may need a new tag, so each of those is looked at.
        const bool foreign = is(groups_.at(thread.rmid), GroupKind::kForeign);
        previous = !foreign && members.size() > before ? &thread : nullptr;
    }
}

void Classifier::classify_cpu(int cpu, Rmid rmid, Findings& findings) {
    CpuState& state = cpu_states_[cpu];
    const Monitors& monitors = cells_.monitors_of_cpu(cpu);
    const Group* group = groups_.at(rmid);
    const bool foreign = is(group, GroupKind::kForeign);
    const bool was_in_slot = groups_.with_inode(tracker_.of_cpu(cpu).slot_inode) != nullptr;
    tracker_.set_group_of_cpu(cpu, rmid, /*online=*/true);
    const bool steal = foreign && may_steal(monitors) && state.stolen_from != group->inode;
    if (steal) state.stolen_from = group->inode;
    if (!steal && (monitors.empty() || (foreign && was_in_slot))) state.stolen_from = 0;

    const HomeId home =
        cells_.home_of(group == nullptr ? nullptr : groups_.at(group->control), state.stolen_from);
    const CellId cell = cells_.place_cpu(cpu, home);
    if (cell != kNoCell) findings.foreign_groups.try_emplace(cell);
    if (steal) findings.stolen.emplace(cell, home);
    if (was_in_slot && is(group, GroupKind::kControl))
        monitors_.notify(
            monitors,
            {.kind = EventKind::kDisplaced,
             .detail = fmt::format(
                 "another program gave CPU {} to the control group {}; it gets an RMID there", cpu,
                 group->name()),
             .holder = "resctrl:" + group->name(),
             .cpu = cpu});

    if (foreign && home != group->inode) {
        if (cell != kNoCell) findings.foreign_groups[cell].insert(group->inode);
    } else if (cell != kNoCell || is(group, GroupKind::kSlot)) {
        findings.members.push_back({static_cast<uint32_t>(cpu), cell, rmid, true});
    }
    const ledger_watch by_others = foreign ? LEDGER_WATCHED_FOREIGN : LEDGER_UNWATCHED;
    state.watch = monitors.empty() ? by_others : LEDGER_WATCHED;
}

// It stays watched, because it may come back and have conflicts long before the next scan.
void Classifier::note_offline_cpu(int cpu, Rmid rmid) {
    tracker_.set_group_of_cpu(cpu, rmid, /*online=*/false);
    cells_.unplace_cpu(cpu);
    cpu_states_[cpu] = {.watch = cells_.monitors_of_cpu(cpu).empty() ? LEDGER_UNWATCHED
                                                                     : LEDGER_WATCHED};
}

// Returns the classes of each monitor that has members.
Classifier::Classes Classifier::update_cells(const Findings& findings) {
    for (const auto& [id, inode] : findings.stolen) {
        const std::string group = groups_.with_inode(inode)->name();
        monitors_.notify(cells_[id].monitors,
                         {.kind = EventKind::kStolen,
                          .detail = fmt::format("took {} from the group {}; they go back on exit",
                                                members_of(cells_[id]), group),
                          .holder = "resctrl:" + group});
    }
    Classes classes(monitors_.id_limit());
    for (auto& [id, cell] : cells_.all()) {
        const auto found = findings.foreign_groups.find(id);
        cell.listed = found != findings.foreign_groups.end();
        if (!cell.listed) continue;
        for (const uint64_t inode : found->second) {
            if (cell.holders.contains(inode)) continue;
            const std::string group = groups_.with_inode(inode)->name();
            monitors_.notify(
                cell.monitors,
                {.kind = EventKind::kDisplaced,
                 .detail = fmt::format("it has {} in the group {}, and is read through that",
                                       members_of(cell), group),
                 .holder = "resctrl:" + group});
        }
        cell.holders = found->second;
        const Group* home = groups_.with_inode(cell.home);
        for (const MonitorId monitor : cell.monitors) {
            std::optional<ClassNames>& names = classes[monitor];
            if (!names) names.emplace();
            if (home != nullptr) names->insert(groups_.at(home->control)->name());
        }
    }
    return classes;
}

void Classifier::update_monitors(const Classes& classes) {
    for (Monitor* monitor : monitors_.all()) {
        // The CPUs are refreshed next, after which every running task has the scope that this scan
        // shows. That is the right one only if BPF already had every scope.
        if (monitor->doubt.awaits_scan()) {
            if (labels_.scopes_flushed())
                monitor->doubt.end_after(time_.round() + 1);
            else
                schedule_.plan_soon(PlanFor::kMisplacedTask);
        }
        const std::optional<ClassNames>& now = classes[monitor->id];
        monitor->exited = !now;
        monitor->had_members = monitor->had_members || !monitor->exited;
        const ClassNames& before = monitor->locations.member_classes();
        if (!now || now->empty() || *now == before) continue;
        for (const std::string& name : *now)
            if (!before.empty() && !before.contains(name))
                monitors_.notify(*monitor, {.kind = EventKind::kClassChanged,
                                            .detail = fmt::format(
                                                "it now has members in control group {}", name),
                                            .holder = "resctrl:" + name});
        monitor->locations.set_member_classes(*now);
    }
}

void Classifier::refresh_cpus(const TaskScan& scan) {
    for (int cpu = 0; cpu < cpus_.size(); cpu++) {
        ledger_.set_watch(cpu, cpu_states_[cpu].watch);
        if (!cpus_[cpu].online) continue;
        const ledger_slice running = ledger_.cpus()[cpu].running;
        const auto thread =
            std::ranges::lower_bound(scan.threads, running.tid, {}, &ledger_thread::tid);
        const bool listed = thread != scan.threads.end() && thread->tid == running.tid;
        if (TaskLabels::of(running.key) != (listed ? TaskLabels::of(*thread) : TaskLabels()))
            ledger_.refresh(cpu);
    }
}

void Classifier::verify() const {
    for (int cpu = 0; cpu < cpus_.size(); cpu++)
        ensure(ledger_.cpus()[cpu].watch == cpu_states_[cpu].watch,
               "BPF knows which CPUs are watched");
}

}  // namespace rdt
