#include "machine/linux/mounts.h"

#include <mntent.h>

#include <array>
#include <filesystem>
#include <memory>

#include "base/text.h"

namespace rdt {

std::optional<std::string> find_mount(std::string_view type) {
    struct Close {
        void operator()(FILE* table) const { ::endmntent(table); }
    };
    const std::unique_ptr<FILE, Close> table(::setmntent("/proc/self/mounts", "re"));
    mntent entry{};
    std::array<char, 8192> strings{};
    while (table && ::getmntent_r(table.get(), &entry, strings.data(), strings.size()) != nullptr)
        if (entry.mnt_type == type) return entry.mnt_dir;
    return std::nullopt;
}

std::optional<std::string> path_within(const std::string& mount, std::string_view path) {
    path = trim(path);
    if (path.find('\0') != std::string_view::npos) return std::nullopt;
    std::string clean = std::filesystem::path(std::string(path) + "/").lexically_normal();
    if (clean.starts_with(mount + "/")) clean.erase(0, mount.size());
    if (clean == ".." || clean.starts_with("../")) return std::nullopt;
    if (clean.starts_with('/')) clean.erase(0, 1);
    if (clean.ends_with('/')) clean.pop_back();
    return clean == "." ? "" : clean;
}

}  // namespace rdt
