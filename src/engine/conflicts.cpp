#include "engine/conflicts.h"

#include <algorithm>

namespace rdt {
namespace {

struct Party {
    std::string name;
    Monitor* monitor = nullptr;  // none: a resctrl group
};
using Parties = std::vector<Party>;

Parties parties(const Roster& roster, std::span<const MonitorId> monitors) {
    Parties found;
    for (const MonitorId id : monitors)
        if (roster[id].start_ns != 0) found.push_back({roster[id].info.name, &roster[id]});
    return found;
}

Parties party(const Group* group) {
    return {{"resctrl:" + (group == nullptr ? "?" : group->name())}};
}

void log_pair(Run* run, const Party& loser, const Party& holder, Conflict conflict) {
    const auto name = [&](const Party& party) {
        const bool own = party.monitor != nullptr && party.monitor->run == run;
        return own || run->trust == Trust::kRoot ? party.name : "(another monitor)";
    };
    conflict.wanted_by = name(loser);
    conflict.held_by = name(holder);
    run->episodes.add(std::move(conflict));
}

void log(const Parties& losers, const Parties& holders, const char* cause, Conflict conflict,
         DomainId domain) {
    conflict.cause = cause;
    for (const Party& loser : losers) {
        Run* losing = loser.monitor == nullptr ? nullptr : loser.monitor->run;
        if (losing != nullptr && !holders.empty())
            loser.monitor->meter.add(domain, {.conflict_ns = conflict.lost_ns});
        for (const Party& holder : holders) {
            Run* holding = holder.monitor == nullptr ? nullptr : holder.monitor->run;
            if (losing != nullptr) log_pair(losing, loser, holder, conflict);
            if (holding != nullptr && holding != losing) log_pair(holding, loser, holder, conflict);
        }
    }
}

}  // namespace

void log_conflict(const Roster& roster, const Scene& scene, const Conflict& conflict,
                  DomainId domain) {
    const auto is = [](const Group* group, GroupKind kind) {
        return group != nullptr && group->kind == kind;
    };
    const Parties task = parties(roster, scene.of_task);
    const Parties cpu = parties(roster, scene.of_cpu);
    const bool in_slot = is(scene.loaded, GroupKind::kSlot);

    if (!scene.task_has_rmid) {
        // Without counters, say who would win.
        const bool counted =
            std::ranges::any_of(task, [](const Party& p) { return p.monitor->counts(); });
        if (!counted)
            log(cpu, task, "task-over-cpu", conflict, domain);
        else if (in_slot)
            log(task, cpu, "cpu-over-task", conflict, domain);
    } else if (in_slot) {
        const Parties holders = task.empty() ? parties(roster, scene.of_loaded) : task;
        log(cpu, holders, "task-over-cpu", conflict, domain);
        if (is(scene.cpu_group, GroupKind::kForeign))
            log(party(scene.cpu_group), holders, "task-over-foreign-cpu", conflict, domain);
    } else if (scene.loaded != scene.cpu_group) {
        log(cpu, party(scene.loaded), "group-over-cpu", conflict, domain);
    }
}

}  // namespace rdt
