#include "io/gzip.h"

#include <isa-l/igzip_lib.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <streambuf>
#include <utility>

#include "base/ensure.h"

namespace rdt {

// ISA-L's highest level saves only 2% more of a recording, and takes three times as long.
Gzip::Gzip() : stream_(std::make_unique<isal_zstream>()), tables_(ISAL_DEF_LVL1_MEDIUM) {
    isal_deflate_init(stream_.get());
    stream_->gzip_flag = IGZIP_GZIP;
    stream_->level = 1;
    stream_->level_buf = tables_.data();
    stream_->level_buf_size = tables_.size();
}

Gzip::~Gzip() = default;

std::string Gzip::compress(std::string_view text, bool last) {
    stream_->end_of_stream = last ? 1 : 0;
    // ISA-L does not write to its input.
    stream_->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(text.begin()));
    stream_->avail_in = static_cast<uint32_t>(text.size());
    std::string bytes;
    std::array<char, 16384> block{};
    do {
        stream_->next_out = reinterpret_cast<uint8_t*>(block.data());
        stream_->avail_out = block.size();
        ensure(isal_deflate(stream_.get()) == COMP_OK, "ISA-L takes the stream's settings");
        bytes.append(block.data(), block.size() - stream_->avail_out);
    } while (stream_->avail_out == 0 && stream_->internal_state.state != ZSTATE_END);
    return bytes;
}

class GzipInput::Buffer final : public std::streambuf {
public:
    Buffer(Fd file, std::ios& stream) : file_(std::move(file)), stream_(stream) {
        begin_member(bytes_.data(), 0);
    }

private:
    int_type underflow() override;
    void begin_member(uint8_t* bytes, uint32_t size);
    void refill();

    Fd file_;
    std::ios& stream_;
    inflate_state state_{};
    bool in_member_ = false;
    bool damaged_ = false;
    std::array<uint8_t, 65536> bytes_{};
    std::array<char, 262144> text_{};
};

GzipInput::GzipInput(Fd file)
    : std::istream(nullptr), buffer_(std::make_unique<Buffer>(std::move(file), *this)) {
    rdbuf(buffer_.get());
}

GzipInput::~GzipInput() = default;

void GzipInput::Buffer::begin_member(uint8_t* bytes, uint32_t size) {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
    state_.next_in = bytes;
    state_.avail_in = size;
    in_member_ = false;
}

// This is done early, so that ISA-L gets each stream's header in one piece.
void GzipInput::Buffer::refill() {
    constexpr uint32_t kLeastBytes = 1024;
    if (state_.avail_in >= kLeastBytes) return;
    std::memmove(bytes_.data(), state_.next_in, state_.avail_in);
    state_.next_in = bytes_.data();
    const ssize_t size =
        ::read(file_.get(), &bytes_[state_.avail_in], bytes_.size() - state_.avail_in);
    state_.avail_in += static_cast<uint32_t>(std::max<ssize_t>(size, 0));
}

GzipInput::int_type GzipInput::Buffer::underflow() {
    while (!damaged_) {
        refill();
        if (state_.block_state == ISAL_BLOCK_FINISH) begin_member(state_.next_in, state_.avail_in);
        const uint32_t before = state_.avail_in;
        in_member_ = in_member_ || before > 0;
        state_.next_out = reinterpret_cast<uint8_t*>(text_.data());
        state_.avail_out = text_.size();
        damaged_ = isal_inflate(&state_) != ISAL_DECOMP_OK;
        if (const size_t size = text_.size() - state_.avail_out; size > 0 && !damaged_) {
            setg(text_.data(), text_.data(), text_.data() + size);
            return traits_type::to_int_type(text_[0]);
        }
        if (state_.avail_in == before && state_.block_state != ISAL_BLOCK_FINISH) break;
    }
    if (in_member_) stream_.setstate(std::ios::badbit);
    return traits_type::eof();
}

}  // namespace rdt
