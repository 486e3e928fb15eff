// The simulated kernel's resctrl, after fs/resctrl/rdtgroup.c and monitor.c. Engines,
// administrators and other tools all use it.
#pragma once

#include <optional>
#include <set>

#include "sim/world.h"

namespace rdt::sim {

struct SimGroup : GroupEntry {
    GroupId id;
    std::vector<L3::Counts> zero;  // by domain: the hardware's counts when it was made
    KnownGroup* known = nullptr;
};

class ResctrlModel {
public:
    explicit ResctrlModel(World& world);

    [[nodiscard]] SimGroup* find(uint64_t inode);
    [[nodiscard]] SimGroup* find(const std::string& path);
    [[nodiscard]] SimGroup* with_rmid(uint32_t rmid) const { return by_rmid_[rmid]; }
    [[nodiscard]] SimGroup& root() { return *by_rmid_[0]; }
    [[nodiscard]] const std::map<uint64_t, SimGroup>& groups() const { return groups_; }

    Result<SimGroup*> make_control(const std::string& name);
    Result<SimGroup*> make_monitor(const SimGroup& control, const std::string& name);
    void remove(const SimGroup& group);
    [[nodiscard]] const std::vector<uint16_t>& limbo() const { return limbo_; }
    Result<> write_task(const SimGroup& group, Task& task);
    Result<> write_cpus(const SimGroup& group, const std::vector<int>& cpus);
    [[nodiscard]] std::vector<int> cpus_of(const SimGroup& group) const;
    [[nodiscard]] const SimGroup& group_of(const Task& task);
    Reading read(const SimGroup& group, int domain, Counter counter);

    // Whoever holds the file system keeps it alive after an unmount.
    void unmount();
    void mount();
    void release(int holder);
    bool lock(int holder, LockMode mode);

    uint64_t limbo_threshold = 0;  // max_threshold_occupancy
    bool mounted = true;
    uint64_t mount_changes = 0;
    std::set<int> holders;
    std::map<int, LockMode> locks;
    std::set<std::pair<uint64_t, int>> leases;  // number and holder
    std::vector<uint64_t> domain_inodes;

private:
    Result<SimGroup*> make(const std::string& path, uint64_t parent, uint16_t closid);
    void check_limbo();
    Reading read_own(const SimGroup& group, int domain, Counter counter, bool alone = false);

    World& world_;
    std::map<uint64_t, SimGroup> groups_;  // by inode
    std::vector<SimGroup*> by_rmid_;
    std::deque<uint16_t> free_;  // the longest-free first
    std::vector<uint16_t> limbo_;
    std::set<uint16_t> slot_rmids_;
    uint64_t last_inode_ = 0;
};

}  // namespace rdt::sim
