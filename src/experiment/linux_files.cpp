#include "experiment/linux_files.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "base/clock.h"
#include "base/file.h"
#include "machine/linux/mounts.h"
#include "machine/linux/resctrl_fs.h"

namespace rdt {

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

bool LinuxFiles::try_lock_resctrl() {
    Result<Fd> root = open_file(resctrl_root(), O_RDONLY | O_DIRECTORY);
    // Without resctrl there is nobody to wait for, and the change itself reports what is wrong.
    if (!root) return true;
    if (::flock(root->get(), LOCK_EX | LOCK_NB) != 0) return false;
    resctrl_lock_ = std::move(*root);
    return true;
}

// Closing is not enough, because a probe that has just been forked shares the descriptor.
void LinuxFiles::unlock_resctrl() {
    if (const Fd root = std::move(resctrl_lock_)) ::flock(root.get(), LOCK_UN);
}

std::string LinuxFiles::resctrl_lock_holder() {
    const Result<ResctrlFs> resctrl = ResctrlFs::at(resctrl_root());
    return resctrl ? resctrl->lock_holder() : "another program";
}

uint64_t LinuxFiles::now_ns() { return rdt::now_ns(); }

void LinuxFiles::sleep(uint64_t ns) { std::this_thread::sleep_for(std::chrono::nanoseconds(ns)); }

Result<std::string> LinuxFiles::load_journal() { return folder_ ? folder_->load() : std::string(); }

Result<> LinuxFiles::save_journal(const std::string& bytes) {
    if (!folder_) return fail(EBADF, "cannot save a journal: this command is not an experiment");
    return folder_->save(bytes);
}

}  // namespace rdt
