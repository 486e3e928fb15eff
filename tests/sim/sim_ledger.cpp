// The shipped BPF programs, read by the shipped page turn.
#include <algorithm>

#include "machine/linux/pages.h"
#include "machine/linux/wait_pages.h"
#include "sim/bpf_programs.h"
#include "sim/sim_call.h"
#include "sim/sim_perf.h"

namespace rdt::sim {
namespace {

template <class T>
std::span<T> span_of(BpfValues<T>& values) {
    return {&values.array.front().it, values.array.size()};
}

class SimLedger final : public Ledger {
public:
    SimLedger(Process& process, bool counters)
        : process_(process), world_(process.world), dead_slices_(world_.cpus.size()) {
        const size_t cpus = world_.cpus.size();
        const_cast<volatile __u32&>(bpf_.cpu_count) = static_cast<uint32_t>(cpus);
        const_cast<volatile bool&>(bpf_.counters) = counters;
        bpf_.cpus.value.array.resize(cpus);
        bpf_.entries.value.array.resize(cpus * 2 * bpf_.page_entries);
        bpf_.tags.value.array.resize((world_.tasks.size() / 4) + 8192);
        bpf_.name_labels.value.array.resize(bpf_.tags.value.array.size() / 2);
        bpf_.delays.value.array.resize(bpf_.tags.value.array.size() * 2);
        const_cast<volatile __u32&>(bpf_.engine_tgid) = process.own_tgid;
        const_cast<volatile __u32&>(bpf_.wait_page_entries) = process.wait_page_entries;
        bpf_.wait_cpus.value.array.resize(cpus + 1);
        bpf_.wait_entries.value.array.resize((cpus + 1) * 2 * process.wait_page_entries);
        bpf_.page_index.value.array.resize(
            (bpf_.entries.value.array.size() + bpf_.wait_entries.value.array.size()) / 4);
        bpf_.outgoing.value.array.resize(1);
        bpf_.cgroup_ring.max_entries = process.cgroup_ring_bytes;
        start_perf();
        process.programs = &bpf_;
        world_.attached.push_back(&bpf_);
        for (int cpu = 0; std::cmp_less(cpu, cpus); cpu++) refresh(cpu);
    }
    ~SimLedger() override {
        std::erase(world_.attached, &bpf_);
        process_.programs = nullptr;
    }

    ledger_signals rearm() override {
        consume();
        bpf_.signals.armed = 1;
        return bpf_.signals;
    }

    [[nodiscard]] ledger_signals signals() const override { return bpf_.signals; }

    uint64_t snapshot(std::vector<Charge>& charges) override {
        {
            const Call call(process_, 1000);
            world_.catch_up_all();
            if (process_.on_snapshot) process_.on_snapshot(world_.now());
        }
        const size_t first = charges.size();
        turn_pages(*this, span_of(bpf_.cpus.value), span_of(bpf_.entries.value), dead_slices_,
                   world_.now(), charges);
        perf_->collect(std::span(charges).subspan(first));
        perf_->note_snapshot();
        return world_.now();
    }

    [[nodiscard]] std::span<const ledger_cpu> cpus() const override {
        return span_of(bpf_.cpus.value);
    }
    SkippedRuns skipped_runs() override { return {world_.skipped_msr_writes}; }
    Perf& perf() override { return *perf_; }

    bool record_waits() override { return bpf_.record_waits = true; }
    WaitCharges take_waits() override { return wait_pages().take_ended(cpus()); }
    // Its time passes afterwards, so that it sees the same instant as the snapshot before it.
    Result<WaitCharges> list_open_waits() override {
        process_.listed_threads_under_lock |= process_.resctrl.locks.contains(process_.pid);
        const uint64_t start_ns = real_cpu_ns(process_);
        world_.update_clocks();
        world_.run_program(0, bpf_, [&] {
            for (Task& task : world_.tasks) {
                bpf_iter__task context{nullptr, &task};
                bpf_.list_open_waits(&context);
            }
        });
        process_.real_ns_in_calls += real_cpu_ns(process_) - start_ns;
        WaitCharges open = wait_pages().take_open();
        if (process_.on_waits_listed) process_.on_waits_listed();
        TRY(Call(process_, visit_threads()).open_file());
        return open;
    }
    std::optional<CpuQuota> describe_quota(const wait_holder& quota) override {
        return rdt::describe_quota(quota, bpf_.watched_root, [&](uint64_t address) {
            bpf_.describe_task_group(address);
            return std::optional(bpf_.task_group_info);
        });
    }

    void log_switches(bool on) override { bpf_.log_switches = on; }
    std::vector<ledger_switch> take_switches() override {
        consume();
        return std::exchange(switches_, {});
    }

    void watch_cgroups(uint64_t root_id) override {
        bpf_.watched_root = root_id;
        bpf_.scope_generation = root_id == 0 ? 0 : ++generation_;
    }
    std::vector<CgroupChange> take_cgroup_changes() override {
        std::vector<CgroupChange> changes;
        for (const std::string& record : std::exchange(bpf_.rings[&bpf_.cgroup_ring], {}).records)
            changes.push_back(decode_cgroup_change(record.data(), record.size()));
        return changes;
    }
    uint32_t lost_cgroup_changes() override { return bpf_.lost_cgroup_changes; }

    Result<> watch_name(uint8_t label, const std::string& name) override {
        std::array<char, sizeof bpf_.watched_names[0]> padded{};
        name.copy(padded.data(), padded.size() - 1);
        std::memcpy(bpf_.watched_names[label], padded.data(), padded.size());
        bpf_.names_watched =
            (bpf_.names_watched & ~(1U << label)) | (name.empty() ? 0 : 1U << label);
        bpf_.relabel = true;
        const auto changed = threads(false);
        bpf_.relabel = false;
        return changed ? Result<>() : Failure(changed.error());
    }
    [[nodiscard]] std::array<uint32_t, LEDGER_MAX_NAMES> late_renames() const override {
        return std::to_array(bpf_.late_renames);
    }

    Result<std::vector<ledger_thread>> threads(bool everyone) override {
        const Call call(process_, visit_threads());
        TRY(call.open_file());
        process_.listed_threads_under_lock |= process_.resctrl.locks.contains(process_.pid);
        seq_file file;
        bpf_iter_meta meta{&file};
        bpf_.list_everyone = everyone;
        for (Task& task : world_.tasks) {
            bpf_iter__task context{&meta, &task};
            bpf_.list_threads(&context);
        }
        return std::move(file.rows);
    }

    void retag(uint32_t tid, uint16_t from, uint16_t to) override {
        if (__u16* tag = bpf_.tag_slot(tid); *tag == from) *tag = to;
    }
    void set_heirs(uint16_t tag, ledger_heirs heirs) override { bpf_.heirs[tag] = heirs; }
    Result<> set_scope(uint64_t cgroup_id, uint16_t scope) override {
        const Call call(process_, 1000);
        if (scope == 0)
            bpf_.scopes.value.hash.erase(cgroup_id);
        else
            bpf_.scopes.value.hash[cgroup_id] = {scope};
        watch_cgroups(bpf_.watched_root);
        return {};
    }
    void set_watch(int cpu, ledger_watch watch) override {
        if (std::exchange(span_of(bpf_.cpus.value)[cpu].watch, watch) != watch) refresh(cpu);
    }
    void refresh(int cpu) override {
        if (world_.cpus[cpu].online)
            world_.run_program(cpu, bpf_, [&] { bpf_.refresh(UINT32_MAX); });
    }
    void set_online(int cpu, bool online) override {
        dead_slices_[cpu] = online ? 0 : cpus()[cpu].running.start_ns;
    }

    void pin(const std::string& /*engine*/) override {}
    void publish_monitor(uint32_t /*id*/,
                         const std::optional<ledger_monitor>& /*monitor*/) override {}
    void publish_slot(uint32_t rmid, const std::optional<ledger_slot>& slot) override {
        world_.log("RMID {} serves '{}'", rmid, slot ? slot->owner : "");
        process_.slot_owners[rmid] = slot ? slot->owner : "";
        const SimGroup* group = process_.resctrl.with_rmid(rmid);
        if (!slot || group == nullptr || !world_.history.kept) return;
        const std::vector<std::string_view> names = split(slot->owner, "+");
        group->known->owners.push_back(
            {process_.call_start_ns, world_.now(), {names.begin(), names.end()}});
    }

private:
    // Without a PMU there is room for task-clock, and for finding that the others are lacking.
    void start_perf() {
        const uint32_t capacity = world_.hardware.pmu ? 4 : 2;
        const_cast<volatile __u32&>(bpf_.core_capacity) = capacity;
        bpf_.core_cpus.value.array.resize(world_.cpus.size());
        bpf_.core_sums.value.array.resize(bpf_.entries.value.array.size() * capacity);
        perf_ = std::make_unique<SimPerf>(
            process_, *this,
            CorePages::Memory{span_of(bpf_.cpus.value), span_of(bpf_.core_cpus.value),
                              span_of(bpf_.core_sums.value), &bpf_.core_config, capacity});
        bpf_.read_perf_event = [this](uint32_t index, bpf_perf_event_value& value) {
            return perf_->read(index, value);
        };
    }

    // Returns how long a call takes that visits every thread.
    uint64_t visit_threads() {
        process_.threads_visited += world_.tasks.size();
        return process_.call_ns + (process_.thread_visit_ns * world_.tasks.size());
    }

    WaitPages wait_pages() {
        return {span_of(bpf_.wait_cpus.value), span_of(bpf_.wait_entries.value)};
    }

    void consume() {
        for (const std::string& record : std::exchange(bpf_.rings[&bpf_.ring], {}).records)
            if (record.size() == sizeof(ledger_switch))
                std::memcpy(&switches_.emplace_back(), record.data(), record.size());
    }

    Process& process_;
    World& world_;
    std::unique_ptr<BpfPrograms> programs_ = std::make_unique<BpfPrograms>();
    BpfPrograms& bpf_ = *programs_;
    std::unique_ptr<SimPerf> perf_;
    std::vector<uint64_t> dead_slices_;
    std::vector<ledger_switch> switches_;
    uint32_t generation_ = 0;
};

}  // namespace

std::unique_ptr<Ledger> make_sim_ledger(Process& process, bool counters) {
    return std::make_unique<SimLedger>(process, counters);
}

}  // namespace rdt::sim
