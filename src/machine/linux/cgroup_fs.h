// The cgroup v2 hierarchy. Paths are from its root, which is "".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace rdt {

struct Cgroup {
    std::string path;
    uint64_t id = 0;  // a cgroup made anew under the same path has another
    std::vector<uint64_t> ancestors;
};

class CgroupFs {
public:
    static Result<CgroupFs> open();
    explicit CgroupFs(std::string mount) : mount_(std::move(mount)) {}

    [[nodiscard]] Result<Cgroup> find(const std::string& typed_path) const;
    [[nodiscard]] Result<std::vector<std::string>> match(const std::string& typed_glob) const;
    [[nodiscard]] uint64_t id_at(const std::string& path) const;  // 0 if there is none
    [[nodiscard]] Result<Fd> directory(const Cgroup& cgroup) const;

private:
    std::string mount_;
};

}  // namespace rdt
