#include "machine/linux/mounts.h"

#include <mntent.h>

#include <array>
#include <memory>

namespace rdt {
namespace {

std::optional<std::string> find(std::string_view type, const char* option) {
    struct Close {
        void operator()(FILE* table) const { ::endmntent(table); }
    };
    const std::unique_ptr<FILE, Close> table(::setmntent("/proc/self/mounts", "re"));
    mntent entry{};
    std::array<char, 8192> strings{};
    while (table && ::getmntent_r(table.get(), &entry, strings.data(), strings.size()) != nullptr)
        if (entry.mnt_type == type && (option == nullptr || ::hasmntopt(&entry, option) != nullptr))
            return entry.mnt_dir;
    return std::nullopt;
}

}  // namespace

std::optional<std::string> find_mount(std::string_view type) { return find(type, nullptr); }

bool is_mounted_with(std::string_view type, const char* option) {
    return find(type, option).has_value();
}

}  // namespace rdt
