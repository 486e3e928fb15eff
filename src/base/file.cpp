#include "base/file.h"

#include <dirent.h>

#include <array>
#include <cstddef>

#include "base/text.h"

namespace rdt {

Result<Fd> open_file(const std::string& path, int flags, int dir) {
    Fd fd(::openat(dir, path.c_str(), flags | O_CLOEXEC, 0666));
    if (!fd) return fail_errno("open {}", path);
    return fd;
}

Result<std::string> read_file(const std::string& path, int dir) {
    const Fd fd = TRY(open_file(path, O_RDONLY, dir));
    std::string text;
    std::array<char, 4096> block{};
    while (const ssize_t size = ::read(fd.get(), block.data(), block.size())) {
        if (size < 0) return fail_errno("read {}", path);
        text.append(block.data(), static_cast<size_t>(size));
    }
    return std::string(trim(text));
}

Result<uint64_t> read_number(const std::string& path, int dir) {
    const std::string text = TRY(read_file(path, dir));
    if (const auto number = parse_number(text)) return *number;
    return fail(EINVAL, "cannot read {}: '{}' is not a number", path, text);
}

Result<> write_file(const std::string& path, std::string_view text, int dir) {
    const Fd fd = TRY(open_file(path, O_WRONLY, dir));
    if (::write(fd.get(), text.data(), text.size()) < 0) return fail_errno("write to {}", path);
    return {};
}

Result<std::vector<Subdirectory>> subdirectories(const std::string& path, int dir) {
    const Fd fd = TRY(open_file(path, O_RDONLY | O_DIRECTORY, dir));
    std::vector<Subdirectory> found;
    alignas(dirent64) std::array<char, 8192> block{};
    while (const ssize_t size = ::getdents64(fd.get(), block.data(), block.size())) {
        if (size < 0) return fail_errno("list {}", path);
        for (ssize_t at = 0; at < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(block.data() + at);
            const std::string_view name = entry->d_name;
            if (entry->d_type == DT_DIR && name != "." && name != "..")
                found.push_back({std::string(name), entry->d_ino});
            at += entry->d_reclen;
        }
    }
    return found;
}

}  // namespace rdt
