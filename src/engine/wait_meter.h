// One monitor's waits for a CPU, for the current interval and for its whole life.
//
// A wait that is still open at the end of an interval is reported up to then. When it ends, BPF
// charges the whole of it, so that advance is taken off again. No nanosecond is reported twice.
#pragma once

#include <array>
#include <map>

#include "bpf/waits.h"
#include "engine/obstacles.h"
#include "records/records.h"

namespace rdt {

class alignas(64) WaitMeter {
public:
    // Starts to fetch the memory that the next wait will be added to.
    void prefetch() const {
        __builtin_prefetch(interval_.data() + interval_.size());
        __builtin_prefetch(&bins_.front());
        __builtin_prefetch(&bins_[WAIT_BINS / 2]);
    }
    void add_ended(Obstacles& obstacles, ObstacleId obstacle, const wait_entry& entry);
    // The same for a wait that ended just after the open ones were listed, and so was among them.
    void add_listed(Obstacles& obstacles, ObstacleId obstacle, const wait_entry& entry);
    // Call add_open() for every wait that is open now, and then settle_open().
    void add_open(Obstacles& obstacles, ObstacleId obstacle, const wait_entry& entry);
    void settle_open(Obstacles& obstacles);
    // Call this instead if they could not be listed. It is then not known how a wait divides
    // between two intervals that meet now, so both go without.
    void miss_open() { listed_ = false; }
    void note_quota(ObstacleId obstacle, const CpuQuota& quota) { quotas_[obstacle] = quota; }
    // Some waits may be missing, so this interval and the summary go without.
    void mark_incomplete() { interval_complete_ = life_complete_ = false; }

    // Forgets all waits so far. Those that are open will count only from their last listing.
    void restart();
    // These fill in the sample's fields for waits. Taking an interval begins the next. The summary
    // of an abridged run remembers fewer neighbours.
    void take_interval(Obstacles& obstacles, Sample& sample, bool abridged);
    void summarize(Obstacles& obstacles, Sample& sample);

    void mark_used(std::vector<bool>& obstacles) const;

private:
    void add(Obstacles& obstacles, Blame blame);
    WaitLengths close_interval(Obstacles& obstacles, size_t remembered);
    void repay(const Obstacles& obstacles);
    void trim_life(Obstacles& obstacles, size_t remembered);
    void describe(const Obstacles& obstacles, std::vector<Blame>& blames, Sample& sample) const;

    // The first four members fill one cache line. Times are appended to this and to `life_`, and
    // merged only now and then. So adding a wait touches one cache line, however many neighbours
    // there are.
    std::vector<Blame> interval_;
    size_t merged_ = 0;  // The size of `interval_` after it was last merged.
    // What has been reported of the waits that were open at the last listing.
    std::vector<Blame> advanced_;
    uint64_t longest_ns_ = 0;
    std::array<uint64_t, WAIT_BINS> bins_{};

    std::vector<Blame> open_;  // The listing that is being added.
    // Time that was advanced behind one obstacle, and was then charged to another when it ended.
    uint64_t overdrawn_ns_ = 0;
    uint64_t overdrawn_before_ns_ = 0;  // The part of that which is from earlier intervals.
    std::map<ObstacleId, CpuQuota> quotas_;
    bool interval_complete_ = true;
    bool listed_ = true;  // The last listing worked.

    std::vector<Blame> life_;
    WaitLengths life_lengths_;
    bool life_complete_ = true;
};

}  // namespace rdt
