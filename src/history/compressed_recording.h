// Reads one file of a history.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "history/archive.h"
#include "io/gzip.h"
#include "recording/reader.h"

namespace rdt {

class CompressedRecording {
public:
    explicit CompressedRecording(Fd file) : input_(std::move(file)) {}

    Result<std::optional<Record>> next() { return reader_.next(); }

private:
    GzipInput input_;
    RecordingReader reader_{input_};
};

struct OpenedFile {
    Header header;
    std::unique_ptr<CompressedRecording> rest;
};

// Returns nothing if the file has been deleted, or is damaged from its start.
Result<std::optional<OpenedFile>> open_with_header(Archive& archive, const HistoryFile& file);

}  // namespace rdt
