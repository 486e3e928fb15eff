// The basic types of the model, which is pure arithmetic: it makes no system call and reads no
// clock. It merges the ledger (who ran on which CPU, under which RMID) with resctrl's counters
// (bytes for each RMID and L3 domain). Each result is exact, or has bounds that hold, or is absent
// with a reason.
//
// An Interval is the result of one round of reads (round.h). It pairs the bytes that each counter
// gained with the CPU time that can have caused them. attribute.h divides those bytes among the
// monitors, and meter.h sums them into samples. docs/architecture.md defines the terms.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "machine/resctrl.h"

namespace rdt {

using MonitorId = uint32_t;               // A small index, reused after the monitor ends.
using Monitors = std::vector<MonitorId>;  // Always sorted.
using CellId = uint32_t;                  // Never reused.
using Rmid = uint16_t;
using DomainId = uint32_t;  // An index into our list of L3 domains, not the kernel's L3 id.
// The inode of a cell's home: the resctrl group that its members belong to while they are not in a
// slot. A slot only ever holds cells of one home.
using HomeId = uint64_t;

constexpr CellId kNoCell = 0;
constexpr Rmid kNoSlot = 0;

constexpr std::array kBandwidth{kTotal, kLocal};
template <class T>
using PerCounter = std::array<T, kBandwidth.size()>;

constexpr uint64_t kLineBytes = 64;

// Returns the counter step: the number of bytes by which a reading can lag behind the truth,
// because the hardware counts in coarse units. It is 0 for hardware that counts single cache lines.
inline uint64_t step_of(const ResctrlFeatures& features) {
    // With sub-NUMA clustering, a reading is the sum of one counter per node, and each can lag.
    return features.unit_bytes > kLineBytes ? features.unit_bytes * features.nodes_per_l3 : 0;
}

// Stands for "no upper bound is known". Add it only with saturating_add(), and never report it.
constexpr uint64_t kUnlimited = UINT64_MAX;

inline uint64_t saturating_sub(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }
inline uint64_t saturating_add(uint64_t a, uint64_t b) { return a + b < a ? kUnlimited : a + b; }
inline std::optional<uint64_t> if_limited(uint64_t bytes) {
    return bytes == kUnlimited ? std::nullopt : std::optional(bytes);
}

// The cache misses that the PMU counted, and the CPU time during which it did.
struct Misses {
    float count = 0;
    float ns = 0;
};

// Time that one cell spent on one CPU under one RMID. The cell is the running task's. If that task
// is not monitored and has no RMID of its own, the cell is the CPU's.
//
// A slice with `ns` of 0 marks something that ran while the counters were being read. It may have
// added bytes to this round, but its time is charged to the next.
struct Slice {
    uint64_t ns = 0;
    CellId cell = kNoCell;
    uint16_t cpu = 0;
    DomainId domain = 0;
    Rmid rmid = 0;
    bool idle = false;
    uint8_t closid = 0;  // The allocation class that the task ran in.
    // Our best estimate of the time whose traffic is in this round's bucket. It differs from `ns`
    // because the counter is read a little after the ledger. Only estimates use it, never bounds.
    uint64_t counted_ns = ns;
    Misses misses;  // Only estimates use these too.
    // For the engine: the numbers of its rows of core counts and of times by CPU, or 0.
    uint32_t counts = 0;
    uint32_t cpu_times = 0;
};

// kForeign is a monitoring group that someone else made, and kSlot is one of ours. kUnknown marks
// an RMID that has no group, usually because the group was removed.
enum class GroupKind : uint8_t { kUnknown, kControl, kForeign, kSlot };

// The bytes that one RMID gained in one L3 domain between two reads, together with every slice that
// may have contributed to them.
struct Bucket {
    Rmid rmid = 0;
    DomainId domain = 0;
    GroupKind kind = GroupKind::kUnknown;
    Rmid control = 0;         // The RMID of the group's control group.
    CellId holder = kNoCell;  // The cell that the slot is assigned to, if any.
    bool last = false;        // The slot is about to be reassigned or removed.
    // The group's own bytes. For a control group, those of its monitoring groups are subtracted.
    PerCounter<Figure> bytes;
    // For a control group, its own bytes plus those of its monitoring groups.
    PerCounter<Figure> family;
    // The total and local counters are read one after the other. These are upper bounds on the
    // traffic that fell between those two reads, at the start and at the end of the bucket.
    uint64_t skew_before = 0;
    uint64_t skew_after = 0;
    uint64_t reading = 0;  // The sequence number of this read of the counter.
    // An upper bound on the bytes that are write-backs of cache lines which an earlier owner of the
    // slot filled.
    uint64_t residue = 0;
    std::span<const Slice> slices;
};

// Says whether, and why, the ledger of one domain is unreliable for this interval.
struct LedgerGap {
    Reason reason = Reason::kNone;  // Unless kNone, anything may have run without being recorded.
    bool in_cgroups = false;        // All time was recorded, but perhaps for the wrong cgroup.
};

struct Interval {
    std::vector<Slice> slices;
    std::vector<Bucket> buckets;         // Their spans point into `slices`.
    std::vector<LedgerGap> ledger_gaps;  // Indexed by domain.

    Interval() = default;
    Interval(Interval&&) = default;
    Interval& operator=(Interval&&) = default;
};

}  // namespace rdt
