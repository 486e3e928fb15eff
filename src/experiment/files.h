// The border between an experiment and the machine: the kernel's control files, which are all that
// an experiment changes, resctrl's lock, and the place where the journal is kept. Linux and the
// simulation each implement it. Paths are absolute.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "records/records.h"

namespace rdt {

class Files {
public:
    virtual ~Files() = default;

    [[nodiscard]] virtual std::string cgroup_root() const = 0;
    [[nodiscard]] virtual std::string resctrl_root() const = 0;

    virtual Result<std::string> read(const std::string& path) = 0;
    virtual Result<std::vector<std::string>> folders_in(const std::string& path) = 0;
    virtual uint64_t inode(const std::string& path) = 0;  // 0 if the path does not exist

    virtual Result<> write(const std::string& path, const std::string& text) = 0;
    virtual Result<> make_folder(const std::string& path) = 0;
    virtual Result<> remove_folder(const std::string& path) = 0;

    // resctrl's exclusive flock. Use it through ChangeLock, which does the waiting.
    virtual bool try_lock_resctrl() = 0;
    virtual void unlock_resctrl() = 0;
    virtual std::string resctrl_lock_holder() = 0;  // "pid 12 (pqos)", or "another program"
    virtual uint64_t now_ns() = 0;
    virtual void sleep(uint64_t ns) = 0;

    // The journal's bytes, which outlive this process. They are empty if nothing needs undoing.
    virtual Result<std::string> load_journal() = 0;
    virtual Result<> save_journal(const std::string& bytes) = 0;
};

// The numbers in a file like `tasks`.
Result<std::vector<int>> ids_in(Files& files, const std::string& path);

// The sorted thread ids of a monitor of a cgroup, a process or a thread. Other monitors have none.
// A thread of another pid namespace appears as 0.
std::vector<int> threads_of(Files& files, const MonitorInfo& monitor);

}  // namespace rdt
