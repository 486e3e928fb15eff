// Reads the files of container runtimes below one root. Other users may have written them, so a
// symbolic link cannot lead out of that root, and neither a pipe nor a huge file can stall the
// reader.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace rdt {

// A missing file or folder reads as empty, because most hosts lack most runtimes, and a runtime may
// write its file late. Every other failure is an error that names the file and the cause.
class RuntimeFiles {
public:
    explicit RuntimeFiles(const std::string& root);

    [[nodiscard]] Result<bool> exists(const std::string& path) const;
    // Keeps only the top levels of the document, where the names are.
    [[nodiscard]] Result<nlohmann::json> parse(const std::string& path) const;
    // Leaves out the entries whose names start with a dot.
    [[nodiscard]] Result<std::vector<std::string>> list(const std::string& path) const;

private:
    // The descriptor is empty if the file is missing.
    [[nodiscard]] Result<Fd> open(const std::string& path) const;
    // The path as an operator would type it.
    [[nodiscard]] std::string full(const std::string& path) const;

    std::string root_path_;
    Result<Fd> root_;
};

}  // namespace rdt
