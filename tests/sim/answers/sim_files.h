// The cgroup freezer and resctrl's allocation files, after the kernel's cgroup-v2.rst and
// resctrl.rst.
#pragma once

#include <set>

#include "experiment/files.h"
#include "sim/resctrl_model.h"

namespace rdt::sim {

struct Allocation {
    int ways = 12;
    int least_ways = 1;
    int classes = 8;
    bool cdp = false;
};

class SimFiles final : public Files {
public:
    SimFiles(World& world, ResctrlModel& resctrl, const Allocation& allocation)
        : world_(world), resctrl_(resctrl), allocation_(allocation) {}

    [[nodiscard]] std::string cgroup_root() const override { return "/cgroup"; }
    [[nodiscard]] std::string resctrl_root() const override { return "/resctrl"; }
    Result<std::string> read(const std::string& path) override;
    Result<std::vector<std::string>> folders_in(const std::string& path) override;
    uint64_t inode(const std::string& path) override;
    Result<> write(const std::string& path, const std::string& text) override;
    Result<> make_folder(const std::string& path) override;
    Result<> remove_folder(const std::string& path) override;
    bool try_lock_resctrl() override;
    void unlock_resctrl() override;
    std::string resctrl_lock_holder() override { return "pid 9 (pqos)"; }
    uint64_t now_ns() override { return world_.now(); }
    void sleep(uint64_t ns) override { world_.pass(ns); }
    Result<std::string> load_journal() override { return journal; }
    Result<> save_journal(const std::string& bytes) override;

    uint64_t data_mask(uint32_t closid, int l3) { return mask(closid, resources().back(), l3); }
    // A frozen task runs only once it is thawed.
    void set_running(Task& task, bool running);
    // All that an experiment may change, to compare before and after.
    std::string state();

    struct Pause {
        std::string cgroup;
        uint64_t start_ns = 0;
        uint64_t end_ns = 0;
    };
    std::vector<Pause> pauses;
    std::string journal;
    int own_pid = 0;  // of the program that reads and writes these files
    int changes = 0;
    // It is killed before this change, so that neither it nor any later one happens.
    int dies_at = -1;
    std::set<std::string> failing;  // writing or removing one of these paths fails with EIO

    // How resctrl's lock was used.
    int changes_without_lock = 0;
    int listings_under_lock = 0;
    uint64_t longest_hold_ns = 0;  // a release that is too short for a waiter to use does not count

private:
    [[nodiscard]] std::vector<std::string> resources() const;
    uint64_t& mask(uint32_t closid, const std::string& resource, int l3);
    [[nodiscard]] bool frozen(const Cgroup* cgroup) const;
    Cgroup* cgroup_at(const std::string& folder);
    SimGroup* group_at(const std::string& folder);
    [[nodiscard]] std::string tasks_where(const std::function<bool(const Task&)>& member) const;
    Result<> change(const std::string& path);
    void freeze(const Cgroup& cgroup, bool on);
    std::string schemata_of(const SimGroup& group);
    Result<> write_schemata(const SimGroup& group, const std::string& text);

    World& world_;
    ResctrlModel& resctrl_;
    Allocation allocation_;
    std::map<std::tuple<uint32_t, std::string, int>, uint64_t> masks_;
    std::map<std::string, uint64_t> frozen_;  // since when
    std::map<int, bool> running_;             // by thread
    bool locked_ = false;
    uint64_t locked_ns_ = 0;
    uint64_t unlocked_ns_ = 0;
};

}  // namespace rdt::sim
