#include "machine/linux/cgroup_fs.h"

#include <glob.h>
#include <sys/stat.h>

#include <filesystem>
#include <memory>
#include <span>

#include "base/file.h"
#include "machine/linux/mounts.h"

namespace rdt {

Result<CgroupFs> CgroupFs::open() {
    if (auto mount = find_mount("cgroup2")) return CgroupFs(std::move(*mount));
    return fail(ENOENT,
                "cannot monitor a cgroup: cgroup v2 is not mounted; boot with "
                "systemd.unified_cgroup_hierarchy=1, or monitor its processes with -p");
}

uint64_t CgroupFs::id_at(const std::string& path) const {
    struct stat status{};
    const bool found = ::stat((mount_ + "/" + path).c_str(), &status) == 0;
    return found && S_ISDIR(status.st_mode) ? status.st_ino : 0;
}

Result<Cgroup> CgroupFs::find(const std::string& typed_path) const {
    const auto path = path_within(mount_, typed_path);
    Cgroup cgroup{path.value_or(""), path ? id_at(*path) : 0};
    if (cgroup.id == 0)
        return fail(ENOENT, "there is no cgroup '{}'; give a directory under {}", typed_path,
                    mount_);
    for (std::filesystem::path above = cgroup.path; !above.empty();) {
        above = above.parent_path();
        cgroup.ancestors.push_back(id_at(above));
    }
    return cgroup;
}

Result<std::vector<std::string>> CgroupFs::match(const std::string& typed_glob) const {
    const auto pattern = path_within(mount_, typed_glob);
    if (!pattern) return fail_usage("the pattern '{}' leads out of {}", typed_glob, mount_);
    glob_t matches{};
    const std::unique_ptr<glob_t, decltype(&::globfree)> release(&matches, ::globfree);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): only tilde expansion is unsafe
    ::glob(fmt::format("{}/{}/", mount_, *pattern).c_str(), 0, nullptr, &matches);
    std::vector<std::string> paths;
    for (const char* match : std::span(matches.gl_pathv, matches.gl_pathc))
        if (auto path = path_within(mount_, match)) paths.push_back(std::move(*path));
    return paths;
}

Result<Fd> CgroupFs::directory(const Cgroup& cgroup) const {
    return open_file(mount_ + "/" + cgroup.path, O_RDONLY | O_DIRECTORY);
}

}  // namespace rdt
