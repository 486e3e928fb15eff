// Sizes the ledger's maps for this machine, loads and attaches its programs, and maps their memory.
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "base/file.h"
#include "base/text.h"
#include "machine/linux/bpf_ledger.h"
#include "machine/linux/bpf_setup.h"
#include "machine/linux/libbpf_log.h"
#include "machine/linux/wait_pages.h"

// The skeleton uses the types of the headers above.
#include <ledger.skel.h>

namespace rdt {
namespace {

// The programs know tasks and times as the kernel does, not as a namespace shows them.
Result<> check_namespaces() {
    constexpr ino_t kInitialPidNamespace = 0xEFFFFFFC;  // PROC_PID_INIT_INO
    struct stat pids{};
    if (::stat("/proc/self/ns/pid", &pids) != 0) return fail_errno("read /proc/self/ns/pid");
    if (pids.st_ino != kInitialPidNamespace)
        return fail(ENOTSUP,
                    "cannot monitor from inside a pid namespace, which hides and renumbers tasks; "
                    "use the host's (docker --pid=host, hostPID: true)");
    const std::string offsets = read_file("/proc/self/timens_offsets").value_or("");
    const auto fields = split(offsets, " \n");
    if (fields.size() >= 3 && (fields[1] != "0" || fields[2] != "0"))
        return fail(ENOTSUP,
                    "cannot monitor from inside a time namespace that shifts the monotonic clock; "
                    "use the host's");
    return {};
}

int collect_switch(void* switches, void* data, size_t size) noexcept {
    if (size == sizeof(ledger_switch))
        static_cast<std::vector<ledger_switch>*>(switches)->push_back(
            *static_cast<ledger_switch*>(data));
    return 0;
}

int collect_cgroup_change(void* changes, void* data, size_t size) noexcept {
    static_cast<std::vector<CgroupChange>*>(changes)->push_back(decode_cgroup_change(data, size));
    return 0;
}

}  // namespace

void BpfLedger::Destroy::operator()(ledger_bpf* skeleton) const { ledger_bpf__destroy(skeleton); }
void BpfLedger::Destroy::operator()(ring_buffer* ring) const { ring_buffer__free(ring); }

Result<std::unique_ptr<BpfLedger>> BpfLedger::load(bool counters, bool cgroups, bool names,
                                                   uint32_t core_events) {
    TRY(check_namespaces());
    auto ledger = std::make_unique<BpfLedger>();
    TRY(ledger->start(counters, cgroups, names, core_events));
    return ledger;
}

Result<> BpfLedger::start(bool counters, bool cgroups, bool names, uint32_t core_events) {
    const QuietLibbpf quiet;
    const int possible = libbpf_num_possible_cpus();
    if (possible <= 0) return fail_errno("read /sys/devices/system/cpu/possible");
    const auto cpu_count = static_cast<uint32_t>(possible);
    const uint32_t page_entries = std::clamp(std::bit_floor(65536 / cpu_count), 512U, 4096U);
    const uint32_t entry_count = cpu_count * 2 * page_entries;
    // A larger page names more holders between two snapshots, but takes longer to allocate. Only a
    // run of cgroups has many monitors that can wait behind each other.
    const uint32_t wait_page_entries = cgroups ? page_entries : std::min(page_entries, 1024U);
    const uint32_t wait_entry_count = (cpu_count + 1) * 2 * wait_page_entries;

    skeleton_.reset(ledger_bpf__open());
    if (!skeleton_) return fail_bpf("open the BPF programs");
    const auto& maps = skeleton_->maps;
    const auto& programs = skeleton_->progs;
    skeleton_->rodata->counters = counters;
    skeleton_->rodata->cgroups = cgroups;
    skeleton_->rodata->names = names;
    skeleton_->rodata->cpu_count = cpu_count;
    skeleton_->rodata->page_entries = page_entries;
    skeleton_->rodata->wait_page_entries = wait_page_entries;
    skeleton_->rodata->engine_tgid = static_cast<uint32_t>(::getpid());
    bpf_map__set_max_entries(maps.delays, (TRY(read_number("/proc/sys/kernel/pid_max")) / 2) + 1);
    bpf_map__set_max_entries(maps.throttles, std::min(256 * cpu_count, 32768U));
    bpf_map__set_max_entries(maps.wait_cpus, cpu_count + 1);
    bpf_map__set_max_entries(maps.wait_entries, wait_entry_count);
    bpf_map__set_max_entries(maps.cpus, cpu_count);
    bpf_map__set_max_entries(maps.page_index, (entry_count + wait_entry_count) / 4);
    bpf_map__set_max_entries(maps.entries, entry_count);
    size_core_maps(core_events, cpu_count, entry_count);
    if (!names) bpf_map__set_max_entries(maps.name_labels, 1);
    if (!cgroups) {
        bpf_map__set_max_entries(maps.cgroup_ring, ::getpagesize());
        bpf_map__set_max_entries(maps.scopes, 1);
    }
    for (bpf_program* program : {programs.on_switch, programs.on_write_msr, programs.refresh,
                                 programs.identify, programs.find_limbo, programs.locate_pqr_state})
        bpf_program__set_autoload(program, counters);
    for (bpf_program* program : {programs.on_switch_bare, programs.refresh_bare})
        bpf_program__set_autoload(program, !counters);
    for (bpf_program* program :
         {programs.on_cgroup_move, programs.on_cgroup_mkdir, programs.on_cgroup_rmdir})
        bpf_program__set_autoload(program, cgroups);
    if (ledger_bpf__load(skeleton_.get()) != 0) return fail_bpf("load the BPF programs");
    if (counters) TRY(locate_pqr_state(bpf_program__fd(programs.locate_pqr_state)));
    if (ledger_bpf__attach(skeleton_.get()) != 0) return fail_bpf("attach the BPF programs");

    cpus_ = TRY(Mapping<ledger_cpu>::of(bpf_map__fd(maps.cpus), cpu_count));
    entries_ = TRY(Mapping<ledger_entry>::of(bpf_map__fd(maps.entries), entry_count));
    wait_cpus_ = TRY(Mapping<wait_cpu>::of(bpf_map__fd(maps.wait_cpus), cpu_count + 1));
    wait_entries_ = TRY(Mapping<wait_entry>::of(bpf_map__fd(maps.wait_entries), wait_entry_count));
    last_slices_.resize(cpu_count);
    tags_ = TRY(Mapping<uint16_t>::of(bpf_map__fd(maps.tags), LEDGER_MAX_TIDS));
    TRY(start_perf());
    ring_.reset(ring_buffer__new(bpf_map__fd(maps.ring), collect_switch, &switches_, nullptr));
    cgroup_ring_.reset(ring_buffer__new(bpf_map__fd(maps.cgroup_ring), collect_cgroup_change,
                                        &cgroup_changes_, nullptr));
    if (!ring_ || !cgroup_ring_) return fail_bpf("map the BPF ring");

    // Attaching has just interrupted every CPU anyway.
    refresh_fd_ = bpf_program__fd(counters ? programs.refresh : programs.refresh_bare);
    for (int cpu = 0; cpu < possible; cpu++) refresh(cpu);
    return {};
}

void BpfLedger::size_core_maps(uint32_t events, uint32_t cpus, uint32_t entries) {
    const uint32_t capacity = std::min<uint32_t>(events, LEDGER_MAX_CORE_EVENTS);
    skeleton_->rodata->core_capacity = capacity;
    bpf_program__set_autoload(skeleton_->progs.time_core_read, capacity > 0);
    if (capacity == 0) return;
    bpf_map__set_max_entries(skeleton_->maps.core_cpus, cpus);
    bpf_map__set_max_entries(skeleton_->maps.core_sums, entries * capacity);
    bpf_map__set_max_entries(skeleton_->maps.core_events, cpus * capacity);
}

Result<> BpfLedger::start_perf() {
    const auto& maps = skeleton_->maps;
    const uint32_t capacity = skeleton_->rodata->core_capacity;
    if (capacity > 0) {
        core_cpus_ = TRY(Mapping<core_cpu>::of(bpf_map__fd(maps.core_cpus), cpus_.all().size()));
        core_sums_ = TRY(
            Mapping<core_sum>::of(bpf_map__fd(maps.core_sums), entries_.all().size() * capacity));
    }
    const CorePages::Memory memory{cpus_.all(), core_cpus_.all(), core_sums_.all(),
                                   &skeleton_->bss->core_config, capacity};
    perf_ = std::make_unique<LinuxPerf>(*this, memory, bpf_map__fd(maps.core_events),
                                        bpf_program__fd(skeleton_->progs.time_core_read));
    return {};
}

}  // namespace rdt
