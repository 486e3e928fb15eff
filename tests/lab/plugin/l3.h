// SPDX-License-Identifier: GPL-2.0-or-later
// One L3 cache and its counters, which count lines by physical RMID. Callers serialize access.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <vector>

#include "lab/plugin/config.h"

namespace rdt::lab {

using RmidSet = std::bitset<kMaxRmids>;
enum class Bandwidth : uint8_t { kTotal, kLocal };

class L3 {
public:
    explicit L3(const Config& config);

    void add_traffic(uint32_t rmid, uint64_t local_lines, uint64_t remote_lines);
    void add_occupancy(uint32_t rmid, int64_t lines);
    // A load or store. A miss fills the least recently used of the ways that the class may use.
    void access(uint64_t line, uint32_t rmid, uint32_t closid);
    void flush();

    [[nodiscard]] uint64_t occupancy(uint32_t rmid) const;
    // Nothing if the counter has only now begun to count. RMIDs in `loaded` are never dropped.
    std::optional<uint64_t> bandwidth(uint32_t rmid, Bandwidth kind, const RmidSet& loaded);
    void restart(uint32_t rmid, Bandwidth kind);

    // AMD's assignable counters: a write of L3_QOS_ABMC_CFG, and a read by counter id.
    void configure_counter(uint64_t value);
    [[nodiscard]] std::optional<uint64_t> assigned_bandwidth(uint32_t id) const;

    uint32_t& mask(uint32_t closid) { return masks_.at(closid); }

private:
    struct Counts {
        uint64_t local = 0;
        uint64_t remote = 0;
        int64_t occupancy = 0;
        std::array<uint64_t, 2> origin{};  // by Bandwidth: the count at which it last restarted
        std::array<bool, 2> tracked{};

        [[nodiscard]] uint64_t lines(Bandwidth kind) const {
            return kind == Bandwidth::kTotal ? local + remote : local;
        }
    };
    struct Assigned {
        uint32_t rmid = 0;
        bool local = false;
        bool remote = false;
        uint64_t origin = 0;
    };
    struct Way {
        uint64_t line = 0;
        uint64_t used = 0;  // 0: empty
        uint32_t rmid = 0;
    };

    void track(uint32_t rmid, const RmidSet& loaded);
    [[nodiscard]] uint64_t lines_for(const Assigned& counter) const;

    uint32_t pool_size_;
    std::vector<uint32_t> pool_;  // tracked RMIDs, least recently read first
    std::array<Counts, kMaxRmids> counts_{};
    std::array<std::optional<Assigned>, kMaxAssignable> assigned_{};
    std::array<uint32_t, kMaxClosids> masks_{};
    std::vector<std::array<Way, kWays>> sets_;
    uint64_t accesses_ = 0;
};

}  // namespace rdt::lab
