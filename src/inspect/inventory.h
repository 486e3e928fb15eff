// Who is using RDT on this machine, whatever the tool. Looking changes nothing, and mounts nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "inspect/pinned.h"
#include "machine/linux/bpf_ledger.h"
#include "machine/linux/resctrl_fs.h"

namespace rdt {

struct GroupStatus {
    std::string path;              // printable, with a leading slash
    std::optional<uint32_t> rmid;  // a pseudo-locked group has none
    uint32_t closid = 0;
    std::vector<int> cpus;
    std::string engine;  // if it is a slot
    std::string owner;  // a slot's monitors, or "(idle)", "(dead engine)", "(default)", "(foreign)"
};

struct CpuStatus {
    int cpu = 0;
    uint32_t tid = 0;
    std::string comm;
    std::optional<uint32_t> rmid;          // loaded
    std::optional<uint32_t> default_rmid;  // for tasks that have none
    uint64_t conflicts = 0;                // the most that any live engine has seen
    uint64_t conflict_ns = 0;
};

struct Inventory {
    std::vector<PinnedEngine> engines;
    std::optional<uint32_t> rmids;    // absent if no resctrl that can monitor is mounted
    std::vector<GroupStatus> groups;  // by RMID
    std::vector<CpuStatus> cpus;

    // A slot's monitors, or else the group's path. Empty if no group has this RMID.
    [[nodiscard]] std::string owner_of(std::optional<uint32_t> rmid) const;
};

// Keeps loaded what it needs to read RMIDs, so that looking again is cheap.
class Inspector {
public:
    Result<Inventory> look();  // at engines and groups
    Result<Inventory> look_with_cpus();

private:
    std::unique_ptr<BpfLedger> ledger_;
};

// Resctrl if it is mounted and can monitor.
std::optional<ResctrlFs> mounted_resctrl();

}  // namespace rdt
