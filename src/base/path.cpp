#include "base/path.h"

#include <fnmatch.h>

#include <filesystem>

#include "base/text.h"

namespace rdt {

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

bool matches_glob(const std::string& glob, const std::string& path) {
    return ::fnmatch(glob.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
}

}  // namespace rdt
