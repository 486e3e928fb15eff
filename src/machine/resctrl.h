// The resctrl file system. A group's path is from the root, which is "": "gold",
// "gold/mon_groups/web". Whatever concerns a group that has gone fails with ENOENT.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "machine/features.h"
#include "machine/schemata.h"
#include "records/figure.h"

namespace rdt {

enum Counter : uint8_t { kTotal, kLocal, kOccupancy };
constexpr auto kCounterFiles =
    std::to_array<std::string_view>({"mbm_total_bytes", "mbm_local_bytes", "llc_occupancy"});

inline bool has_counter(const ResctrlFeatures& features, Counter counter) {
    return std::array{features.total, features.local, features.occupancy}[counter];
}

struct Reading {
    uint64_t value = 0;
    Reason gap = Reason::kNone;
};

// A directory of resctrl.
struct GroupEntry {
    std::string path;
    uint64_t inode = 0;
    uint64_t parent = 0;  // the inode of its control group; a control group's own

    [[nodiscard]] bool is_control() const { return inode == parent; }
    bool operator==(const GroupEntry&) const = default;
};

// `file` of `group`, from the root.
inline std::string group_file(const std::string& group, const std::string& file) {
    return group.empty() ? file : group + "/" + file;
}

// What the hardware knows a group by.
struct GroupId {
    uint16_t closid = 0;
    uint16_t rmid = 0;
};

// The kernel's convention: flock the root, shared to read and exclusive to change.
enum class LockMode : uint8_t { kNone, kShared, kExclusive };

class Resctrl {
public:
    virtual ~Resctrl() = default;

    // Takes hold of the mount; ENOENT if there is none. The hold does not stop an unmount, but the
    // file system lingers until detach(). All else needs it.
    virtual Result<> attach() = 0;
    virtual void detach() = 0;
    virtual bool mounted() = 0;
    [[nodiscard]] virtual std::string mount() const = 0;
    virtual ResctrlFeatures features() = 0;  // read afresh

    // Never waits. After a failure, no lock is held.
    virtual bool lock(LockMode mode) = 0;
    virtual std::string lock_holder() = 0;  // "pid 12 (name)", or "another program"
    // Numbered signs of life that other engines can see, and that the kernel drops at death.
    virtual bool hold_lease(uint64_t number, bool held) = 0;
    virtual bool leased_by_others(uint64_t number) = 0;

    // Every group with an RMID, or an error. Control groups come before their monitoring groups.
    virtual Result<std::vector<GroupEntry>> groups() = 0;
    virtual Result<GroupId> identify(const GroupEntry& group) = 0;
    virtual Result<GroupEntry> create(const GroupEntry& control, const std::string& name) = 0;
    virtual Result<> remove(const GroupEntry& group) = 0;

    virtual Result<std::vector<int>> cpus(const GroupEntry& group) = 0;
    virtual Result<> set_cpus(const GroupEntry& group, const std::vector<int>& cpus) = 0;
    virtual Result<std::vector<int>> tasks(const GroupEntry& group) = 0;
    // Fails with ESTALE, and moves nothing, if someone has taken the thread out of `from`.
    virtual Result<> move_thread(uint32_t tid, const GroupEntry& from, const GroupEntry& to) = 0;

    virtual Reading read(const GroupEntry& group, int l3, Counter counter) = 0;
    // By L3 id: the inode of each domain, which changes if it goes offline and returns.
    virtual Result<std::map<int, uint64_t>> domains() = 0;
    // By L3 id: what a control group may use. Empty without allocation.
    virtual std::map<int, Allowance> allowed(const GroupEntry& control) = 0;

    // In mbm_event mode: the counters that are free in every domain, and giving a group its own.
    virtual Result<uint32_t> free_counters() = 0;
    virtual Result<> assign_counters(const GroupEntry& group) = 0;
};

}  // namespace rdt
