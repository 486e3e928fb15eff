#include "machine/linux/pages.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

namespace rdt {
namespace {

constexpr size_t kCpusAtOnce = 16;

uint32_t sequence_of(ledger_cpu& cpu) { return std::atomic_ref(cpu.sequence).load(); }

// Waits for the cut in progress, if any. It is short, unless a hypervisor has paused that CPU.
void await_cut(ledger_cpu& cpu) {
    const uint32_t sequence = sequence_of(cpu);
    for (int spins = 0; sequence % 2 != 0 && sequence_of(cpu) == sequence; spins++)
        if (spins > 1000) ::sched_yield();
}

// Each link of a chain misses the cache. Following several chains in step overlaps those misses.
void fetch_chains(std::span<const ledger_cpu> cpus, std::span<const ledger_entry> entries) {
    std::array<uint32_t, kCpusAtOnce> links{};
    for (size_t i = 0; i < cpus.size(); i++) links[i] = cpus[i].pages[cpus[i].page ^ 1].first;
    for (uint32_t any = 1; std::exchange(any, 0) != 0;)
        for (uint32_t& link : links)
            if (link != 0)
                any |= link = *static_cast<const volatile uint32_t*>(&entries[link - 1].next);
}

}  // namespace

ledger_slice open_slice(ledger_cpu& cpu) {
    for (;;) {
        await_cut(cpu);
        const uint32_t sequence = sequence_of(cpu);
        ledger_slice slice = cpu.running;
        if (cpu.moves_posted != cpu.moves_applied) slice.predicted = 1;
        std::atomic_thread_fence(std::memory_order_acquire);
        if (sequence % 2 == 0 && sequence_of(cpu) == sequence) return slice;
    }
}

void turn_page(ledger_cpu& cpu, uint64_t now_ns) {
    const uint32_t side = cpu.page;
    cpu.pages[side ^ 1] = {.start_ns = now_ns};
    std::atomic_ref(cpu.page).store(side ^ 1);
    await_cut(cpu);
}

void empty_page(ledger_cpu& cpu, int cpu_id, std::span<ledger_entry> entries,
                const ledger_slice& open, uint64_t now_ns, std::vector<Charge>& charges) {
    const ledger_page page = cpu.pages[cpu.page ^ 1];
    for (uint32_t next = page.first; next != 0;) {
        ledger_entry& entry = entries[next - 1];
        charges.push_back({entry, cpu_id});
        next = entry.next;
        entry.ns = 0;
    }

    // Unless it was closed into the old page meanwhile, the slice's past is ours to report: the
    // new page takes only what follows `now_ns`.
    if (open.start_ns == 0 || open.start_ns >= now_ns || page.end_ns > open.start_ns) return;
    const uint64_t start_ns = std::max<uint64_t>(open.start_ns, page.start_ns);
    const uint64_t end_ns = std::max(now_ns, start_ns + 1);
    const bool began = open.start_ns >= page.start_ns;
    Charge& charge = charges.emplace_back(Charge{{.key = open.key,
                                                  .ns = end_ns - start_ns,
                                                  .start_ns = start_ns,
                                                  .end_ns = end_ns,
                                                  .tid = open.tid,
                                                  .switches = began ? open.switched : 0},
                                                 cpu_id});
    std::memcpy(charge.comm, open.comm, sizeof charge.comm);
}

void turn_pages(Ledger& ledger, std::span<ledger_cpu> cpus, std::span<ledger_entry> entries,
                std::span<const uint64_t> dead_slices, uint64_t now_ns,
                std::vector<Charge>& charges) {
    std::array<ledger_slice, kCpusAtOnce> open{};
    for (size_t first = 0; first < cpus.size(); first += kCpusAtOnce) {
        const std::span<ledger_cpu> batch =
            cpus.subspan(first, std::min(kCpusAtOnce, cpus.size() - first));
        for (size_t i = 0; i < batch.size(); i++) {
            open[i] = open_slice(batch[i]);
            if (open[i].start_ns == dead_slices[first + i]) open[i] = {};
            if (open[i].predicted != 0) {
                // The slice that is open after this began after `now_ns`, so it is the next
                // snapshot's.
                ledger.refresh(static_cast<int>(first + i));
                open[i] = open_slice(batch[i]);
            }
            turn_page(batch[i], now_ns);
        }
        fetch_chains(batch, entries);
        for (size_t i = 0; i < batch.size(); i++)
            empty_page(batch[i], static_cast<int>(first + i), entries, open[i], now_ns, charges);
    }
}

CgroupChange decode_cgroup_change(const void* record, size_t size) {
    ledger_cgroup raw{};
    std::memcpy(&raw, record, std::min(size, sizeof raw - 1));
    // In a cgroup namespace, the kernel's path begins above the watched root.
    const std::string_view path = raw.path;
    size_t slash = path.size();
    for (uint32_t level = 0; level < raw.depth && slash > 0; level++)
        slash = path.rfind('/', slash - 1);
    return {raw.time_ns, raw.id, raw.scope != 0, static_cast<uint16_t>(raw.scope),
            std::string(path.empty() ? path : path.substr(slash + 1))};
}

}  // namespace rdt
