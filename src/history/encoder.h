// Turns a header and intervals into the bytes of one file of a history.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/gzip.h"
#include "recording/idle.h"
#include "records/records.h"

namespace rdt {

class FileEncoder {
public:
    // The file's intervals are at least `interval_ns` long.
    FileEncoder(Header header, uint64_t interval_ns);

    // The last record is the Tick. If there are no records, this does nothing.
    void add(const Records& interval);
    // Returns the bytes since the last call, as a whole stream of gzip.
    std::string take();

private:
    void write(std::string_view line);

    IdleOmitter omitter_;
    std::optional<Gzip> gzip_;
    std::string text_;  // This has not been compressed yet.
    std::string bytes_;
};

}  // namespace rdt
