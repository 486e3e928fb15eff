#include "io/gzip.h"

#define ZLIB_CONST
#include <isa-l/igzip_lib.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "base/ensure.h"

namespace rdt {
namespace {

// Both libraries' streams have the same fields. `step` compresses until the output is full, or
// there is nothing more to write.
std::string run_stream(auto& stream, std::string_view text, const auto& step) {
    // ISA-L does not write to its input either.
    stream.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(text.begin()));
    stream.avail_in = static_cast<uint32_t>(text.size());
    std::string bytes;
    std::array<char, 16384> block{};
    do {
        stream.next_out = reinterpret_cast<uint8_t*>(block.data());
        stream.avail_out = block.size();
        step();
        bytes.append(block.data(), block.size() - stream.avail_out);
    } while (stream.avail_out == 0);
    return bytes;
}

class FastGzip final : public Gzip {
public:
    FastGzip() {
        isal_deflate_init(&stream_);
        stream_.gzip_flag = IGZIP_GZIP;
        stream_.level = 1;
        stream_.level_buf = tables_.data();
        stream_.level_buf_size = tables_.size();
    }

private:
    std::string compress(std::string_view text, bool last) override {
        stream_.end_of_stream = last ? 1 : 0;
        return run_stream(stream_, text, [&] {
            if (stream_.internal_state.state != ZSTATE_END)
                ensure(isal_deflate(&stream_) == COMP_OK, "ISA-L takes the stream's settings");
        });
    }

    isal_zstream stream_{};
    alignas(std::max_align_t) std::array<uint8_t, ISAL_DEF_LVL1_MEDIUM> tables_{};
};

class SmallGzip final : public Gzip {
public:
    SmallGzip() {
        constexpr int kWithGzipHeader = 16;
        ensure(deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                            MAX_WBITS + kWithGzipHeader, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK,
               "zlib has the memory to start a stream");
    }
    ~SmallGzip() override { deflateEnd(&stream_); }

private:
    std::string compress(std::string_view text, bool last) override {
        return run_stream(stream_, text, [&] { deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH); });
    }

    z_stream stream_{};
};

}  // namespace

std::unique_ptr<Gzip> Gzip::start(Effort effort) {
    if (effort == Effort::kFast) return std::make_unique<FastGzip>();
    return std::make_unique<SmallGzip>();
}

GzipReader::GzipReader(Fd file)
    : file_(std::move(file)), state_(std::make_unique<inflate_state>()) {
    isal_inflate_init(state_.get());
    state_->crc_flag = ISAL_GZIP;
    state_->next_in = bytes_.data();
}

GzipReader::~GzipReader() = default;

// This is done early, so that ISA-L gets each stream's header in one piece.
void GzipReader::refill() {
    constexpr uint32_t kLeastBytes = 1024;
    if (state_->avail_in >= kLeastBytes) return;
    std::memmove(bytes_.data(), state_->next_in, state_->avail_in);
    state_->next_in = bytes_.data();
    const ssize_t size =
        ::read(file_.get(), &bytes_[state_->avail_in], bytes_.size() - state_->avail_in);
    state_->avail_in += static_cast<uint32_t>(std::max<ssize_t>(size, 0));
}

GzipReader::int_type GzipReader::underflow() {
    while (!damaged_) {
        refill();
        if (state_->block_state == ISAL_BLOCK_FINISH) {
            uint8_t* const next = state_->next_in;
            const uint32_t left = state_->avail_in;
            isal_inflate_init(state_.get());
            state_->crc_flag = ISAL_GZIP;
            state_->next_in = next;
            state_->avail_in = left;
        }
        const uint32_t before = state_->avail_in;
        state_->next_out = reinterpret_cast<uint8_t*>(text_.data());
        state_->avail_out = text_.size();
        damaged_ = isal_inflate(state_.get()) != ISAL_DECOMP_OK;
        if (const size_t size = text_.size() - state_->avail_out; size > 0 && !damaged_) {
            setg(text_.data(), text_.data(), text_.data() + size);
            return traits_type::to_int_type(text_[0]);
        }
        if (state_->avail_in == before && state_->block_state != ISAL_BLOCK_FINISH) break;
    }
    return traits_type::eof();
}

}  // namespace rdt
