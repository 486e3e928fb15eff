#include "machine/linux/runtime_files.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/file.h"

namespace rdt {
namespace {

using Json = nlohmann::json;

constexpr size_t kLargestFileMiB = 8;

std::string_view remedy_for(int code) {
    switch (code) {
        case ENOSYS:
        case EPERM:
            return "; allow the system call openat2, which a seccomp filter or systemd's "
                   "RestrictSUIDSGID=yes may be blocking";
        case EACCES:
            return "; run rdt-trace as root with CAP_DAC_OVERRIDE and CAP_SYS_PTRACE, and check "
                   "the SELinux or AppArmor policy";
        case EMFILE:
            return "; raise the hard limit on open files";
        default:
            return "";
    }
}

Failure cannot_read(const std::string& path, int code) {
    return fail(code, "cannot read {}: {}{}", path, errno_text(code), remedy_for(code));
}

}  // namespace

RuntimeFiles::RuntimeFiles(const std::string& root)
    : root_path_(root), root_(open_file(root, O_PATH | O_DIRECTORY)) {}

std::string RuntimeFiles::full(const std::string& path) const {
    return (root_path_ == "/" ? "" : root_path_) + (path.starts_with('/') ? "" : "/") + path;
}

Result<Fd> RuntimeFiles::open(const std::string& path) const {
    if (!root_) return cannot_read(root_path_, root_.error().code);
    const open_how how{.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
                       .resolve = RESOLVE_IN_ROOT};
    Fd file(static_cast<int>(::syscall(SYS_openat2, root_->get(), path.c_str(), &how, sizeof how)));
    if (const int code = errno; !file && code != ENOENT && code != ENOTDIR)
        return cannot_read(full(path), code);
    return file;
}

Result<bool> RuntimeFiles::exists(const std::string& path) const {
    return static_cast<bool>(TRY(open(path)));
}

Result<Json> RuntimeFiles::parse(const std::string& path) const {
    const Fd file = TRY(open(path));
    if (!file) return Json();
    const std::string name = full(path);
    struct stat status{};
    if (::fstat(file.get(), &status) != 0) return cannot_read(name, errno);
    if (!S_ISREG(status.st_mode))
        return fail(EINVAL, "cannot read {}: it is not a regular file", name);
    if (std::cmp_greater(status.st_size, kLargestFileMiB << 20U))
        return fail(EFBIG, "cannot read {}: it is larger than {} MiB", name, kLargestFileMiB);

    std::string text(static_cast<size_t>(status.st_size), '\0');
    const ssize_t size = ::read(file.get(), text.data(), text.size());
    if (size < 0) return cannot_read(name, errno);
    if (size == 0) return Json();  // its runtime has created it, and is about to write it
    text.resize(static_cast<size_t>(size));
    const auto shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= 3; };
    Json document = Json::parse(text, shallow, /*allow_exceptions=*/false);
    if (document.is_discarded()) return fail(EINVAL, "cannot read {}: it is not valid JSON", name);
    return document;
}

Result<std::vector<std::string>> RuntimeFiles::list(const std::string& path) const {
    struct Close {
        void operator()(DIR* it) const { ::closedir(it); }
    };
    std::vector<std::string> names;
    const Fd folder = TRY(open(path));
    if (!folder) return names;
    // The stream closes its descriptor, so it gets one of its own.
    const int copy = ::openat(folder.get(), ".", O_DIRECTORY | O_CLOEXEC);
    const std::unique_ptr<DIR, Close> entries(copy < 0 ? nullptr : ::fdopendir(copy));
    if (const int code = errno; !entries) return cannot_read(full(path), code);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
    while (const dirent* found = ::readdir(entries.get()))
        if (found->d_name[0] != '.') names.emplace_back(found->d_name);
    return names;
}

}  // namespace rdt
