// Reads one file of a history.
#pragma once

#include <istream>
#include <memory>
#include <optional>
#include <utility>

#include "history/archive.h"
#include "io/gzip.h"
#include "recording/reader.h"

namespace rdt {

class CompressedRecording {
public:
    explicit CompressedRecording(Fd file) : text_(std::make_unique<GzipReader>(std::move(file))) {}

    Result<std::optional<Record>> next() { return reader_.next(); }

private:
    std::unique_ptr<GzipReader> text_;
    std::istream input_{text_.get()};
    RecordingReader reader_{input_};
};

struct OpenedFile {
    Header header;
    std::unique_ptr<CompressedRecording> rest;
};

// Returns nothing if the file has been deleted, or is damaged from its start.
Result<std::optional<OpenedFile>> open_with_header(Archive& archive, const HistoryFile& file);

}  // namespace rdt
