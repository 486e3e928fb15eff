// A round turns counter readings into buckets whose bounds hold, although no two reads are
// simultaneous and none is atomic with the ledger. The caller does this, in order:
//
//   ledger snapshot, read_counters(), ledger snapshot, reread_counters(), close_round()
//
// A task that ran between the two snapshots may have added bytes to this round's bucket or to the
// next round's, so it is listed in both. Its time is charged to the next.
//
// Each read takes a global mutex in the kernel and wakes a kworker, so a counter under which
// nothing ran is not read. Counters only grow, so skipping a read loses no bytes.
//
// The second reads only tighten bounds, and a round may save most of them with a *bracket*: it
// reads a control group before its slots, as well as after them. The difference bounds how far all
// those slots together have moved in between.
#pragma once

#include <vector>

#include "model/groups.h"

namespace rdt {

// The model's only access to the counters and the clock. The engine implements it.
class CounterReader {
public:
    virtual ~CounterReader() = default;
    virtual Reading read(Group& group, DomainId domain, Counter counter) = 0;
    virtual uint64_t now_ns() = 0;
};

// Says what one round has to read.
struct ReadPlan {
    uint64_t round = 0;           // The sequence number of this round.
    uint64_t snapshot_ns = 0;     // The time of the first ledger snapshot.
    uint64_t elapsed_ns = 0;      // The time since the last full round.
    PerCounter<bool> counters{};  // Which bandwidth counters to read.
    bool remote = false;          // Remote traffic is wanted, so measure the read skew.
    bool occupancy = false;       // Read occupancy too.
    bool idle_slots = false;      // Read idle slots too, to collect late write-backs.
    bool only_leaving = false;    // Read only the slots in `leaving`. This is not a full round.
    bool brackets = false;        // Brackets may take the place of second reads.
    std::vector<Rmid> leaving;    // Slots that are about to be reassigned or removed.
    std::vector<Rmid> watched;    // Groups that are themselves the target of a monitor.
    std::vector<bool> domains;    // By domain: something monitored ran there.
    std::vector<bool> control;    // By domain: a monitor needs a control group's own bytes.

    uint64_t step_bytes = 0;                 // See step_of().
    bool on_demand = false;                  // See ResctrlFeatures::counters_on_demand.
    bool untracked = false;                  // The hardware may be dropping bytes without notice.
    Reason unknown = Reason::kGroupRemoved;  // Reported for time under an RMID with no group.
};

// Set the baseline of a group that was just added to the table: either zero, or a reading that is
// taken now.
void count_from_zero(Group& group, bool on_demand);
void count_from_now(Group& group, CounterReader& reader, bool on_demand);

// Reads every counter that `slices` or the plan calls for, and stores the results in `groups`.
void read_counters(Groups& groups, CounterReader& reader, std::span<const Slice> slices,
                   const ReadPlan& plan);
// Reads again the counters that may have moved during read_counters(), to bound how far they moved.
// `meanwhile` is what ran between the two snapshots.
void reread_counters(Groups& groups, CounterReader& reader, std::span<const Slice> meanwhile,
                     const ReadPlan& plan);

// Builds the round's buckets, and resets `groups` for the next round. Unless `regrouped` is kNone,
// it is not known which monitoring groups the control groups' readings included, and `regrouped` is
// reported as the reason for that gap.
Interval close_round(Groups& groups, std::vector<Slice> slices, std::span<const Slice> meanwhile,
                     std::vector<LedgerGap> ledger_gaps, Reason regrouped, const ReadPlan& plan);

}  // namespace rdt
