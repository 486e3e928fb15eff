// Memory that can be made to cause a known amount of traffic.
#pragma once

#include <emmintrin.h>

#include <cstddef>
#include <vector>

namespace rdt {

// Flushed lines must come from memory, however large the cache, and being clean they cause no
// write-back. So reading each once moves exactly their size.
class KnownTraffic {
public:
    static constexpr size_t kLineBytes = 64;
    static constexpr size_t kBytes = size_t{128} << 20;

    // Each of these takes one line in every `stride` bytes.
    void flush(size_t stride = kLineBytes) const {
        for (size_t at = 0; at < kBytes; at += stride) _mm_clflush(&bytes_[at]);
        _mm_mfence();
    }
    void read(size_t stride = kLineBytes) const {
        const volatile char* bytes = bytes_.data();
        for (size_t at = 0; at < kBytes; at += stride) static_cast<void>(bytes[at]);
    }

    void modify_first(size_t size) {
        volatile char* bytes = bytes_.data();
        for (size_t at = 0; at < size; at += kLineBytes) bytes[at] = 2;
    }

private:
    std::vector<char> bytes_ = std::vector<char>(kBytes, 1);
};

}  // namespace rdt
