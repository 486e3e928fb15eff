// The files of a mounted resctrl. Paths are as in machine/resctrl.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "machine/resctrl.h"

namespace rdt {

// The kernel's convention for resctrl: flock the root, shared to read and exclusive to change.
class ResctrlLock {
public:
    explicit ResctrlLock(Fd root) : root_(std::move(root)) {}

private:
    Fd root_;
};

class ResctrlFs {
public:
    static Result<> check_offered();  // changes nothing
    static Result<std::string> find_or_mount();
    // Fails if the machine cannot monitor.
    static Result<ResctrlFs> at(const std::string& mount);

    [[nodiscard]] const std::string& mount() const { return mount_; }
    [[nodiscard]] int root() const { return root_.get(); }
    [[nodiscard]] const ResctrlFeatures& features() const { return features_; }

    // This object does not stop an unmount, but the file system lingers until it is destroyed.
    [[nodiscard]] bool mounted() const;

    [[nodiscard]] std::optional<ResctrlLock> try_lock(bool exclusive) const;
    [[nodiscard]] std::string lock_holder() const;  // "pid 12 (name)", or "another program"

    // Control groups come before their monitoring groups.
    [[nodiscard]] Result<std::vector<GroupEntry>> groups() const;
    [[nodiscard]] Result<Fd> directory(const std::string& group) const;
    [[nodiscard]] uint64_t inode_of(const std::string& group) const;     // 0 if it has gone
    [[nodiscard]] bool pseudo_locked(const std::string& control) const;  // so it has no RMID
    [[nodiscard]] Result<std::vector<int>> cpus(const std::string& group) const;
    [[nodiscard]] Result<std::vector<int>> tasks(const std::string& group) const;

    // By L3 id: the inode of each domain, which changes if it goes offline and returns.
    [[nodiscard]] Result<std::map<int, uint64_t>> domains() const;
    // By L3 id: what a control group may use. Empty without allocation.
    [[nodiscard]] std::map<int, Allowance> allowed(const std::string& control) const;

    [[nodiscard]] Result<> create(const std::string& group) const;
    [[nodiscard]] Result<> remove(const std::string& group) const;
    [[nodiscard]] Result<> set_cpus(const std::string& group, const std::vector<int>& cpus) const;

    // In mbm_event mode: the counters free in every domain, and a group's own.
    [[nodiscard]] uint32_t free_counters() const;
    [[nodiscard]] bool has_counters(const std::string& group) const;
    [[nodiscard]] Result<> assign_counters(const std::string& group) const;

private:
    std::string mount_;
    Fd root_;
    ResctrlFeatures features_;
    bool in_mib_ = false;  // the unit of caps on bandwidth
};

}  // namespace rdt
