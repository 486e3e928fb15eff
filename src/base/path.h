// Paths within a hierarchy, such as cgroups or resctrl. The root is "", and no path has a slash at
// either end.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rdt {

// `path` from the root of the hierarchy that is mounted at `mount`, however it was typed: with or
// without the mount point and with any slashes. Nothing if it leads outside.
std::optional<std::string> path_within(const std::string& mount, std::string_view path);

// As in the shell: a wildcard matches neither a slash nor a leading dot.
bool matches_glob(const std::string& glob, const std::string& path);

}  // namespace rdt
