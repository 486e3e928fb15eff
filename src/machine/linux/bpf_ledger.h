// Loads the programs of bpf/ledger.bpf.c, and reads and writes their maps.
#pragma once

#include <memory>
#include <optional>

#include "machine/ledger.h"
#include "machine/linux/lease.h"
#include "machine/linux/linux_perf.h"
#include "machine/linux/mapping.h"
#include "machine/linux/pages.h"
#include "machine/resctrl.h"

struct ledger_bpf;
struct ring_buffer;
struct wait_cpu;

namespace rdt {

class BpfLedger final : public Ledger {
public:
    // Loads and attaches the programs. Without `counters` they know nothing of resctrl.
    // Without `cgroups` they take no scope, and without `names` no name; so they load sooner.
    // They have room for `core_events` events.
    static Result<std::unique_ptr<BpfLedger>> load(bool counters, bool cgroups = true,
                                                   bool names = false, uint32_t core_events = 0);

    // This becomes readable, edge-triggered, when the programs want attention.
    [[nodiscard]] int fd() const;
    // The task that a CPU runs, with its name and RMID. A CPU caught in mid-switch is interrupted.
    ledger_slice running(int cpu);
    // While this is set, a kernel worker that reads a counter of resctrl counts as rdt-trace.
    void set_reading(bool reading);
    Result<GroupId> identify(int group_directory);
    // Takes the directory info/L3_MON, and the number of RMIDs that the machine has.
    std::vector<uint16_t> limbo(int info_directory, uint32_t rmids);

    // A copy of a short text, which BPF overwrites if the calling thread is switched out.
    class Guard {
    public:
        Guard(ledger_guard& guard, std::string_view text);
        Guard(const Guard&) = delete;
        Guard& operator=(const Guard&) = delete;
        ~Guard();
        [[nodiscard]] std::string_view text() const { return {guard_.text, size_}; }

    private:
        ledger_guard& guard_;
        size_t size_;
    };
    Guard guard(std::string_view text);

    ledger_signals rearm() override;
    [[nodiscard]] ledger_signals signals() const override;
    uint64_t snapshot(std::vector<Charge>& charges) override;
    [[nodiscard]] std::span<const ledger_cpu> cpus() const override { return cpus_.all(); }
    SkippedRuns skipped_runs() override;
    LinuxPerf& perf() override { return *perf_; }
    bool record_waits() override;
    WaitCharges take_waits() override;
    Result<WaitCharges> list_open_waits() override;
    std::optional<CpuQuota> describe_quota(const wait_holder& quota) override;
    void log_switches(bool on) override;
    std::vector<ledger_switch> take_switches() override;
    void watch_cgroups(uint64_t root_id) override;
    std::vector<CgroupChange> take_cgroup_changes() override;
    uint32_t lost_cgroup_changes() override;
    Result<> watch_name(uint8_t label, const std::string& name) override;
    [[nodiscard]] std::array<uint32_t, LEDGER_MAX_NAMES> late_renames() const override;
    Result<std::vector<ledger_thread>> threads(bool everyone) override;
    void retag(uint32_t tid, uint16_t from, uint16_t to) override;
    void set_heirs(uint16_t tag, ledger_heirs heirs) override;
    Result<> set_scope(uint64_t cgroup_id, uint16_t scope) override;
    void set_watch(int cpu, ledger_watch watch) override;
    void refresh(int cpu) override;
    void set_online(int cpu, bool online) override;
    void pin(const std::string& engine) override;
    void publish_monitor(uint32_t id, const std::optional<ledger_monitor>& monitor) override;
    void publish_slot(uint32_t rmid, const std::optional<ledger_slot>& slot) override;

private:
    struct Destroy {
        void operator()(ledger_bpf* skeleton) const;
        void operator()(ring_buffer* ring) const;
    };

    Result<> start(bool counters, bool cgroups, bool names, uint32_t core_events);
    void size_core_maps(uint32_t events, uint32_t cpus, uint32_t entries);
    Result<> start_perf();
    void invalidate_scopes();

    std::unique_ptr<ledger_bpf, Destroy> skeleton_;
    std::unique_ptr<ring_buffer, Destroy> ring_;
    std::unique_ptr<ring_buffer, Destroy> cgroup_ring_;
    std::optional<PinDirectory> pins_;
    Mapping<ledger_cpu> cpus_;
    Mapping<ledger_entry> entries_;
    Mapping<wait_cpu> wait_cpus_;
    Mapping<wait_entry> wait_entries_;
    Mapping<uint16_t> tags_;
    std::vector<ledger_switch> switches_;
    std::vector<CgroupChange> cgroup_changes_;
    std::vector<uint64_t> last_slices_;  // When the slice began in which each CPU went offline.
    Mapping<core_cpu> core_cpus_;
    Mapping<core_sum> core_sums_;
    std::unique_ptr<LinuxPerf> perf_;
    int refresh_fd_ = -1;
    uint32_t scope_generation_ = 0;
};

}  // namespace rdt
