// Compresses and reads gzip.
#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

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

// The text of a compressed file. It ends where the file is cut off or damaged, and the stream is
// then bad() as well as at its end.
class GzipInput final : public std::istream {
public:
    explicit GzipInput(Fd file);
    ~GzipInput() override;

private:
    class Buffer;
    std::unique_ptr<Buffer> buffer_;
};

}  // namespace rdt
