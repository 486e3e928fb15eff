// Reads a recording: the JSON Lines of one or more runs, each from its Header to its End.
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

    // Returns the next record of the current run, or nothing once that run has no more. A run's
    // first record is always a Header. A crash can leave a partial last line, which is no error.
    Result<std::optional<Record>> next();

    // Call this once next() has returned nothing. It moves on to the next run, if there is one.
    bool next_run();

    // Whether the End of the current run has been read.
    [[nodiscard]] bool complete() const { return complete_; }
    [[nodiscard]] uint64_t bytes_read() const { return bytes_read_; }

private:
    // The next line that is not blank; empty at the end of the input.
    Result<std::string_view> next_line();

    std::istream* input_;
    std::vector<char> buffer_;
    std::optional<Record> next_header_;  // read already, but it belongs to the next run
    uint64_t line_number_ = 0;
    uint64_t bytes_read_ = 0;
    bool begun_ = false;
    bool complete_ = false;
};

}  // namespace rdt
