// Who lost a CPU to whom.
#pragma once

#include "engine/groups.h"
#include "engine/roster.h"

namespace rdt {

// A slice that BPF has marked as a conflict.
struct Scene {
    std::span<const MonitorId> of_task;
    std::span<const MonitorId> of_cpu;
    std::span<const MonitorId> of_loaded;  // if that is a slot
    const Group* loaded = nullptr;
    const Group* cpu_group = nullptr;
    bool task_has_rmid = false;
};

// Adds `conflict` to the episodes of each run that is a party to it, once for each pair of parties,
// and its time to the monitors that lost.
void log_conflict(const Roster& roster, const Scene& scene, const Conflict& conflict,
                  DomainId domain);

}  // namespace rdt
