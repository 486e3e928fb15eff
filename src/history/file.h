// src/history keeps what `serve` has measured, and reads it back as one recording.
//
// Each minute on the wall clock has up to three files: one with every interval, one with sums over
// 10 s, and one with the sum over the minute. Each file is a recording in gzip, with a header of
// its own. The finer ones are deleted first, and a sum keeps the bounds of its parts. An interval
// is on the disk before the next is written, so a crash loses at most the one that was being
// written.
//
// This file names the files. keeper.h writes them, within the limit that folder.h enforces.
// archive.h finds them in a folder or through a server, selection.h and runs.h choose among them,
// and reader.h joins them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "records/records.h"

namespace rdt {

constexpr uint64_t kPeriodNs = 60 * kSecond;

enum class Detail : uint8_t { kFull, kTenSeconds, kMinute };
constexpr std::array<Detail, 3> kDetails = {Detail::kFull, Detail::kTenSeconds, Detail::kMinute};

struct HistoryFile {
    // The files of one period share a number. Numbers only grow, even if the clock is set back.
    uint64_t number = 0;
    uint64_t start_seconds = 0;  // On the wall clock.
    Detail detail = Detail::kFull;

    // Such as "00001234-20260301T140500Z-10s.rdt.gz".
    [[nodiscard]] std::string name() const;
    // Returns nothing for any name that name() does not give.
    static std::optional<HistoryFile> named(std::string_view name);

    [[nodiscard]] HistoryFile with(Detail other) const { return {number, start_seconds, other}; }
    auto operator<=>(const HistoryFile&) const = default;
};

// Returns the time from which a header's monotonic times count, on the wall clock. The difference
// may wrap around, and is right again once a monotonic time is added to it.
constexpr uint64_t clock_offset(uint64_t realtime_ns, uint64_t monotonic_ns) {
    return realtime_ns - monotonic_ns;
}
inline uint64_t clock_offset(const Header& header) {
    return clock_offset(header.realtime_ns, header.time_ns);
}

}  // namespace rdt
