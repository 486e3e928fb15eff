#include "history/compressed_recording.h"

namespace rdt {

Result<std::optional<OpenedFile>> open_with_header(Archive& archive, const HistoryFile& file) {
    Result<Fd> opened = archive.open(file);
    if (opened.failed_with(ErrorKind::kNotFound)) return std::nullopt;
    auto recording = std::make_unique<CompressedRecording>(TRY(std::move(opened)));
    auto first = recording->next();
    if (first.failed_with(ErrorKind::kNewerFormat)) return Failure(first.error());
    if (!first || !*first) return std::nullopt;
    return OpenedFile{std::get<Header>(std::move(**first)), std::move(recording)};
}

}  // namespace rdt
