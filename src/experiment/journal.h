// Makes an experiment's changes, and undoes them. Every change is saved in the journal before it is
// made, so another process can undo it whenever this one dies. There are three kinds: a frozen
// cgroup, a narrowed cache mask, and the temporary class with the threads that were moved into it.
//
// - An undo leaves alone whatever somebody else has changed in the meantime.
// - A change that could not be undone stays in the journal, so the undo can be tried again.
// - The class is removed only once it is empty. The kernel would put its threads in the default
//   class, and so take a service out of its own partition.
// - Every change to resctrl is made under resctrl's lock.
// - Saved paths are relative to their mount, so a process outside the experiment's container can
//   follow them. Whoever wrote a saved journal, undoing it can only thaw cgroups, widen L3 masks,
//   and dissolve the temporary class.
#pragma once

#include <string>
#include <vector>

#include "experiment/change_lock.h"
#include "experiment/files.h"

namespace rdt {

// A cgroup's freezer, or one class's mask in one L3.
struct Setting {
    std::string folder;
    std::string resource;  // such as "L3"; empty for the freezer
    int l3 = 0;
    bool operator==(const Setting&) const = default;
};

struct MaskChange {
    Setting setting;
    uint64_t usual = 0;  // before the experiment
    uint64_t value = 0;  // a part of the usual mask, or all of it
};

class Journal {
public:
    explicit Journal(Files& files);
    // Reads the journal that this or an earlier process saved.
    static Result<Journal> load(Files& files);

    // These fail with ESTALE if somebody else has changed the setting: it then has neither its
    // usual value nor the one that was set last.
    Result<> freeze(const std::string& cgroup_folder);
    Result<> set_masks(const std::vector<MaskChange>& masks);

    // The temporary class. The undo moves every thread that is in it to the class `origin`.
    [[nodiscard]] std::string class_folder() const { return resctrl_root_ + "/rdt-size"; }
    Result<> make_class(const std::string& origin);
    Result<> limit_class(const std::vector<std::string>& schemata_lines);
    Result<> move_to_class(const std::vector<int>& tids);

    // In case this process is stopped, the guardian reverts whatever is still changed at this time.
    // expire_at() applies from the next change on, and renew() saves the new time at once.
    void expire_at(uint64_t time_ns) { until_ns_ = time_ns; }
    Result<> renew(uint64_t time_ns);
    [[nodiscard]] uint64_t expiry_ns() const { return until_ns_; }

    // Undoes the changes, latest first, and saves the journal. After a failure it goes on with the
    // other changes, and returns the first error.
    enum class Keep : bool { kNothing, kEmptyClass };
    Result<> undo(Keep keep = Keep::kNothing);
    // The same without saving, for use while the experiment that owns the journal is still alive.
    Result<> revert();

    // A phrase for each change, such as "froze /sys/fs/cgroup/batch".
    [[nodiscard]] std::vector<std::string> describe() const;

private:
    enum class Kind : uint8_t { kFreezer, kMask, kClass };
    struct Change {
        Kind kind = Kind::kFreezer;
        Setting setting;     // for kClass, the folder is the class that the threads came from
        uint64_t inode = 0;  // of the folder, so that a new one of the same name is left alone
        uint64_t usual = 0;
        std::vector<uint64_t> ours;  // while a write is under way, the setting may hold either
    };

    [[nodiscard]] const std::string& root_of(Kind kind) const;
    static bool is_harmless(const Change& change);
    Result<> save();
    Result<> set(Kind kind, const Setting& setting, uint64_t usual, uint64_t value);
    Result<> revert(const Change& change, Keep keep, ChangeLock& lock);
    Result<> restore(const Setting& setting, const Change& change);
    Result<> empty_class(const std::string& origin, ChangeLock& lock);

    Files& files_;
    std::string cgroup_root_;
    std::string resctrl_root_;
    std::vector<Change> changes_;
    uint64_t until_ns_ = 0;
};

}  // namespace rdt
