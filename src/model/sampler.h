// Turns counter readings into buckets whose bounds hold, although no two reads are simultaneous
// and none is atomic with the ledger. One round is:
//
//   ledger snapshot, read(), ledger snapshot, finish()
//
// What ran between the two snapshots is the fringe. It may have added to this round's buckets or
// the next's, so it is in both; its time goes with the next.
//
// A read takes a global mutex and wakes a kworker, so a bucket in which nothing ran is not read.
// Counters only grow, so no byte is lost by that.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/interval.h"

namespace rdt {

struct Reading {
    uint64_t value = 0;
    Reason gap = Reason::kNone;
};

class CounterReader {
public:
    virtual ~CounterReader() = default;
    virtual Reading read(Rmid rmid, DomainId domain, Counter counter) = 0;
};

class Sampler {
public:
    struct Wishes {
        PerCounter<bool> counters{};
        bool remote = false;
        bool thorough = false;                   // also gather late write-backs, in every domain
        bool untracked = false;                  // the hardware may be dropping bytes unnoticed
        std::vector<bool> domains;               // where something monitored ran
        std::vector<bool> control;               // where it needs the bytes of a control group
        std::vector<Rmid> leaving;               // slots that are about to change hands or go
        Reason unknown = Reason::kGroupRemoved;  // why an RMID has no group
    };

    Sampler(CounterReader& reader, size_t domains) : reader_(reader), domains_(domains) {}

    // A group that is `fresh` from mkdir starts at zero; any other is read now.
    void add(Rmid rmid, GroupKind kind, Rmid control, bool fresh);
    void remove(Rmid rmid, bool vacated);  // `vacated`: nothing has run in it since it was read
    void set_holder(Rmid rmid, CellId cell) { groups_.at(rmid).holder = cell; }
    void grow(size_t domains);

    // The counters of a domain have restarted, or of a group can no longer be followed.
    void spoil_domain(DomainId domain, Reason reason);
    void spoil(Rmid rmid, Reason reason);

    void read(std::vector<Slice> slices, Wishes wishes, uint64_t elapsed_ns);
    // Groups that came during the reads may be added first. `regrouped`: any other change happened.
    // `doubts` are as in Interval.
    Interval finish(const std::vector<Slice>& fringe, bool regrouped, std::vector<Reason> doubts);

private:
    struct Track {
        std::optional<uint64_t> last;
        std::optional<uint64_t> slack = 0;  // how far it moved during the round, after `last`
        Reason pending = Reason::kNone;     // a gap that the next reading must report
        // This round's.
        Figure delta;
        std::optional<uint64_t> slack_before = 0;
        bool changed_state = false;  // so its parent's sum jumped
    };
    struct State {
        PerCounter<Track> tracks;
        PerCounter<uint64_t> removed_slack{};  // of children that have gone
        PerCounter<uint64_t> overdrawn{};      // by which its children seemed to exceed it
        uint64_t unread_ns = 0;                // CPU time in it since it was read
        uint64_t skew = 0;                     // between its last reads of total and local
        bool touched = false;
        bool stale = false;  // touched in a round that did not read it
        bool used = false;
        bool read = false;
        bool in_fringe = false;
        bool child_touched = false;
    };
    struct Group {
        GroupKind kind = GroupKind::kUnknown;
        Rmid control = 0;
        CellId holder = kNoCell;
        std::vector<State> states;  // by domain
    };
    // What the monitoring groups under one control group added to its counter.
    struct Children {
        uint64_t low = 0;
        uint64_t high = 0;
        uint64_t value = 0;
        Reason own_gap = Reason::kNone;
        Reason family_gap = Reason::kNone;
    };

    State* state_of(Rmid rmid, DomainId domain);
    [[nodiscard]] bool due(Rmid rmid, const Group& group, DomainId domain) const;
    void read_bucket(Rmid rmid, DomainId domain, State& state);
    void advance(Rmid rmid, DomainId domain, Counter counter, State& state);
    void reread(Rmid rmid, const Group& group, DomainId domain, State& state);
    static void add_child(const State& child, PerCounter<Children>& sums);
    Bucket bucket_of(Rmid rmid, Group& group, DomainId domain,
                     const PerCounter<Children>& children) const;
    void close_bucket(Rmid rmid, Group& group, DomainId domain, PerCounter<Children>& family,
                      Interval& interval);
    void attach_slices(Interval& interval) const;

    CounterReader& reader_;
    size_t domains_;
    std::map<Rmid, Group> groups_;
    std::vector<Rmid> removed_;  // since the last round
    std::set<Rmid> unknown_;     // in use before the reads, without a group
    std::vector<Slice> slices_;
    Wishes wishes_;
    uint64_t elapsed_ns_ = 0;
    bool untracked_ = false;
};

}  // namespace rdt
