#include "history/encoder.h"

#include <algorithm>
#include <utility>

#include "recording/unused_l3s.h"
#include "records/json.h"

namespace rdt {
namespace {

// Text is compressed in pieces of this size. Smaller ones take more calls, and larger ones have
// left the CPU's cache by then.
constexpr size_t kPieceBytes = 128 << 10;

}  // namespace

FileEncoder::FileEncoder(Header header, uint64_t interval_ns) {
    header.interval_ns = std::max(header.interval_ns, interval_ns);
    write(to_json(std::move(header)));
    write(kAbridgedLine);
}

void FileEncoder::add(const Records& interval) {
    if (!interval.empty()) omitter_.write(interval, [this](std::string_view line) { write(line); });
}

void FileEncoder::write(std::string_view line) {
    if (!gzip_) gzip_.emplace();
    text_.append(line).push_back('\n');
    if (text_.size() < kPieceBytes) return;
    bytes_ += gzip_->add(text_);
    text_.clear();
}

std::string FileEncoder::take() {
    if (gzip_) bytes_ += gzip_->finish(text_);
    gzip_.reset();
    text_.clear();
    return std::exchange(bytes_, {});
}

}  // namespace rdt
