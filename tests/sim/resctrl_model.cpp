#include "sim/resctrl_model.h"

#include <algorithm>

#include "base/text.h"
#include "machine/slot_name.h"

namespace rdt::sim {

ResctrlModel::ResctrlModel(World& world)
    : limbo_threshold(world.hardware.cache_bytes / world.hardware.rmids),
      domain_inodes(world.l3s.size(), 1),
      world_(world),
      by_rmid_(world.hardware.rmids) {
    for (uint32_t rmid = 0; rmid < world.hardware.rmids; rmid++)
        free_.push_back(static_cast<uint16_t>(rmid));
    std::ignore = make("", 0, 0);
    for (SimCpu& cpu : world.cpus) cpu.loaded.group = cpu.loaded.control = root().known;
    world.group_with_rmid = [this](uint32_t rmid) {
        return with_rmid(rmid) == nullptr ? nullptr : with_rmid(rmid)->known;
    };
    world.class_with_closid = [this](uint32_t closid) -> const KnownGroup* {
        for (const auto& [inode, group] : groups_)
            if (group.is_control() && group.id.closid == closid) return group.known;
        return nullptr;
    };
    world.on_domain_online = [this](int domain) {
        domain_inodes[domain] = ++last_inode_;
        for (auto& [inode, group] : groups_)
            group.zero[domain] = world_.l3s[domain].counts[group.id.rmid];
    };
    world.truths.group_counts = [this](const std::string& path, uint32_t rmid) {
        const SimGroup* group = with_rmid(rmid);
        return group != nullptr && (group->path == path || find(group->parent)->path == path);
    };
    check_limbo();
}

SimGroup* ResctrlModel::find(uint64_t inode) {
    const auto found = groups_.find(inode);
    return found == groups_.end() ? nullptr : &found->second;
}

SimGroup* ResctrlModel::find(const std::string& path) {
    for (auto& [inode, group] : groups_)
        if (group.path == path) return &group;
    return nullptr;
}

Result<SimGroup*> ResctrlModel::make(const std::string& path, uint64_t parent, uint16_t closid) {
    if (find(path) != nullptr) return fail(EEXIST, "cannot create {}: it exists", path);
    if (free_.empty())
        return fail(limbo_.empty() ? ENOSPC : EBUSY, "cannot create {}: out of RMIDs", path);
    world_.catch_up_all();
    const uint16_t rmid = free_.front();
    free_.pop_front();
    const uint64_t inode = ++last_inode_;
    SimGroup& group =
        groups_[inode] = {{path, inode, parent == 0 ? inode : parent}, {closid, rmid}};
    for (const L3& l3 : world_.l3s) group.zero.push_back(l3.counts[rmid]);
    const auto slot = SlotName::parse(path);
    group.known = &world_.history.groups.emplace_back(
        KnownGroup{path.empty() ? "/" : path, slot ? std::stoi(slot->engine) : 0});
    group.known->had_a_slots_rmid = slot_rmids_.contains(rmid);
    if (slot) slot_rmids_.insert(rmid);
    world_.log("group /{} is made with RMID {}", path, rmid);
    return by_rmid_[rmid] = &group;
}

Result<SimGroup*> ResctrlModel::make_control(const std::string& name) {
    uint16_t closid = 1;
    while (
        std::ranges::any_of(groups_, [&](const auto& it) { return it.second.id.closid == closid; }))
        closid++;
    return make(name, 0, closid);
}

Result<SimGroup*> ResctrlModel::make_monitor(const SimGroup& control, const std::string& name) {
    return make(group_file(control.path, "mon_groups/" + name), control.inode, control.id.closid);
}

// A monitoring group's members go to its parent, and a control group's to the root.
// NOLINTNEXTLINE(misc-no-recursion): one level
void ResctrlModel::remove(const SimGroup& group) {
    world_.catch_up_all();
    for (auto it = groups_.begin(); it != groups_.end();)
        if (const SimGroup& child = (it++)->second;
            child.parent == group.inode && !child.is_control())
            remove(child);
    world_.log("group /{} is removed", group.path);
    const GroupId heir = group.is_control() ? GroupId() : find(group.parent)->id;
    const uint16_t rmid = group.id.rmid;
    for (Task& task : world_.tasks) {
        if (task.group_given == rmid) task.group_given = 0;
        if (group.is_control() && task.class_given == group.id.closid) task.class_given = 0;
        if (task.rmid != rmid) continue;
        task.rmid = heir.rmid;
        task.closid = heir.closid;
    }
    for (int id = 0; SimCpu & cpu : world_.cpus) {
        if (cpu.group_given == rmid) cpu.group_given = 0;
        if (group.is_control() && cpu.class_given == group.id.closid) cpu.class_given = 0;
        if (cpu.ids.default_rmid == rmid) {
            cpu.ids.default_rmid = heir.rmid;
            cpu.ids.default_closid = heir.closid;
        }
        world_.reload_ids(id++);
    }
    group.known->removed = true;
    limbo_.push_back(rmid);
    by_rmid_[rmid] = nullptr;
    groups_.erase(uint64_t{group.inode});
}

void ResctrlModel::check_limbo() {
    std::erase_if(limbo_, [&](uint16_t rmid) {
        if (std::ranges::any_of(
                world_.l3s, [&](const L3& l3) { return l3.counts[rmid].lines >= limbo_threshold; }))
            return false;
        free_.push_back(rmid);
        return true;
    });
    world_.after(kSecond, [this] { check_limbo(); });
}

Result<> ResctrlModel::write_task(const SimGroup& group, Task& task) {
    if (!group.is_control() && task.closid != group.id.closid)
        return fail(EINVAL, "cannot move a task to a monitoring group of another class");
    world_.log("task {} goes to RMID {}", task.pid, group.id.rmid);
    task.rmid = group.id.rmid;
    task.closid = group.id.closid;
    world_.reload_ids(task);
    return {};
}

std::vector<int> ResctrlModel::cpus_of(const SimGroup& group) const {
    std::vector<int> found;
    for (int id = 0; const SimCpu& cpu : world_.cpus) {
        if (cpu.online && (group.is_control() ? cpu.ids.default_closid == group.id.closid
                                              : cpu.ids.default_rmid == group.id.rmid))
            found.push_back(id);
        id++;
    }
    return found;
}

// Any write to a control group's mask empties those of its monitoring groups.
Result<> ResctrlModel::write_cpus(const SimGroup& group, const std::vector<int>& cpus) {
    for (const int id : cpus)
        if (!world_.cpus[id].online ||
            (!group.is_control() && world_.cpus[id].ids.default_closid != group.id.closid))
            return fail(EINVAL, "cannot give CPU {} to /{}", id, group.path);
    if (group.path.empty())
        for (const int id : cpus_of(group))
            if (std::ranges::count(cpus, id) == 0)
                return fail(EINVAL, "cannot drop CPU {} from the default group", id);
    world_.log("RMID {} gets the CPUs [{}]", group.id.rmid, format_cpu_list(cpus));
    const auto give = [&](int id, GroupId to) {
        world_.cpus[id].ids.default_rmid = to.rmid;
        world_.cpus[id].ids.default_closid = to.closid;
        world_.reload_ids(id);
    };
    for (const int id : cpus_of(group))
        if (std::ranges::count(cpus, id) == 0)
            give(id, group.is_control() ? GroupId() : find(group.parent)->id);
    for (const int id : cpus) give(id, group.id);
    return {};
}

const SimGroup& ResctrlModel::group_of(const Task& task) { return *by_rmid_[task.rmid]; }

Reading ResctrlModel::read_own(const SimGroup& group, int domain, Counter counter, bool alone) {
    L3& l3 = world_.l3s[domain];
    L3::Counts& now = l3.counts[group.id.rmid];
    const L3::Counts& zero = group.zero[domain];
    const uint64_t unit = world_.hardware.unit_bytes;
    if (l3.fault != Reason::kNone) return {0, l3.fault};
    if (counter == kOccupancy) return {now.lines / unit * unit};
    // The first read after its first run says Unavailable too.
    if (world_.hardware.on_demand &&
        (!now.ran || (!std::exchange(now.tracked[counter], true) && alone)))
        return {0, Reason::kCounterUnavailable};
    return {unit * (counter == kTotal ? (now.total / unit) - (zero.total / unit)
                                      : (now.local / unit) - (zero.local / unit))};
}

// A control group's value adds its monitoring groups', leaving out those that fail.
Reading ResctrlModel::read(const SimGroup& group, int domain, Counter counter) {
    if (world_.l3s[domain].online_cpus == 0) return {0, Reason::kDomainOffline};
    const int per_domain =
        (world_.hardware.cpus + world_.hardware.domains - 1) / world_.hardware.domains;
    for (int cpu = std::max(0, (domain * per_domain) - world_.hardware.domains);
         cpu < world_.hardware.cpus && world_.cpus[cpu].domain <= domain; cpu++)
        if (world_.cpus[cpu].domain == domain) world_.catch_up(cpu);
    Reading sum = read_own(group, domain, counter, !group.is_control());
    if (!group.is_control()) return sum;
    for (const auto& [inode, child] : groups_)
        if (child.parent == group.inode && !child.is_control())
            if (const Reading part = read_own(child, domain, counter); part.gap == Reason::kNone)
                sum = {sum.value + part.value};
    return sum;
}

void ResctrlModel::unmount() {
    world_.log("resctrl is unmounted");
    mounted = false;
    mount_changes++;
    release(-1);
    world_.on_wake();
}

void ResctrlModel::mount() {
    world_.log("resctrl is mounted");
    mounted = true;
    mount_changes++;
    world_.on_wake();
}

void ResctrlModel::release(int holder) {
    holders.erase(holder);
    locks.erase(holder);
    std::erase_if(leases, [&](const auto& lease) { return lease.second == holder; });
    while (!mounted && holders.empty() && groups_.size() > 1) remove(groups_.rbegin()->second);
}

bool ResctrlModel::lock(int holder, LockMode mode) {
    locks.erase(holder);
    if (mode == LockMode::kNone) return true;
    if (std::ranges::any_of(locks, [&](const auto& other) {
            return std::max(mode, other.second) == LockMode::kExclusive;
        }))
        return false;
    locks[holder] = mode;
    return true;
}

}  // namespace rdt::sim
