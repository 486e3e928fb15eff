// The kernel's control files, which are all that an experiment changes. Paths are absolute.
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
    virtual uint64_t inode(const std::string& path) = 0;  // 0 if there is none

    virtual Result<> write(const std::string& path, const std::string& text) = 0;
    virtual Result<> make_folder(const std::string& path) = 0;
    virtual Result<> remove_folder(const std::string& path) = 0;

    // The record of what must be undone, which outlives this process. Empty if there is none.
    virtual Result<std::string> load_journal() = 0;
    virtual Result<> save_journal(const std::string& bytes) = 0;
};

// The numbers in a file like `tasks`.
Result<std::vector<int>> ids_in(Files& files, const std::string& path);

// Those of a cgroup, a process or a thread; none of any other monitor. Sorted. A thread of another
// pid namespace is 0.
std::vector<int> threads_of(Files& files, const MonitorInfo& monitor);

}  // namespace rdt
