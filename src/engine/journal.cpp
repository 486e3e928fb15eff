#include "engine/journal.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/text.h"

namespace rdt {
namespace {

std::string comm_of(std::span<const char, 16> comm) {
    return printable({comm.data(), ::strnlen(comm.data(), comm.size())});
}

}  // namespace

uint64_t Journal::snapshot() {
    const uint64_t now = ledger_.snapshot(charges_);
    check_cpus();
    return now;
}

uint64_t Journal::collect() {
    const uint64_t now = snapshot();
    for (const Charge& charge : charges_) digest(charge);
    charges_.clear();
    log_switches();
    for (auto& [id, run] : roster_.runs) run.episodes.flush(now, run.outbox);
    return now;
}

void Journal::check_cpus() {
    doubts_.resize(domains_.size());
    for (int cpu = 0; std::cmp_less(cpu, seen_.size()); cpu++) {
        const ledger_cpu& state = ledger_.cpus()[cpu];
        const Seen now{state.lost_slices, state.lost_switches, state.foreign_writes};
        const Seen before = std::exchange(seen_[cpu], now);
        const auto doubt = [&](Reason reason) {
            if (const auto domain = domains_.of_cpu(cpu))
                doubts_[*domain] = std::max(doubts_[*domain], reason);
        };
        const uint64_t slices = now.lost_slices - before.lost_slices;
        const uint64_t switches = now.lost_switches - before.lost_switches;
        if (slices > 0) doubt(Reason::kRecordsLost);
        if (slices + switches > 0)
            roster_.tell_all({.kind = EventKind::kRecordsLost,
                              .detail = fmt::format("CPU {} lost {} slices and {} switch records, "
                                                    "because they were not read in time",
                                                    cpu, slices, switches),
                              .cpu = cpu});
        lost_records_ += slices + switches;
        if (now.foreign_writes == before.foreign_writes) continue;
        doubt(Reason::kMsrWrite);
        roster_.tell_all(
            {.kind = EventKind::kMsrWrite,
             .detail = fmt::format("IA32_PQR_ASSOC of CPU {} was written behind the kernel's back; "
                                   "'rdt-trace audit' can name the writer",
                                   cpu),
             .cpu = cpu});
    }
}

bool Journal::in_place(const ledger_key& key, CellId cell) {
    const Group* group = (key.flags & LEDGER_CPU_RMID) != 0 ? nullptr : groups_.at(key.rmid);
    if (group != nullptr && group->kind == GroupKind::kSlot)
        return cell != kNoCell && group->cell == cell;
    if (cell == kNoCell) return true;
    if (group != nullptr && group->kind == GroupKind::kForeign &&
        cells_[cell].holders.contains(group->inode))
        return true;
    const bool foreign =
        group != nullptr && group->kind == GroupKind::kForeign && group->inode != cells_[cell].home;
    return cells_[cell].surveyed && !cells_[cell].placed && !foreign;
}

void Journal::digest(const Charge& charge) {
    const auto slice = slice_of(charge.cpu, charge.key, charge.ns);
    if (!slice) return;
    pending_[{charge.cpu, std::bit_cast<uint64_t>(charge.key)}] += charge.ns;
    if (slice->idle) return;

    const CellId cell = task_cell(charge.key);
    misplaced_ = misplaced_ || !in_place(charge.key, cell);
    for (const CellId active : {cell, cells_.of_cpu(charge.cpu)})
        if (active != kNoCell)
            cells_[active].active_ns = std::max<uint64_t>(cells_[active].active_ns, charge.end_ns);
    if ((charge.key.flags & LEDGER_CONFLICT) != 0) log_conflicts(charge, cell, slice->domain);
    for (auto& [id, run] : roster_.runs)
        if (run.request.owners && run.start_ns != 0)
            run.owners[{charge.cpu, owner(charge.cpu, charge.key)}] += charge.ns;
}

void Journal::log_conflicts(const Charge& charge, CellId cell, DomainId domain) {
    const Monitors& of_cpu = cells_.membership().of_cpu[charge.cpu];
    const auto pins = [&](MonitorId id) { return roster_[id].info.pinned && roster_[id].counts(); };
    if (cell != kNoCell && std::ranges::any_of(of_cpu, pins)) {
        cells_[cell].on_pinned_ns = charge.end_ns;
        misplaced_ = misplaced_ ||
                     (cells_[cell].placed && std::ranges::none_of(cells_[cell].monitors, pins));
    }

    const Group* loaded = groups_.at(charge.key.rmid);
    const Scene scene{
        .of_task = cells_.monitors(cell),
        .of_cpu = of_cpu,
        .of_loaded = cells_.monitors(loaded == nullptr ? kNoCell : loaded->cell),
        .loaded = loaded,
        .cpu_group = groups_.at(static_cast<Rmid>(ledger_.cpus()[charge.cpu].default_rmid)),
        .task_has_rmid = (charge.key.flags & LEDGER_CPU_RMID) == 0};
    Conflict conflict{.cpu = charge.cpu,
                      .tid = static_cast<int>(charge.tid),
                      .comm = comm_of(charge.comm),
                      .start_ns = charge.start_ns,
                      .end_ns = charge.end_ns,
                      .lost_ns = charge.ns,
                      .switches = charge.switches};
    if (groups_.resctrl() != nullptr) conflict.rmid = charge.key.rmid;
    log_conflict(roster_, scene, conflict, domain);
}

std::string Journal::owner(int cpu, const ledger_key& key) {
    if (groups_.resctrl() == nullptr) {
        const CellId cell = task_cell(key);
        return roster_.names(cells_.monitors(cell != kNoCell ? cell : cells_.of_cpu(cpu)));
    }
    if (key.rmid == 0) return "";
    const Group* group = groups_.at(key.rmid);
    if (group == nullptr) return "resctrl:?";
    return group->kind == GroupKind::kSlot ? roster_.names(cells_.monitors(group->cell))
                                           : "resctrl:" + group->name();
}

void Journal::log_switches() {
    for (const ledger_switch& change : ledger_.take_switches()) {
        const auto cpu = static_cast<int>(change.cpu);
        Switch record{cpu,
                      change.time_ns,
                      owner(cpu, change.key),
                      {},
                      static_cast<int>(change.tid),
                      comm_of(change.comm)};
        if (groups_.resctrl() != nullptr) record.rmid = change.key.rmid;
        for (auto& [id, run] : roster_.runs)
            if (run.request.switches && run.start_ns != 0 && change.time_ns >= run.start_ns)
                run.outbox.emplace_back(record);
    }
}

std::optional<Slice> Journal::slice_of(int cpu, const ledger_key& key, uint64_t ns) {
    const bool idle = (key.flags & LEDGER_IDLE) != 0;
    const auto domain = domains_.of_cpu(cpu);
    if (!domain) return std::nullopt;
    CellId cell = task_cell(key);
    if (cell == kNoCell && (key.flags & LEDGER_CPU_RMID) != 0) cell = cells_.of_cpu(cpu);
    return Slice{ns, cell, static_cast<uint16_t>(cpu), *domain, key.rmid, idle};
}

std::vector<Slice> Journal::take_slices() {
    std::vector<Slice> slices;
    for (const auto& [place, ns] : std::exchange(pending_, {}))
        if (const auto slice = slice_of(place.first, std::bit_cast<ledger_key>(place.second), ns))
            slices.push_back(*slice);
    round_doubts_ = std::exchange(doubts_, {});
    return slices;
}

std::vector<Slice> Journal::fringe() {
    snapshot();
    std::vector<Slice> slices;
    for (const Charge& charge : charges_)
        if (const auto slice = slice_of(charge.cpu, charge.key, charge.ns))
            slices.push_back(*slice);
    return slices;
}

std::vector<Reason> Journal::take_doubts() {
    for (size_t domain = 0; domain < round_doubts_.size(); domain++)
        round_doubts_[domain] = std::max(round_doubts_[domain], doubts_[domain]);
    return std::move(round_doubts_);
}

}  // namespace rdt
