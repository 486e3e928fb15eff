// The machine's resctrl groups, ours and everyone else's, and the counters that follow them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "engine/counter_files.h"
#include "machine/linux/bpf_ledger.h"
#include "machine/linux/resctrl_fs.h"
#include "model/footprints.h"
#include "model/plan.h"
#include "model/sampler.h"

namespace rdt {

constexpr size_t kTrackedRmids = 64;  // by AMD hardware without assigned counters

struct Group : GroupEntry {
    GroupKind kind = GroupKind::kUnknown;
    Rmid rmid = 0;
    uint16_t closid = 0;
    HomeId home = 0;        // of a slot: an inode
    CellId cell = kNoCell;  // of a slot
    bool used = false;      // a slot that has been given to a cell

    [[nodiscard]] std::string name() const;  // for people: "/", "gold/mon_groups/web"
};

class Groups {
public:
    Groups(BpfLedger& ledger, const Domains& domains)
        : ledger_(ledger),
          domains_(domains),
          files_(domains),
          sampler_(files_, domains.size()),
          footprints_(files_) {}

    // Takes on a mounted resctrl, or lets go of it and all its groups.
    Result<> attach(ResctrlFs resctrl);
    void detach();
    // These outlast an unmount.
    [[nodiscard]] const ResctrlFeatures& features() const { return features_; }
    // Why an RMID may have no group.
    [[nodiscard]] Reason absence() const {
        return resctrl_ ? Reason::kGroupRemoved : Reason::kUnmounted;
    }
    [[nodiscard]] const ResctrlFs* resctrl() const { return resctrl_ ? &*resctrl_ : nullptr; }

    // What others did since the last scan.
    struct Changes {
        bool any = false;
        std::vector<Group> lost_slots;
    };
    // New groups are `fresh` if all that ran in them is still to be sampled.
    Result<Changes> scan(bool fresh);
    // Takes on new groups, which count from zero and so spoil no sum. False if others have changed.
    bool admit_new();
    void follow_hotplug();
    void spoil_all(Reason reason);

    Result<Rmid> create_slot(const Group& control, const std::string& name, HomeId home);
    Result<> remove_slot(Rmid rmid);
    void give_slot(Rmid rmid, CellId cell, bool new_owner);
    bool slots_lack_counters();
    void restore_counters();
    void close_files() { files_.close_files(); }

    [[nodiscard]] const std::map<Rmid, Group>& all() const { return groups_; }
    [[nodiscard]] std::vector<Slot> slots() const;
    [[nodiscard]] const Group* at(Rmid rmid) const;
    [[nodiscard]] const Group* with_inode(uint64_t inode) const;
    [[nodiscard]] const Group* with_path(const std::string& path) const;
    [[nodiscard]] const Group* control(uint16_t closid) const;

    // When a scan last saw more than kTrackedRmids groups, or 0.
    [[nodiscard]] uint64_t crowded_ns() const { return crowded_ns_; }

    Sampler& sampler() { return sampler_; }
    Footprints& footprints() { return footprints_; }
    [[nodiscard]] uint64_t reads() const { return files_.reads(); }

private:
    [[nodiscard]] Result<std::vector<GroupEntry>> list() const;
    Result<Changes> reconcile(const std::vector<GroupEntry>& entries, bool fresh);
    Result<Rmid> add(const GroupEntry& entry, GroupKind kind, bool fresh);
    void forget(Rmid rmid, bool vacated);

    BpfLedger& ledger_;
    const Domains& domains_;
    std::optional<ResctrlFs> resctrl_;
    ResctrlFeatures features_;
    CounterFiles files_;
    Sampler sampler_;
    Footprints footprints_;
    std::map<Rmid, Group> groups_;
    std::map<uint64_t, Rmid> by_inode_;
    std::map<uint16_t, Rmid> controls_;  // by CLOSID
    std::map<int, uint64_t> domain_inodes_;
    std::set<uint64_t> unassigned_;  // inodes of slots
    uint64_t crowded_ns_ = 0;
    bool admitted_ = false;  // since the last scan
};

}  // namespace rdt
