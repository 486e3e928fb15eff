// Where output goes: a file, or a standard stream.
#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace rdt {

class Sink {
public:
    // An empty path is `standard_fd`, and "-" standard output. Until the first write, an old file
    // keeps its contents and a new one is provisional, so a run that cannot start changes nothing.
    static Result<Sink> open(const std::string& path, int standard_fd);
    Sink(Sink&&) = default;
    Sink& operator=(Sink&&) = delete;
    Sink(const Sink&) = delete;
    Sink& operator=(const Sink&) = delete;
    ~Sink();

    // Fails with EPIPE if the reader has gone, or takes nothing although `stop_fd` is readable.
    Result<> write(std::string_view bytes, int stop_fd);

    [[nodiscard]] int fd() const { return fd_.get(); }
    [[nodiscard]] uint64_t written() const { return written_; }

private:
    Sink() = default;

    Fd fd_;
    std::string name_;
    bool regular_ = false;
    bool created_ = false;
    bool to_truncate_ = false;
    uint64_t written_ = 0;
};

}  // namespace rdt
