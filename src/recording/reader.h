// Reads a recording: the JSON Lines of one run, from its Header to its End.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "records/records.h"

namespace rdt {

class RecordingReader {
public:
    explicit RecordingReader(std::istream& input);

    // The next record; none at the end of the input. The first is always a Header. A last line that
    // is not whole is what a crash leaves, and no error.
    Result<std::optional<Record>> next();

    // Whether the End of the run has been read.
    [[nodiscard]] bool complete() const { return complete_; }
    [[nodiscard]] uint64_t bytes_read() const { return bytes_read_; }

private:
    // The next line that is not blank; empty at the end of the input.
    Result<std::string_view> next_line();

    std::istream* input_;
    std::vector<char> buffer_;
    uint64_t line_number_ = 0;
    uint64_t bytes_read_ = 0;
    bool begun_ = false;
    bool complete_ = false;
};

}  // namespace rdt
