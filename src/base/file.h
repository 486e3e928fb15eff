// Small files and directories, such as the kernel's. Relative paths start at `dir`.
#pragma once

#include <fcntl.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace rdt {

Result<Fd> open_file(const std::string& path, int flags, int dir = AT_FDCWD);

// The whole file, without surrounding white space.
Result<std::string> read_file(const std::string& path, int dir = AT_FDCWD);
Result<uint64_t> read_number(const std::string& path, int dir = AT_FDCWD);

// One write to an existing file, as control files want.
Result<> write_file(const std::string& path, std::string_view text, int dir = AT_FDCWD);

struct Subdirectory {
    std::string name;
    uint64_t inode = 0;
};
Result<std::vector<Subdirectory>> subdirectories(const std::string& path, int dir = AT_FDCWD);

}  // namespace rdt
