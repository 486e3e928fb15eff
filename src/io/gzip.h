// Compresses and reads gzip.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

struct inflate_state;
struct isal_zstream;

namespace rdt {

// Compresses one stream, piece by piece. Whole streams can be joined to form one file.
class Gzip {
public:
    Gzip();
    ~Gzip();

    // Both return the bytes that are ready, which may be none.
    std::string add(std::string_view text) { return compress(text, false); }
    std::string finish(std::string_view text = {}) { return compress(text, true); }

private:
    std::string compress(std::string_view text, bool last);

    std::unique_ptr<isal_zstream> stream_;
    std::vector<uint8_t> tables_;
};

// Reads the text of a compressed file. The text ends where the file is cut off or damaged.
class GzipReader final : public std::streambuf {
public:
    explicit GzipReader(Fd file);
    ~GzipReader() override;

private:
    int_type underflow() override;
    void refill();

    Fd file_;
    std::unique_ptr<inflate_state> state_;
    bool damaged_ = false;
    std::array<uint8_t, 65536> bytes_{};
    std::array<char, 262144> text_{};
};

}  // namespace rdt
