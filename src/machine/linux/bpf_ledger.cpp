// Reads and writes the maps of a ledger that has been loaded.
#include "machine/linux/bpf_ledger.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "machine/linux/bpf_setup.h"
#include "machine/linux/wait_pages.h"

// The skeleton uses the types of the headers above.
#include <ledger.skel.h>

namespace rdt {
namespace {

uint64_t recursion_misses(const bpf_program* program) {
    bpf_prog_info info{};
    uint32_t size = sizeof info;
    if (bpf_program__autoload(program))
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

template <class T>
void publish(bpf_map* map, uint32_t key, const std::optional<T>& value) {
    if (value)
        bpf_map_update_elem(bpf_map__fd(map), &key, &*value, BPF_ANY);
    else
        bpf_map_delete_elem(bpf_map__fd(map), &key);
}

}  // namespace

int BpfLedger::fd() const { return bpf_map__fd(skeleton_->maps.ring); }

ledger_signals BpfLedger::rearm() {
    ring_buffer__consume(ring_.get());
    std::atomic_ref(skeleton_->bss->signals.armed).store(1);
    return skeleton_->bss->signals;
}

ledger_signals BpfLedger::signals() const { return skeleton_->bss->signals; }

uint64_t BpfLedger::snapshot(std::vector<Charge>& charges) {
    const uint64_t now = now_ns();
    const size_t first = charges.size();
    turn_pages(*this, cpus_.all(), entries_.all(), last_slices_, now, charges);
    perf_->collect(std::span(charges).subspan(first));
    return now;
}

bool BpfLedger::record_waits() {
    return run_program(bpf_program__fd(skeleton_->progs.begin_waits), 0) == 0U;
}

WaitCharges BpfLedger::take_waits() {
    return WaitPages(wait_cpus_.all(), wait_entries_.all()).take_ended(cpus());
}

// The program writes nothing to the iterator, so one read visits every thread, or a million of
// them.
Result<WaitCharges> BpfLedger::list_open_waits() {
    const Fd iterator(bpf_iter_create(bpf_link__fd(skeleton_->links.list_open_waits)));
    char nothing = 0;
    ssize_t size = -1;
    while (iterator && (size = ::read(iterator.get(), &nothing, 1)) < 0 && errno == EAGAIN)
        continue;
    const Result<> listed =
        size == 0 ? Result<>() : fail_errno("list the threads that wait for a CPU");
    WaitCharges open = WaitPages(wait_cpus_.all(), wait_entries_.all()).take_open();
    TRY(listed);
    return open;
}

std::optional<CpuQuota> BpfLedger::describe_quota(const wait_holder& quota) {
    const int program = bpf_program__fd(skeleton_->progs.describe_task_group);
    return rdt::describe_quota(quota, skeleton_->bss->watched_root, [&](uint64_t address) {
        return run_program(program, address) == 0U ? std::optional(skeleton_->bss->task_group_info)
                                                   : std::nullopt;
    });
}

// The other programs run with interrupts off, or under a mutex. A kernel that does not count
// skipped runs skips none: it lets a program interrupt itself.
SkippedRuns BpfLedger::skipped_runs() {
    const auto& programs = skeleton_->progs;
    return {recursion_misses(programs.on_write_msr), recursion_misses(programs.on_fork) +
                                                         recursion_misses(programs.on_exec) +
                                                         recursion_misses(programs.on_rename)};
}

BpfLedger::Guard::Guard(ledger_guard& guard, std::string_view text)
    : guard_(guard), size_(text.copy(guard.text, sizeof guard.text)) {
    std::atomic_ref(guard_.tid).store(::gettid());
}

BpfLedger::Guard::~Guard() { std::atomic_ref(guard_.tid).store(0); }

BpfLedger::Guard BpfLedger::guard(std::string_view text) { return {skeleton_->bss->guard, text}; }

ledger_slice BpfLedger::running(int cpu) {
    ledger_cpu& state = cpus_[cpu];
    for (int tries = 1;; tries++) {
        // A switch that cuts no slice renames it outside `sequence`.
        const uint32_t tid = std::atomic_ref(state.running.tid).load();
        const ledger_slice slice = open_slice(state);
        const bool whole = slice.tid == tid && std::atomic_ref(state.incoming_tid).load() == tid;
        // A CPU that has just gone offline never refreshes.
        if ((whole && slice.predicted == 0) || tries == 100) return slice;
        refresh(cpu);
    }
}

std::vector<ledger_switch> BpfLedger::take_switches() {
    ring_buffer__consume(ring_.get());
    return std::exchange(switches_, {});
}

void BpfLedger::log_switches(bool on) { skeleton_->bss->log_switches = on; }

// A pass may undo a rename that is under way, so the last one must have changed nothing.
Result<> BpfLedger::watch_name(uint8_t label, const std::string& name) {
    constexpr int kPasses = 100;
    auto& data = *skeleton_->bss;
    std::array<char, sizeof data.watched_names[0]> padded{};
    name.copy(padded.data(), padded.size() - 1);
    std::memcpy(data.watched_names[label], padded.data(), padded.size());
    data.names_watched = (data.names_watched & ~(1U << label)) | (name.empty() ? 0 : 1U << label);
    data.relabel = true;
    Result<std::vector<ledger_thread>> changed = threads(false);
    for (int pass = 1; pass < kPasses && changed && !changed->empty(); pass++)
        changed = threads(false);
    data.relabel = false;
    if (TRY(std::move(changed)).empty() || name.empty()) return {};
    return fail(
        EAGAIN,
        "cannot find the processes named '{}': they are renamed too fast; monitor their cgroup",
        printable(name));
}

std::array<uint32_t, LEDGER_MAX_NAMES> BpfLedger::late_renames() const {
    return std::to_array(skeleton_->bss->late_renames);
}

Result<std::vector<ledger_thread>> BpfLedger::threads(bool everyone) {
    skeleton_->bss->list_everyone = everyone;
    const Fd iterator(bpf_iter_create(bpf_link__fd(skeleton_->links.list_threads)));
    if (!iterator) return fail_errno("list the machine's threads");
    std::vector<ledger_thread> threads;
    size_t bytes = 0;
    for (;;) {
        threads.resize((bytes / sizeof(ledger_thread)) + 1024);
        const ssize_t size = ::read(iterator.get(), reinterpret_cast<char*>(threads.data()) + bytes,
                                    (threads.size() * sizeof(ledger_thread)) - bytes);
        if (size == 0) break;
        if (size > 0)
            bytes += static_cast<size_t>(size);
        else if (errno != EAGAIN)  // a million threads in a row were skipped
            return fail_errno("list the machine's threads");
    }
    threads.resize(bytes / sizeof(ledger_thread));
    return threads;
}

void BpfLedger::retag(uint32_t tid, uint16_t from, uint16_t to) {
    std::atomic_ref(tags_[tid]).compare_exchange_strong(from, to);
}

void BpfLedger::set_heirs(uint16_t tag, ledger_heirs heirs) { skeleton_->bss->heirs[tag] = heirs; }

void BpfLedger::invalidate_scopes() {
    scope_generation_ = std::max(scope_generation_ + 1, 1U);
    std::atomic_ref(skeleton_->bss->scope_generation)
        .store(skeleton_->bss->watched_root == 0 ? 0 : scope_generation_);
}

void BpfLedger::watch_cgroups(uint64_t root_id) {
    std::atomic_ref(skeleton_->bss->watched_root).store(root_id);
    invalidate_scopes();
}

std::vector<CgroupChange> BpfLedger::take_cgroup_changes() {
    ring_buffer__consume(cgroup_ring_.get());
    return std::exchange(cgroup_changes_, {});
}

uint32_t BpfLedger::lost_cgroup_changes() {
    return std::atomic_ref(skeleton_->bss->lost_cgroup_changes).load();
}

Result<> BpfLedger::set_scope(uint64_t cgroup_id, uint16_t scope) {
    const int map = bpf_map__fd(skeleton_->maps.scopes);
    if (scope == 0)
        bpf_map_delete_elem(map, &cgroup_id);
    else if (bpf_map_update_elem(map, &cgroup_id, &scope, BPF_ANY) != 0)
        return fail_errno("tell BPF of a cgroup");
    invalidate_scopes();
    return {};
}

void BpfLedger::set_watch(int cpu, ledger_watch watch) {
    if (std::atomic_ref(cpus_[cpu].watch).exchange(watch) != watch) refresh(cpu);
}

void BpfLedger::refresh(int cpu) {
    // A context switch does the same job on the caller's own CPU. An offline CPU has no need.
    const timespec moment{.tv_nsec = 20'000};
    if (run_program(refresh_fd_, static_cast<uint64_t>(::gettid()), cpu).value_or(0) != 0)
        ::nanosleep(&moment, nullptr);
}

void BpfLedger::set_online(int cpu, bool online) {
    last_slices_[cpu] = online ? 0 : cpus_[cpu].running.start_ns;
}

void BpfLedger::set_reading(bool reading) { skeleton_->bss->engine_reads = reading; }

Result<GroupId> BpfLedger::identify(int group_directory) {
    const auto ids = run_program(bpf_program__fd(skeleton_->progs.identify), group_directory);
    if (!ids) return fail_errno("read the RMID of a resctrl group");
    if (*ids == UINT32_MAX)
        return fail(ENOTSUP, "cannot read the RMID of a resctrl group; run 'rdt-trace doctor'");
    return GroupId{static_cast<uint16_t>(*ids >> 16), static_cast<uint16_t>(*ids)};
}

std::vector<uint16_t> BpfLedger::limbo(int info_directory, uint32_t rmids) {
    const std::span bitmap(skeleton_->bss->limbo);
    rmids = std::min<uint32_t>(rmids, 64 * bitmap.size());
    std::ranges::fill(bitmap, 0);
    skeleton_->bss->limbo_words = (rmids + 63) / 64;
    std::vector<uint16_t> found;
    if (run_program(bpf_program__fd(skeleton_->progs.find_limbo), info_directory) != 0U)
        return found;
    for (uint32_t rmid = 0; rmid < rmids; rmid++)
        if (((bitmap[rmid / 64] >> (rmid % 64)) & 1) != 0)
            found.push_back(static_cast<uint16_t>(rmid));
    return found;
}

// Pins only serve `status` and bpftool, so a read-only bpffs is no reason to fail.
void BpfLedger::pin(const std::string& engine) {
    auto pins = PinDirectory::create(engine);
    if (!pins) return;
    const auto& maps = skeleton_->maps;
    for (const bpf_map* map : {maps.monitors, maps.slots, maps.cpus}) {
        const std::string path = pins->path() + "/" + bpf_map__name(map);
        if (bpf_obj_pin(bpf_map__fd(map), path.c_str()) != 0) return;
    }
    pins_.emplace(std::move(*pins));
}

void BpfLedger::publish_monitor(uint32_t id, const std::optional<ledger_monitor>& monitor) {
    publish(skeleton_->maps.monitors, id, monitor);
}

void BpfLedger::publish_slot(uint32_t rmid, const std::optional<ledger_slot>& slot) {
    publish(skeleton_->maps.slots, rmid, slot);
}

}  // namespace rdt
