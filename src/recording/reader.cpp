#include "recording/reader.h"

#include <algorithm>
#include <istream>
#include <utility>

#include "base/text.h"
#include "recording/unused_l3s.h"
#include "records/json.h"

namespace rdt {
namespace {

constexpr size_t kFirstBufferBytes = 4096;

Failure not_a_recording(const Result<Record>& first) {
    return fail(EBADMSG,
                "not a recording, which starts with a header on one line ({}); make one with "
                "`rdt-trace record -o FILE`",
                first ? "this is another record" : first.error().message);
}

}  // namespace

RecordingReader::RecordingReader(std::istream& input)
    : input_(&input), buffer_(kFirstBufferBytes) {}

Result<std::string_view> RecordingReader::next_line() {
    size_t size = 0;
    while (!input_->eof()) {
        input_->getline(&buffer_[size], static_cast<std::streamsize>(buffer_.size() - size));
        if (input_->bad() && !input_->eof()) return fail_errno("read it");
        const auto taken = static_cast<size_t>(input_->gcount());
        bytes_read_ += taken;
        size += input_->good() ? taken - 1 : taken;
        if (input_->fail() && !input_->eof()) {
            if (size > kMaxRecordBytes)
                return fail(EBADMSG, "line {} is longer than {} MiB, so it is not a record",
                            line_number_ + 1, kMaxRecordBytes >> 20);
            buffer_.resize(std::min(2 * buffer_.size(), kMaxRecordBytes + 2));
            input_->clear();
            continue;
        }
        ++line_number_;
        if (const auto line = trim({buffer_.data(), size}); !line.empty()) return line;
        size = 0;
    }
    return std::string_view();
}

bool RecordingReader::next_run() {
    if (!next_header_) return false;
    begun_ = false;
    complete_ = false;
    return true;
}

Result<std::optional<Record>> RecordingReader::next() {
    if (restored_.empty()) {
        std::optional<Record> record = TRY(next_as_written());
        if (!record) return record;
        const auto* tick = std::get_if<Tick>(&*record);
        if (tick != nullptr && omits_idle_) restored_ = idle_.omitted_before(*tick);
        if (tick != nullptr || std::holds_alternative<Header>(*record)) omits_idle_ = false;
        if (const auto* header = std::get_if<Header>(&*record)) {
            l3s_ = header->domains;
            abridged_ = false;
        }
        if (auto* sample = std::get_if<Sample>(&*record); sample != nullptr && abridged_)
            restore_unused_l3s(*sample, l3s_);
        idle_.note(*record);
        owner_names_.split_owners(*record);
        if (restored_.empty()) return record;
        restored_.push_back(std::move(*record));
        std::ranges::reverse(restored_);
    }
    std::optional<Record> record = std::move(restored_.back());
    restored_.pop_back();
    return record;
}

// A file of a history has no End, and is whole after any Tick, unless the stream has lost what
// came next.
std::optional<Record> RecordingReader::end_run() {
    complete_ = complete_ || (abridged_ && after_tick_ && !input_->bad());
    return std::nullopt;
}

Result<std::optional<Record>> RecordingReader::next_as_written() {
    if (next_header_) {
        if (std::exchange(begun_, true)) return std::nullopt;
        return std::exchange(next_header_, std::nullopt);
    }
    for (;;) {
        const std::string_view line = TRY(next_line());
        if (line.empty() && !begun_)
            return fail(ENODATA, "not a recording: it is {}",
                        input_->bad() ? "damaged from its start" : "empty");
        if (line.empty()) return end_run();

        const uint64_t number = line_number_;
        Result<Record> record = record_from_json(line);
        const bool header = record && std::holds_alternative<Header>(*record);
        if (record.failed_with(ErrorKind::kNewerFormat)) return Failure(record.error());
        if (!begun_ && line.starts_with(kGzipMagic))
            return fail(EBADMSG,
                        "it is compressed; name the file itself, or use `zcat FILE | "
                        "rdt-trace report -`");
        if (!begun_ && !header) return not_a_recording(record);
        if (begun_ && header) {
            next_header_ = std::move(*record);
            return end_run();
        }
        if (complete_ && record)
            return fail(EBADMSG,
                        "line {} follows the end of a run but does not start another; `head -n {}` "
                        "keeps what comes before it",
                        number, number - 1);
        if (record) {
            begun_ = true;
            complete_ = std::holds_alternative<End>(*record);
            after_tick_ = std::holds_alternative<Tick>(*record);
            return std::move(*record);
        }
        omits_idle_ = omits_idle_ || line == kIdleLine;
        abridged_ = abridged_ || line == kAbridgedLine;
        if (record.failed_with(ErrorKind::kUnknownRecord)) continue;
        if (TRY(next_line()).empty()) return std::nullopt;
        return fail(EBADMSG, "line {} is damaged ({}); `head -n {}` keeps what comes before it",
                    number, record.error().message, number - 1);
    }
}

}  // namespace rdt
