// The one table of resctrl groups, ours and everyone else's, with what is known of their counters.
#pragma once

#include <map>
#include <string>

#include "model/interval.h"

namespace rdt {

// One bandwidth counter.
struct Track {
    std::optional<uint64_t> last;
    Reason pending = Reason::kNone;  // a gap that the next reading must report
    bool blank = false;              // its RMID has yet to run here, so Unavailable stands for 0
    Figure delta;                    // this round's
    uint64_t slack = 0;              // how far it moved during the round, after `last`

    // A control group's counter includes its children's. Since it was last read, a child:
    uint64_t unsummed = 0;          // has counted this much,
    uint64_t slack_before = 0;      // of which this much may have been in that reading;
    Reason jumped = Reason::kNone;  // has entered or left the sum;
    Reason missed = Reason::kNone;  // has run while unreadable.

    // Of a control group, since it was last read:
    uint64_t removed_children = 0;  // how many children have gone,
    uint64_t removed_bytes = 0;     // their `unsummed`,
    uint64_t removed_slack = 0;     // and their `slack_before`;
    Reason removed_why = Reason::kNone;
    uint64_t overdrawn = 0;  // by how much its children seemed to exceed it.
};

// The occupancy counter.
struct Lines {
    Reading reading;
    uint64_t read_in = 0;             // a round
    bool outdated = true;             // something has run since
    bool wanted = false;              // by a monitor that has run here
    uint64_t touches = 0;             // rounds in which anything ran
    std::optional<uint64_t> at_most;  // the level, if nothing has run since it was read

    // Of a slot, at most this much was filled:
    uint64_t inherited = 0;       // before it was made;
    uint64_t residue = 0;         // before its holder had it;
    PerCounter<uint64_t> debt{};  // and is yet to be taken off the holder's summary.
};

// A counter that moves in steps holds back the part of a step that it has begun. These monitors
// made all of its latest traffic. For each, a flag says that someone else may have begun the step
// in progress, so one step is still to be taken off the monitor's lower bound.
using StepOwners = std::map<MonitorId, PerCounter<bool>>;

// One group in one domain.
struct Counters {
    PerCounter<Track> tracks;
    Lines lines;
    uint64_t readings = 0;
    uint64_t unread_ns = 0;                 // CPU time in it since it was read
    uint64_t skew = 0;                      // between its last reads of total and local
    bool used = false;                      // anything has ever run in it
    bool skipped = false;                   // something ran in a round that did not read it
    bool behind = false;                    // it may have moved since it was read
    std::optional<StepOwners> step_owners;  // none while nothing has run

    // During a round.
    bool ran = false;
    bool child_ran = false;
    bool ran_meanwhile = false;  // while the counters were being read
    bool read = false;
    uint64_t read_ns = 0;  // when
};

struct Group : GroupEntry {
    GroupId id;
    GroupKind kind = GroupKind::kUnknown;
    Rmid control = 0;     // the RMID of its control group
    uint64_t serial = 0;  // counts up with each group that is added
    std::vector<Counters> domains;

    // Of a slot.
    HomeId home = 0;
    CellId cell = kNoCell;
    bool shared = false;   // parked cells wait in it
    uint32_t tenures = 0;  // how often it has been given to someone
    uint64_t made_ns = 0;
    bool lacks_counters = false;

    [[nodiscard]] std::string name() const;  // for people: "/", "gold/mon_groups/web"
};

// By RMID, which on x86 is all that the ledger needs to tell groups apart.
class Groups {
public:
    Group& add(const GroupEntry& entry, GroupId id, GroupKind kind, size_t domains);
    // `why` is what becomes of time that still turns up under its RMID.
    void remove(Rmid rmid, Reason why);
    void grow(size_t domains);

    // The next reading of a domain, or of a group, is a gap.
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

    [[nodiscard]] const std::vector<Group*>& all() const { return all_; }  // control groups last

    // RMIDs whose groups have gone since the last round, with some bytes perhaps unread.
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
