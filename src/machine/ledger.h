// The engine's view of the ledger, which BPF programs keep: how long each CPU ran whose tasks under
// which RMID, and how long those tasks waited behind whom. bpf/ledger.bpf.c says what it
// guarantees.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "bpf/ledger.h"
#include "bpf/waits.h"
#include "records/waits.h"

namespace rdt {

class Perf;

// Time on one CPU under one key.
struct Charge : ledger_entry {
    int cpu = 0;
    uint32_t counts = 0;    // The number of its row of core counts (perf.h), or 0 if it has none.
    uint64_t early_ns = 0;  // The engine sets this: the part whose traffic it has already read.
};

inline uint8_t name_label(const ledger_key& key) { return key.flags >> LEDGER_NAME_SHIFT; }

// The class that a task ran in. It is the CPU's if the task is in the default class.
inline uint8_t loaded_closid(const ledger_key& key) { return key.closid & ~LEDGER_CPU_CLOSID; }
inline uint8_t task_closid(const ledger_key& key) {
    return (key.closid & LEDGER_CPU_CLOSID) != 0 ? 0 : key.closid;
}

// A cgroup was made or removed.
struct CgroupChange {
    uint64_t time_ns = 0;
    uint64_t id = 0;
    bool born = false;
    uint16_t scope = 0;  // A new cgroup's time goes to this, until set_scope() says otherwise.
    std::string path;    // Only a new cgroup has this.
};

// How often the kernel has skipped a program because it was already running on that CPU.
struct SkippedRuns {
    uint64_t msr_writes = 0;
    uint64_t forks = 0;  // This includes execs and renames.
};

struct WaitCharges {
    // This is BPF's own memory. It fills ended waits in again after the next snapshot, and open
    // ones at the next listing.
    std::vector<std::span<const wait_entry>> pages;
    uint64_t lost = 0;  // How many parts of waits have found no room, since the ledger was loaded.
};

class Ledger {
public:
    virtual ~Ledger() = default;

    // Returns the counts so far. Whatever happens after this call wakes the clock's fd() again.
    virtual ledger_signals rearm() = 0;
    [[nodiscard]] virtual ledger_signals signals() const = 0;

    // Appends all the time up to now that no snapshot has reported, and returns now.
    virtual uint64_t snapshot(std::vector<Charge>& charges) = 0;
    // This is live memory, so two fields may be from either side of a switch.
    [[nodiscard]] virtual std::span<const ledger_cpu> cpus() const = 0;
    virtual SkippedRuns skipped_runs() = 0;

    // The core counters that the ledger can sum along with time.
    virtual Perf& perf() = 0;

    // Begins to charge waits for a CPU. Returns false if this kernel keeps no record of them.
    virtual bool record_waits() = 0;
    // The waits that ended between the last two snapshots. Call it once after each snapshot.
    virtual WaitCharges take_waits() = 0;
    // The waits that are open now, each from its start. They are charged again when they end.
    virtual Result<WaitCharges> list_open_waits() = 0;
    // Returns nothing if the quota's cgroup has gone. The path is as the kernel has it, and
    // untrusted.
    virtual std::optional<CpuQuota> describe_quota(const wait_holder& quota) = 0;

    virtual void log_switches(bool on) = 0;
    virtual std::vector<ledger_switch> take_switches() = 0;

    // Reports the cgroups that come and go below this one, whose path is "". 0 ends that.
    virtual void watch_cgroups(uint64_t root_id) = 0;
    // These are in order, and include the birth of every cgroup whose scope a snapshot has shown.
    virtual std::vector<CgroupChange> take_cgroup_changes() = 0;
    virtual uint32_t lost_cgroup_changes() = 0;

    // Gives every process of this name the label, now and from each fork, exec or rename on. An
    // empty name frees the label.
    virtual Result<> watch_name(uint8_t label, const std::string& name) = 0;
    // By label, the renames so far after which another thread may have run under the old label.
    [[nodiscard]] virtual std::array<uint32_t, LEDGER_MAX_NAMES> late_renames() const = 0;

    // Lists the threads by tid: all of them, or only those that are monitored or have an RMID.
    virtual Result<std::vector<ledger_thread>> threads(bool everyone) = 0;

    // A change of label takes effect at a CPU's next switch, or when it is refreshed.
    virtual void retag(uint32_t tid, uint16_t from,
                       uint16_t to) = 0;  // Unless the tag has changed since.
    virtual void set_heirs(uint16_t tag, ledger_heirs heirs) = 0;
    virtual Result<> set_scope(uint64_t cgroup_id, uint16_t scope) = 0;  // 0 takes it away.
    virtual void set_watch(int cpu, ledger_watch watch) = 0;
    // Interrupts a CPU, to classify its running task anew.
    virtual void refresh(int cpu) = 0;
    // Tracepoints fall silent on a dying CPU, so its last slice would stay open for ever.
    virtual void set_online(int cpu, bool online) = 0;

    // Once the maps are pinned, `status` and bpftool show these. Publishing nothing removes an
    // entry.
    virtual void pin(const std::string& engine) = 0;
    virtual void publish_monitor(uint32_t id, const std::optional<ledger_monitor>& monitor) = 0;
    virtual void publish_slot(uint32_t rmid, const std::optional<ledger_slot>& slot) = 0;
};

}  // namespace rdt
