// The CPU time that the ledger has reported, and that no round has matched with bytes yet.
//
// It is summed by the ledger's key and by a CPU, which may stand in for others like it.
#pragma once

#include <functional>

#include "engine/bits_map.h"
#include "engine/core_events.h"
#include "engine/location_log.h"

namespace rdt {

// What a round knows of its slices beyond what the model needs. A Slice numbers these from 1.
struct SliceDetails {
    std::vector<CoreCounts> core_counts;
    std::vector<BlockTimes> cpu_times;
};

class UnreadTime {
public:
    struct alignas(64) Entry {
        ledger_key key{};
        int cpu = 0;
        uint64_t ns = 0;
        uint64_t early_ns = 0;  // As in Charge.
        // The LedgerReader keeps these three: the epoch in which it last digested a charge of this
        // entry, and the sum and the end of those that it has put off since.
        uint64_t epoch = 0;
        uint64_t deferred_ns = 0;
        uint64_t deferred_end_ns = 0;
        CoreCounts core;
        BlockTimes by_cpu{};  // This means something only if `cpu` stands in for its own block.
    };

    explicit UnreadTime(int cpus) : indexes_(cpus) {}

    // Returns the index of the entry for a key under the CPU `stand_in`, and starts to fetch it.
    uint32_t find(const Charge& charge, int stand_in);
    // The result holds until the next find().
    Entry& add(uint32_t index, const Charge& charge, std::span<const core_sum> sums);
    // Removes the entries for which `take` returns true.
    void take_if(const std::function<bool(Entry&)>& take);
    [[nodiscard]] std::span<Entry> entries() { return entries_; }
    [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

private:
    std::vector<Entry> entries_;
    // By CPU, and then by key. A snapshot goes from CPU to CPU, so one table at a time is in use.
    std::vector<BitsMap<uint32_t>> indexes_;
};

}  // namespace rdt
