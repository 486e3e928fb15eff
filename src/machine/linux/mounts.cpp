#include "machine/linux/mounts.h"

#include <mntent.h>

#include <array>
#include <memory>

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

}  // namespace rdt
