#include "experiment/linux_files.h"

#include <sys/stat.h>

#include <cstdio>
#include <fstream>
#include <sstream>

#include "base/file.h"
#include "machine/linux/mounts.h"

namespace rdt {
namespace {

std::string journal_path() { return std::string(kUndoFolder) + "/changes"; }

}  // namespace

std::string LinuxFiles::cgroup_root() const {
    return find_mount("cgroup2").value_or("/sys/fs/cgroup");
}

std::string LinuxFiles::resctrl_root() const {
    return find_mount("resctrl").value_or("/sys/fs/resctrl");
}

Result<std::string> LinuxFiles::read(const std::string& path) { return read_file(path); }

Result<std::vector<std::string>> LinuxFiles::folders_in(const std::string& path) {
    std::vector<std::string> names;
    for (Subdirectory& it : TRY(subdirectories(path))) names.push_back(std::move(it.name));
    return names;
}

uint64_t LinuxFiles::inode(const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

Result<> LinuxFiles::write(const std::string& path, const std::string& text) {
    return write_file(path, text);
}

Result<> LinuxFiles::make_folder(const std::string& path) {
    return ::mkdir(path.c_str(), 0755) == 0 ? Result<>() : fail_errno("create {}", path);
}

Result<> LinuxFiles::remove_folder(const std::string& path) {
    return ::rmdir(path.c_str()) == 0 ? Result<>() : fail_errno("remove {}", path);
}

Result<std::string> LinuxFiles::load_journal() {
    const std::ifstream file(journal_path(), std::ios::binary);
    if (!file && errno != ENOENT) return fail_errno("read {}", journal_path());
    std::ostringstream bytes;
    bytes << file.rdbuf();
    return bytes.str();
}

// The rename leaves the old record or the new one, whenever this process dies. Nothing is synced:
// what it lists does not survive a reboot either.
Result<> LinuxFiles::save_journal(const std::string& bytes) {
    const std::string path = journal_path();
    if (bytes.empty())
        return ::unlink(path.c_str()) == 0 || errno == ENOENT ? Result<>()
                                                              : fail_errno("remove {}", path);
    const std::string draft = path + ".new";
    if (!(std::ofstream(draft, std::ios::binary) << bytes).flush() ||
        std::rename(draft.c_str(), path.c_str()) != 0)
        return fail_errno("write {}", path);
    return {};
}

}  // namespace rdt
