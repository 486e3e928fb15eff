// The control files of the running kernel, as this process's namespaces show them.
#pragma once

#include <optional>

#include "experiment/files.h"
#include "experiment/journal_folder.h"

namespace rdt {

class LinuxFiles : public Files {
public:
    // Without a folder the journal is empty and cannot be saved, which suits a caller that only
    // reads.
    LinuxFiles() = default;
    explicit LinuxFiles(JournalFolder folder) : folder_(std::move(folder)) {}

    [[nodiscard]] std::string cgroup_root() const override;
    [[nodiscard]] std::string resctrl_root() const override;

    Result<std::string> read(const std::string& path) override;
    Result<std::vector<std::string>> folders_in(const std::string& path) override;
    uint64_t inode(const std::string& path) override;

    Result<> write(const std::string& path, const std::string& text) override;
    Result<> make_folder(const std::string& path) override;
    Result<> remove_folder(const std::string& path) override;

    bool try_lock_resctrl() override;
    void unlock_resctrl() override;
    std::string resctrl_lock_holder() override;
    uint64_t now_ns() override;
    void sleep(uint64_t ns) override;

    Result<std::string> load_journal() override;
    Result<> save_journal(const std::string& bytes) override;

private:
    std::optional<JournalFolder> folder_;
    Fd resctrl_lock_;  // open only while the lock is held, so that it does not block an unmount
};

}  // namespace rdt
