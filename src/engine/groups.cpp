#include "engine/groups.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/text.h"

namespace rdt {

std::string Group::name() const { return path.empty() ? "/" : printable(path); }

Result<> Groups::attach(ResctrlFs resctrl) {
    files_.use(&resctrl_.emplace(std::move(resctrl)));
    features_ = resctrl_->features();
    domain_inodes_ = resctrl_->domains();
    TRY(scan(false));
    return {};
}

void Groups::detach() {
    while (!groups_.empty()) forget(groups_.rbegin()->first, false);
    files_.use(nullptr);
    resctrl_.reset();
}

// A pseudo-locked group has given up its RMID, and takes no members.
Result<std::vector<GroupEntry>> Groups::list() const {
    if (!resctrl_) return std::vector<GroupEntry>();
    std::vector<GroupEntry> entries = TRY(resctrl_->groups());
    std::erase_if(entries, [&](const GroupEntry& entry) {
        return entry.inode == entry.parent && !entry.path.empty() &&
               resctrl_->pseudo_locked(entry.path);
    });
    return entries;
}

bool Groups::admit_new() {
    const auto entries = list();
    const auto unchanged = [&](const GroupEntry& entry) {
        const GroupEntry* known = with_inode(entry.inode);
        return known != nullptr && *known == entry;
    };
    if (!entries || std::cmp_not_equal(std::ranges::count_if(*entries, unchanged), groups_.size()))
        return false;
    if (entries->size() == groups_.size()) return true;
    admitted_ = true;
    return reconcile(*entries, true) && entries->size() == groups_.size();
}

Result<Groups::Changes> Groups::scan(bool fresh) {
    Changes changes = TRY(reconcile(TRY(list()), fresh));
    changes.any = std::exchange(admitted_, false) || changes.any;
    return changes;
}

Result<Groups::Changes> Groups::reconcile(const std::vector<GroupEntry>& entries, bool fresh) {
    if (std::max(entries.size(), groups_.size()) > kTrackedRmids) crowded_ns_ = now_ns();
    std::map<uint64_t, uint64_t> parents;
    for (const GroupEntry& entry : entries) parents[entry.inode] = entry.parent;

    Changes changes;
    std::vector<Group> gone;
    for (const auto& [rmid, group] : groups_)
        if (parents[group.inode] != group.parent) gone.push_back(group);
    std::set<uint64_t> reparented;
    for (const Group& group : gone) {
        forget(group.rmid, false);
        if (group.kind == GroupKind::kSlot) changes.lost_slots.push_back(group);
        if (parents[group.inode] != 0) reparented.insert(group.inode);
        changes.any = true;
    }

    for (const GroupEntry& entry : entries) {
        if (const auto known = by_inode_.find(entry.inode); known != by_inode_.end()) {
            Group& group = groups_[known->second];
            if (group.path == entry.path) continue;
            group.path = entry.path;
            files_.add_group(group.rmid, group.path, group.kind == GroupKind::kControl);
            continue;
        }
        const bool moved = reparented.contains(entry.inode);
        const auto added =
            add(entry, entry.inode == entry.parent ? GroupKind::kControl : GroupKind::kForeign,
                fresh && !moved);
        if (!added && added.error().code != ENOENT && added.error().code != ENODEV)
            return Failure(added.error());
        // It brought its counts along, into its new parent's sum.
        if (added && moved) sampler_.spoil(with_inode(entry.parent)->rmid, Reason::kCounterJumped);
        changes.any = true;
    }
    return changes;
}

Result<Rmid> Groups::add(const GroupEntry& entry, GroupKind kind, bool fresh) {
    const Fd directory = TRY(resctrl_->directory(entry.path));
    const GroupIds ids = TRY(ledger_.identify(directory.get()));
    const Group* parent = with_inode(entry.parent);
    struct stat status{};
    ::fstatat(resctrl_->root(), group_file(entry.path, ".").c_str(), &status, 0);
    if (status.st_ino != entry.inode || (kind != GroupKind::kControl && parent == nullptr))
        return fail(ENOENT, "the resctrl group {} has just been removed", entry.path);
    if (groups_.contains(ids.rmid))
        return fail(ENOENT, "the resctrl group {} has just been replaced", entry.path);

    const Rmid control = kind == GroupKind::kControl ? ids.rmid : parent->rmid;
    groups_[ids.rmid] = {entry, kind, ids.rmid, ids.closid};
    by_inode_[entry.inode] = ids.rmid;
    if (kind == GroupKind::kControl) controls_[ids.closid] = ids.rmid;
    files_.add_group(ids.rmid, entry.path, kind == GroupKind::kControl);
    sampler_.add(ids.rmid, kind, control, fresh);
    footprints_.begin_group(ids.rmid, kind, control, domains_.size());
    return ids.rmid;
}

void Groups::forget(Rmid rmid, bool vacated) {
    const Group& group = groups_.at(rmid);
    if (group.kind == GroupKind::kControl) controls_.erase(group.closid);
    if (group.kind == GroupKind::kSlot) ledger_.publish_slot(rmid, std::nullopt);
    by_inode_.erase(group.inode);
    groups_.erase(rmid);
    files_.remove_group(rmid);
    sampler_.remove(rmid, vacated);
    footprints_.end_group(rmid);
}

void Groups::spoil_all(Reason reason) {
    for (DomainId domain = 0; domain < domains_.size(); domain++)
        sampler_.spoil_domain(domain, reason);
}

void Groups::follow_hotplug() {
    sampler_.grow(domains_.size());
    if (!resctrl_) return;
    std::map<int, uint64_t> inodes = resctrl_->domains();
    for (DomainId domain = 0; domain < domains_.size(); domain++) {
        const int l3 = domains_.all()[domain].l3;
        if (inodes[l3] != domain_inodes_[l3]) sampler_.spoil_domain(domain, Reason::kDomainOffline);
    }
    domain_inodes_ = std::move(inodes);
}

Result<Rmid> Groups::create_slot(const Group& control, const std::string& name, HomeId home) {
    GroupEntry entry{group_file(control.path, "mon_groups/" + name), 0, control.inode};
    TRY(resctrl_->create(entry.path));
    struct stat status{};
    ::fstatat(resctrl_->root(), entry.path.c_str(), &status, 0);
    entry.inode = status.st_ino;

    // mkdir succeeds even if it finds no counters to assign.
    Result<Rmid> rmid = fail(EDQUOT, "every bandwidth counter is assigned to another group");
    if (!resctrl_->features().assignable || resctrl_->assign_counters(entry.path))
        rmid = add(entry, GroupKind::kSlot, false);
    if (rmid)
        groups_[*rmid].home = home;
    else
        std::ignore = resctrl_->remove(entry.path);
    return rmid;
}

Result<> Groups::remove_slot(Rmid rmid) {
    auto removed = resctrl_->remove(groups_.at(rmid).path);
    if (!removed && removed.error().code != ENOENT && removed.error().code != ENODEV)
        return removed;
    forget(rmid, true);
    return {};
}

void Groups::give_slot(Rmid rmid, CellId cell, bool new_owner) {
    Group& slot = groups_.at(rmid);
    slot.cell = cell;
    slot.used = true;
    sampler_.set_holder(rmid, cell);
    if (new_owner)
        footprints_.begin_group(rmid, GroupKind::kSlot, with_inode(slot.parent)->rmid,
                                domains_.size());
}

// A domain that returns from being offline has no assignments.
bool Groups::slots_lack_counters() {
    for (const Rmid rmid : files_.take_unassigned())
        if (const Group* group = at(rmid); group != nullptr && group->kind == GroupKind::kSlot)
            unassigned_.insert(group->inode);
    return !unassigned_.empty();
}

void Groups::restore_counters() {
    for (const uint64_t inode : std::exchange(unassigned_, {}))
        if (const Group* slot = with_inode(inode))
            std::ignore = resctrl_->assign_counters(slot->path);
}

std::vector<Slot> Groups::slots() const {
    std::vector<Slot> slots;
    for (const auto& [rmid, group] : groups_)
        if (group.kind == GroupKind::kSlot) slots.push_back({rmid, group.home, group.cell});
    return slots;
}

const Group* Groups::at(Rmid rmid) const {
    const auto found = groups_.find(rmid);
    return found == groups_.end() ? nullptr : &found->second;
}

const Group* Groups::with_inode(uint64_t inode) const {
    const auto found = by_inode_.find(inode);
    return found == by_inode_.end() ? nullptr : at(found->second);
}

const Group* Groups::with_path(const std::string& path) const {
    for (const auto& [rmid, group] : groups_)
        if (group.path == path) return &group;
    return nullptr;
}

const Group* Groups::control(uint16_t closid) const {
    const auto found = controls_.find(closid);
    return found == controls_.end() ? nullptr : at(found->second);
}

}  // namespace rdt
