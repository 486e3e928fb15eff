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
    struct Entry {
        ledger_key key{};
        int cpu = 0;
        uint32_t charge = 0;  // The LedgerReader keeps the index of a charge here.
        uint64_t ns = 0;
        uint64_t early_ns = 0;  // As in Charge.
        CoreCounts core;
        BlockTimes by_cpu{};  // This means something only if `cpu` stands in for its own block.
    };

    // Adds the charge under the CPU `stand_in`. The result holds until the next call.
    Entry& add(const Charge& charge, int stand_in, std::span<const core_sum> sums);
    // Removes the entries for which `take` returns true.
    void take_if(const std::function<bool(Entry&)>& take);
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

private:
    using Place = std::pair<uint64_t, int>;  // The bits of a key, and a CPU.
    struct Hash {
        size_t operator()(const Place& it) const {
            return MixBits()(MixBits()(it.first) + static_cast<uint64_t>(it.second));
        }
    };

    std::vector<Entry> entries_;
    tsl::robin_map<Place, uint32_t, Hash> indexes_;
};

}  // namespace rdt
