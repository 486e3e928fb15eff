// User space's side of bpf/ledger.bpf.c.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "bpf/ledger.h"
#include "machine/linux/mapping.h"
#include "machine/linux/pages.h"

struct ledger_bpf;
struct ring_buffer;

namespace rdt {

struct GroupIds {
    uint16_t closid = 0;
    uint16_t rmid = 0;
};

class BpfLedger {
public:
    // Loads and attaches the programs. Without `counters` they know nothing of resctrl.
    // Without `cgroups` they take no scope, and load sooner.
    static Result<std::unique_ptr<BpfLedger>> load(bool counters, bool cgroups = true);

    // Signals, edge-triggered, when the programs want attention.
    [[nodiscard]] int fd() const;
    // The counters so far. Whatever happens after this call signals fd() again.
    ledger_signals rearm();

    // Appends all the time up to now that no snapshot has reported, and returns now.
    uint64_t snapshot(std::vector<Charge>& charges);
    std::vector<ledger_switch> take_switches();
    void log_switches(bool on);

    // The threads that are monitored or have an RMID, or else `everyone`.
    Result<std::vector<ledger_thread>> census(bool everyone);

    // Changes take effect at a CPU's next switch, or when it is settled.
    void retag(uint32_t tid, uint16_t from, uint16_t to);  // unless a fork has just set it
    void set_heirs(uint16_t tag, ledger_heirs heirs);
    Result<> set_scope(uint64_t cgroup_id, uint16_t scope);  // 0 removes it
    void set_watch(int cpu, ledger_watch watch);
    void settle(int cpu);
    // Tracepoints fall silent on a dying CPU, so its last slice would stay open for ever.
    void set_online(int cpu, bool online);

    // Live memory: two fields may be from either side of a switch.
    [[nodiscard]] std::span<const ledger_cpu> cpus() const { return cpus_.all(); }
    // One task, with its own name and RMID. A CPU caught in mid-switch is interrupted.
    ledger_slice running(int cpu);
    Result<GroupIds> identify(int group_directory);

    // What `status` and bpftool see. No value removes the entry.
    Result<> pin(const std::string& directory);
    void publish_monitor(uint32_t id, const std::optional<ledger_monitor>& monitor);
    void publish_slot(uint32_t rmid, const std::optional<ledger_slot>& slot);

private:
    struct Destroy {
        void operator()(ledger_bpf* skeleton) const;
        void operator()(ring_buffer* ring) const;
    };

    Result<> start(bool counters, bool cgroups);

    std::unique_ptr<ledger_bpf, Destroy> skeleton_;
    std::unique_ptr<ring_buffer, Destroy> ring_;
    Mapping<ledger_cpu> cpus_;
    Mapping<ledger_entry> entries_;
    Mapping<uint16_t> tags_;
    std::vector<ledger_switch> switches_;
    std::vector<uint64_t> last_slices_;  // by CPU: the start of the one it went offline in
    int settle_fd_ = -1;
    size_t scope_count_ = 0;
    uint32_t scope_generation_ = 0;
};

}  // namespace rdt
