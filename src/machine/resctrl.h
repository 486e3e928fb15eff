// The engine's view of the resctrl file system. A group's path starts at the root, which is "", as
// in "gold" or "gold/mon_groups/web". A call about a group that has gone fails with kNotFound.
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

// One read of a counter. The value is valid only if there is no reason for a gap.
struct Reading {
    uint64_t value = 0;
    Reason gap = Reason::kNone;
};

// A control group or a monitoring group.
struct GroupEntry {
    std::string path;
    uint64_t inode = 0;
    uint64_t parent = 0;  // The inode of its control group. A control group is its own parent.

    [[nodiscard]] bool is_control() const { return inode == parent; }
    bool operator==(const GroupEntry&) const = default;
};

// Returns the path of one of a group's files.
inline std::string group_file(const std::string& group, const std::string& file) {
    return group.empty() ? file : group + "/" + file;
}

// The numbers by which the hardware knows a group.
struct GroupId {
    uint16_t closid = 0;
    uint16_t rmid = 0;
};

// By the kernel's convention, a tool locks resctrl's root: shared to read, and exclusive to change.
enum class LockMode : uint8_t { kNone, kShared, kExclusive };

// That lock. Use it through ResctrlLock, which does the waiting.
class ResctrlFlock {
public:
    virtual ~ResctrlFlock() = default;

    [[nodiscard]] virtual std::string mount() const = 0;
    // This never waits. After a failure, the lock is not held in any mode.
    virtual bool lock(LockMode mode) = 0;
    virtual std::string lock_holder() = 0;  // Returns "pid 12 (pqos)", or "another program".
};

class Resctrl : public ResctrlFlock {
public:
    // Opens the mounted file system, which every other call needs. Fails with kNotFound if it is
    // not mounted. Being attached does not stop an unmount, but the kernel keeps the groups until
    // detach().
    virtual Result<> attach() = 0;
    virtual void detach() = 0;
    virtual bool mounted() = 0;
    virtual ResctrlFeatures features() = 0;  // Each call reads them again.

    // A lease is a numbered lock that other engines can see. The kernel drops it when its holder
    // dies, so it shows that the holder is alive. slot_name.h assigns the numbers.
    virtual bool hold_lease(uint64_t number, bool held) = 0;
    virtual bool leased_by_others(uint64_t number) = 0;

    // Returns every group that has an RMID, and never only some of them. Control groups come before
    // their monitoring groups.
    virtual Result<std::vector<GroupEntry>> groups() = 0;
    virtual Result<GroupId> identify(const GroupEntry& group) = 0;
    virtual Result<GroupEntry> create(const GroupEntry& control, const std::string& name) = 0;
    virtual Result<> remove(const GroupEntry& group) = 0;
    // Returns, in order, the RMIDs of removed groups that the kernel will not give out yet, because
    // cache lines may still carry them. It returns none if it cannot tell.
    virtual std::vector<uint16_t> limbo() = 0;

    virtual Result<std::vector<int>> cpus(const GroupEntry& group) = 0;
    virtual Result<> set_cpus(const GroupEntry& group, const std::vector<int>& cpus) = 0;
    virtual Result<std::vector<int>> tasks(const GroupEntry& group) = 0;
    // Fails with ESTALE, and moves nothing, if someone has taken the thread out of `from`.
    virtual Result<> move_thread(uint32_t tid, const GroupEntry& from, const GroupEntry& to) = 0;

    virtual Reading read(const GroupEntry& group, int l3, Counter counter) = 0;
    // Returns the inode of each domain by its L3 id. It changes if the domain goes offline and
    // comes back.
    virtual Result<std::map<int, uint64_t>> domains() = 0;
    // Returns a control group's limits by L3 id, or nothing if the machine has no allocation.
    virtual std::map<int, Allowance> allowed(const GroupEntry& control) = 0;

    // In mbm_event mode, a group counts bandwidth only once it has been assigned hardware counters.
    // free_counters() returns how many are free in the domain that has the fewest.
    virtual Result<uint32_t> free_counters() = 0;
    virtual Result<> assign_counters(const GroupEntry& group) = 0;
};

}  // namespace rdt
