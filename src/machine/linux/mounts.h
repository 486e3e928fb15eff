#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rdt {

// Where a file system of this type is mounted, if it is.
std::optional<std::string> find_mount(std::string_view type);

// `path` from the root of the hierarchy that is mounted at `mount`, however it was typed: with or
// without the mount point and with any slashes. The root is "". Nothing if it leads outside.
std::optional<std::string> path_within(const std::string& mount, std::string_view path);

}  // namespace rdt
