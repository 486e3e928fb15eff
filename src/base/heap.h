// A setting for a whole program, which the library must leave alone.
#pragma once

#include <malloc.h>

namespace rdt {

// Each interval's samples are made and freed together. By default glibc would hand that memory back
// every time, and on a large machine a fifth of the engine's time would go to page faults.
// Call it before any thread starts.
inline void keep_freed_memory() {
    ::mallopt(M_TRIM_THRESHOLD, 256 << 20);
    ::mallopt(M_MMAP_THRESHOLD, 32 << 20);  // the most that it allows
}

}  // namespace rdt
