// One interval as the model sees it: which time went with which bytes. No I/O happens in model/.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "records/figure.h"

namespace rdt {

using MonitorId = uint32_t;  // small, and reused
using CellId = uint32_t;     // never reused
using Rmid = uint16_t;
using DomainId = uint32_t;  // an index, not an L3 id

constexpr CellId kNoCell = 0;

enum Counter : uint8_t { kTotal, kLocal, kOccupancy };
constexpr std::array kBandwidth{kTotal, kLocal};
template <class T>
using PerCounter = std::array<T, kBandwidth.size()>;

// A distance between two reads that nothing limits. It leaves room to be summed.
constexpr uint64_t kUnknownSkew = uint64_t{1} << 50;

inline uint64_t saturating_sub(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

// Time on one CPU under one RMID. Its cell is the task's; or the CPU's, if the task is not
// monitored and has no RMID of its own. A slice of no time ran while the counters were being read.
struct Slice {
    uint64_t ns = 0;
    CellId cell = kNoCell;
    uint16_t cpu = 0;
    DomainId domain = 0;
    Rmid rmid = 0;
    bool idle = false;
};

enum class GroupKind : uint8_t { kUnknown, kControl, kForeign, kSlot };

// One RMID in one domain between two reads, with all that may have added to it.
struct Bucket {
    Rmid rmid = 0;
    DomainId domain = 0;
    GroupKind kind = GroupKind::kUnknown;
    Rmid control = 0;         // of its control group
    CellId holder = kNoCell;  // of a slot
    PerCounter<Figure> bytes;
    PerCounter<Figure> family;  // of a control group, with its monitoring groups
    // At most this much local traffic fell between the reads of total and local, at either end.
    uint64_t skew_before = 0;
    uint64_t skew_after = 0;
    std::span<const Slice> slices;
};

struct Interval {
    std::vector<Slice> slices;
    std::vector<Bucket> buckets;  // they point into `slices`
    std::vector<Reason> doubts;   // by domain: why its ledger cannot be trusted

    Interval() = default;
    Interval(Interval&&) = default;
    Interval& operator=(Interval&&) = default;
};

// Who wants what.
struct Membership {
    struct Cell {
        std::vector<MonitorId> monitors;
        bool parked = false;  // at some time in the interval
    };
    // Monitors of a whole group, with a control group's monitoring groups.
    struct Group {
        MonitorId monitor = 0;
        std::optional<Rmid> rmid;  // none: every group
        bool control = true;
    };

    std::vector<uint64_t> run_of;  // by monitor
    std::unordered_map<CellId, Cell> cells;
    std::vector<std::vector<MonitorId>> of_cpu;
    std::vector<Group> groups;
    std::vector<MonitorId> remainders;  // of all that the other monitors of their run leave out
};

}  // namespace rdt
