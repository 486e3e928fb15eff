#pragma once

#include "experiment/files.h"

namespace rdt {

// Apart from the socket's folder, which is mounted into clients' containers.
constexpr const char* kUndoFolder = "/run/rdt-trace-undo";

class LinuxFiles : public Files {
public:
    [[nodiscard]] std::string cgroup_root() const override;
    [[nodiscard]] std::string resctrl_root() const override;

    Result<std::string> read(const std::string& path) override;
    Result<std::vector<std::string>> folders_in(const std::string& path) override;
    uint64_t inode(const std::string& path) override;

    Result<> write(const std::string& path, const std::string& text) override;
    Result<> make_folder(const std::string& path) override;
    Result<> remove_folder(const std::string& path) override;

    Result<std::string> load_journal() override;
    Result<> save_journal(const std::string& bytes) override;
};

}  // namespace rdt
