#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rdt {

// Where a file system of this type is mounted, if it is.
std::optional<std::string> find_mount(std::string_view type);
bool is_mounted_with(std::string_view type, const char* option);

}  // namespace rdt
