// The table of all resctrl groups, ours and everyone else's. For each group and L3 domain it keeps
// what must be remembered from one round to the next: the last readings, what has run since, and
// any doubt that the next reading has to report. Removing a group corrects the baseline of its
// control group, or else marks that group's next reading as a gap.
#pragma once

#include <map>
#include <string>

#include "model/interval.h"

namespace rdt {

// The state of one bandwidth counter.
struct Track {
    std::optional<uint64_t> last;    // The previous reading, if it was valid.
    Reason pending = Reason::kNone;  // A gap that the next reading must report.
    bool blank = false;              // The RMID has never run here, so Unavailable means 0.
    Figure delta;                    // The bytes gained in this round.
    uint64_t slack = 0;      // How far it may have moved between `last` and the round's end.
    bool bracketed = false;  // `slack` is its control group's bracket. See round.h.
    std::optional<uint64_t> opening;  // The reading with which a control group's bracket began.

    // A control group's counter includes those of its monitoring groups (its children), so their
    // bytes must be subtracted. These fields of a child cover the time since its parent was last
    // read.
    uint64_t unsummed = 0;          // The bytes that the child has counted.
    uint64_t slack_before = 0;      // How many of those the parent's last reading may include.
    bool bracketed_before = false;  // That is a bound for all its bracketed siblings together.
    Reason jumped = Reason::kNone;  // The child dropped out of the kernel's sum, or rejoined it.
    Reason missed = Reason::kNone;  // Something ran in the child while it was unreadable.

    // These fields of a control group cover the time since it was last read.
    uint64_t removed_children = 0;  // The number of its children that were removed.
    uint64_t removed_bytes = 0;     // The sum of their `unsummed`.
    uint64_t removed_slack = 0;     // The sum of their `slack_before`.
    Reason removed_why = Reason::kNone;
    // By how much its children's bytes exceeded its own reading, because the reads are not
    // simultaneous. The next round's estimate subtracts this.
    uint64_t overdrawn = 0;
};

// The state of one occupancy counter, which counts the cache lines that carry an RMID.
struct Lines {
    Reading reading;
    uint64_t read_in = 0;             // The round in which `reading` was last brought up to date.
    bool outdated = true;             // Something has run under the RMID since then.
    bool wanted = false;              // A monitor that has run here needs the reading.
    uint64_t touches = 0;             // The number of rounds in which anything ran here.
    std::optional<uint64_t> at_most;  // The last reading, as long as nothing has run since.

    // For a slot, upper bounds on the bytes in the cache that its current holder did not fill.
    uint64_t inherited = 0;       // Filled under this RMID before the slot was created.
    uint64_t residue = 0;         // Filled before the current holder got the slot.
    PerCounter<uint64_t> debt{};  // The residue still to be taken off the holder's summary.
};

// A counter moves in steps, so it always hides up to one step of traffic. This map holds the
// monitors that caused all of a counter's latest traffic. A flag is set if someone else may have
// begun the current step, so that one step must still be taken off that monitor's lower bound.
using StepOwners = std::map<MonitorId, PerCounter<bool>>;

// The counters of one group in one L3 domain.
struct Counters {
    PerCounter<Track> tracks;
    Lines lines;
    uint64_t readings = 0;                  // How often the bandwidth counters have been read.
    uint64_t unread_ns = 0;                 // CPU time under the RMID since the last read.
    uint64_t skew = 0;                      // The last bucket's `skew_after`.
    bool used = false;                      // Something has run here at some time.
    bool skipped = false;                   // Something ran in a round that did not read it.
    bool behind = false;                    // The counters may have moved since the last read.
    std::optional<StepOwners> step_owners;  // Empty until something has run here.

    // The state of the current round.
    bool ran = false;
    bool child_ran = false;      // Something ran in a monitoring group of this control group.
    bool ran_meanwhile = false;  // Something ran here while the counters were being read.
    bool read = false;
    uint64_t read_ns = 0;  // When the bandwidth counters were read.
};

struct Group : GroupEntry {
    GroupId id;
    GroupKind kind = GroupKind::kUnknown;
    Rmid control = 0;     // The RMID of its control group.
    uint64_t serial = 0;  // Unique, and greater for groups that were added later.
    std::vector<Counters> domains;

    // These fields are used only for slots.
    HomeId home = 0;
    CellId cell = kNoCell;        // The cell that holds the slot.
    bool shared = false;          // The slot is a pool, which parked cells share.
    uint32_t tenures = 0;         // How many times the slot has been assigned.
    uint64_t made_ns = 0;         // When the slot was created.
    bool lacks_counters = false;  // A read returned Unassigned.

    [[nodiscard]] std::string name() const;  // For display: "/" or "gold/mon_groups/web".
};

// Groups are indexed by RMID. On x86 that is enough to identify the group of a ledger entry.
class Groups {
public:
    Group& add(const GroupEntry& entry, GroupId id, GroupKind kind, size_t domains);
    // `why` is reported for any time that the ledger still shows under the removed group's RMID.
    void remove(Rmid rmid, Reason why);
    // Makes room for new L3 domains. Their first readings are gaps.
    void grow(size_t domains);

    // Make the next reading of every counter of a domain, or of a group, a gap.
    void interrupt_domain(DomainId domain, Reason reason);
    static void interrupt(Group& group, Reason reason);

    [[nodiscard]] Group* at(Rmid rmid) const {
        return rmid < index_.size() ? index_[rmid] : nullptr;
    }
    [[nodiscard]] Group* with_inode(uint64_t inode) const;
    [[nodiscard]] Group* with_path(const std::string& path) const;
    [[nodiscard]] Group* control(uint16_t closid) const;
    [[nodiscard]] size_t slots() const;
    [[nodiscard]] uint64_t next_serial() const { return serial_ + 1; }

    // Monitoring groups come first and control groups last, which is the order of reading.
    [[nodiscard]] const std::vector<Group*>& all() const { return all_; }

    // The RMIDs of the groups that were removed since the last round. Their last bytes may never
    // have been read.
    std::map<Rmid, Reason> removed;

private:
    std::map<uint64_t, Group> by_inode_;
    std::vector<Group*> index_;
    std::vector<Group*> all_;
    uint64_t serial_ = 0;
};

inline bool is(const Group* group, GroupKind kind) {
    return group != nullptr && group->kind == kind;
}

}  // namespace rdt
