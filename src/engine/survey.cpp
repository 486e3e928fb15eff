#include "engine/survey.h"

#include <algorithm>
#include <unordered_map>

namespace rdt {
namespace {

bool is(const Group* group, GroupKind kind) { return group != nullptr && group->kind == kind; }

}  // namespace

// Only at a monitor's start, so that there is never a tug of war.
bool Survey::steals(const Monitors& monitors) const {
    return std::ranges::any_of(monitors, [&](MonitorId id) {
        return roster_[id].start_ns == 0 && roster_[id].run->request.steal && roster_[id].counts();
    });
}

Result<> Survey::place_thread(ledger_thread& thread, Members& members, Findings& findings) {
    const Group* group = groups_.at(thread.rmid);
    CellId cell = cells_.of_thread(thread.tag, thread.scope, thread.closid);
    if (cell != kNoCell && is(group, GroupKind::kForeign)) {
        const HomeId origin = labels_.tag(thread.tag).origin;
        const bool taken_back = origin == group->inode && cells_[cell].placed;
        const bool steal = steals(cells_[cell].monitors);
        if (steal ? origin != group->inode : taken_back) {
            TRY(labels_.set_origin(thread, steal ? group->inode : 0));
            cell = cells_.of_thread(thread.tag, thread.scope, thread.closid);
            if (steal) findings.stolen.emplace(cell, group->inode);
        }
        if (cells_[cell].home != group->inode) {
            findings.holders[cell].insert(group->inode);
            return {};
        }
    }
    const Rmid slot = is(group, GroupKind::kSlot) ? thread.rmid : kNoSlot;
    if (cell != kNoCell) findings.holders.try_emplace(cell);
    if (cell != kNoCell || slot != kNoSlot) members.threads.push_back({thread.tid, cell, slot});
    return {};
}

void Survey::place_cpu(int cpu, Members& members, Findings& findings) {
    const Monitors& monitors = cells_.membership().of_cpu[cpu];
    const Group* group = pool_.group_of(cpu);
    const bool foreign = is(group, GroupKind::kForeign);
    const bool was_slotted = groups_.with_inode(std::exchange(slotted_[cpu], 0)) != nullptr;
    const bool steal = foreign && steals(monitors) && origins_[cpu] != group->inode;
    if (steal) origins_[cpu] = group->inode;
    if (!steal && (monitors.empty() || (foreign && was_slotted))) origins_[cpu] = 0;

    const HomeId home = cells_.home_of(
        group == nullptr ? nullptr : groups_.with_inode(group->parent), origins_[cpu]);
    const CellId cell = cells_.intern({monitors, home, true});
    cells_.set_of_cpu(cpu, cell);
    if (cell != kNoCell) findings.holders.try_emplace(cell);
    if (steal) findings.stolen.emplace(cell, home);
    if (was_slotted && is(group, GroupKind::kControl))
        roster_.tell(monitors, {.kind = EventKind::kDisplaced,
                                .detail = fmt::format(
                                    "CPU {} was put back in control group {}; tagging it again",
                                    cpu, group->name()),
                                .holder = "resctrl:" + group->name(),
                                .cpu = cpu});

    const Rmid slot = is(group, GroupKind::kSlot) ? group->rmid : kNoSlot;
    if (foreign && home != group->inode) {
        if (cell != kNoCell) findings.holders[cell].insert(group->inode);
    } else if (cell != kNoCell || slot != kNoSlot) {
        members.cpus.push_back({static_cast<uint32_t>(cpu), cell, slot});
    }
    const ledger_watch others = foreign ? LEDGER_WATCHED_FOREIGN : LEDGER_UNWATCHED;
    ledger_.set_watch(cpu, monitors.empty() ? others : LEDGER_WATCHED);
}

// A thread that never switches would keep its old labels for ever.
void Survey::settle_stale(const std::vector<ledger_thread>& census) {
    for (const int cpu : domains_.online()) {
        const ledger_slice running = ledger_.cpus()[cpu].running;
        const auto thread = std::ranges::lower_bound(census, running.tid, {}, &ledger_thread::tid);
        const bool listed = thread != census.end() && thread->tid == running.tid;
        if (running.key.tag != (listed ? thread->tag : 0) ||
            running.key.scope != (listed ? thread->scope : 0))
            ledger_.settle(cpu);
    }
}

void Survey::report(const Findings& findings, uint64_t round) {
    const auto tell = [&](CellId cell, EventKind kind, uint64_t inode, const char* what) {
        const std::string name = groups_.with_inode(inode)->name();
        const char* members = cells_[cell].of_cpus ? "CPUs" : "threads";
        roster_.tell(cells_[cell].monitors,
                     {.kind = kind,
                      .detail = fmt::format(fmt::runtime(what), members, name),
                      .holder = "resctrl:" + name});
    };
    for (const auto& [cell, inode] : findings.stolen)
        tell(cell, EventKind::kStolen, inode, "took {} from the group {}; they go back on exit");

    std::map<MonitorId, std::set<std::string>> classes;
    for (const auto& [id, holders] : findings.holders) {
        Cell& cell = cells_[id];
        cell.seen_round = round;
        cell.surveyed = true;
        for (const uint64_t inode : holders)
            if (!cell.holders.contains(inode))
                tell(id, EventKind::kDisplaced, inode,
                     "it has {} in the group {}, and is read through that");
        cell.holders = holders;
        const Group* home = groups_.with_inode(cell.home);
        for (const MonitorId monitor : cell.monitors) {
            std::set<std::string>& names = classes[monitor];
            if (home != nullptr) names.insert(groups_.with_inode(home->parent)->name());
        }
    }
    for (Monitor* monitor : roster_.all()) {
        const auto found = classes.find(monitor->id);
        monitor->exited = found == classes.end();
        if (monitor->exited || found->second.empty()) continue;
        for (const std::string& name : found->second)
            if (!monitor->classes.empty() && !monitor->classes.contains(name))
                roster_.tell({&monitor->id, 1},
                             {.kind = EventKind::kClassChanged,
                              .detail = fmt::format("it now has members in control group {}", name),
                              .holder = "resctrl:" + name});
        monitor->classes = found->second;
        monitor->all_classes.insert(found->second.begin(), found->second.end());
    }
}

Result<Members> Survey::take(uint64_t round) {
    std::vector<ledger_thread> census = TRY(ledger_.census(false));
    labels_.collect(census, round);
    Members members;
    Findings findings;
    for (ledger_thread& thread : census)
        if (thread.nascent == 0) TRY(place_thread(thread, members, findings));
    settle_stale(census);
    saw_dying_ = std::ranges::any_of(
        census, [](const ledger_thread& thread) { return thread.tag != 0 && thread.dying != 0; });

    std::vector<Rmid> cpu_slots;
    for (const Slot& slot : groups_.slots())
        if (slot.cell == kNoCell || cells_[slot.cell].of_cpus) cpu_slots.push_back(slot.rmid);
    pool_.read_masks(cpu_slots);
    for (int cpu = 0; std::cmp_less(cpu, origins_.size()); cpu++) {
        if (domains_.is_online(cpu)) {
            place_cpu(cpu, members, findings);
        } else {
            cells_.set_of_cpu(cpu, kNoCell);
            origins_[cpu] = slotted_[cpu] = 0;
        }
    }
    note_cpus();
    report(findings, round);
    cells_.collect(round);
    return members;
}

bool Survey::cpus_moved() const {
    return std::ranges::any_of(domains_.online(), [&](int cpu) {
        const Group* group = pool_.group_of(cpu);
        return group != nullptr && ledger_.cpus()[cpu].default_rmid != group->rmid;
    });
}

void Survey::note_cpus() {
    for (const int cpu : domains_.online()) {
        const Group* group = pool_.group_of(cpu);
        slotted_[cpu] = is(group, GroupKind::kSlot) ? group->inode : 0;
        // The ledger learns of a new default only when it is loaded, or at the next switch.
        if (group != nullptr && ledger_.cpus()[cpu].default_rmid != group->rmid)
            ledger_.settle(cpu);
    }
}

}  // namespace rdt
