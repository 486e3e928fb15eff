// The times of `report --from` and `--to`. Each is an offset from the recording's start, or a time
// on the wall clock.
#pragma once

#include <optional>
#include <string_view>

#include "base/result.h"
#include "commands/flags.h"
#include "records/records.h"
#include "records/time_range.h"

namespace rdt {

struct When {
    enum class Kind : uint8_t { kOffset, kAgo, kDate, kTimeOfDay };
    Kind kind = Kind::kOffset;
    // By its kind, this counts from the start, back from now, from 1970 or from midnight.
    uint64_t ns = 0;
    bool utc = false;
    bool bare = false;  // It is an offset that was typed without a unit.
};

// Parses "90s", "15m ago", "now", "now-15m", "14:05", "14:05:30", "2026-03-01 14:05", or the
// seconds or milliseconds since 1970. A clock time is in the local zone, unless "Z" or "UTC"
// follows it. One with a date may also end in a zone like "+02:00".
Result<When> parse_when(std::string_view text);

// Returns the range as offsets into the run. A time of day means its first occurrence in the run.
Result<TimeRange> range_in(const Header& header, std::optional<When> from, std::optional<When> to);

// A span on the wall clock.
struct ClockRange {
    uint64_t from_ns = 0;
    uint64_t to_ns = 0;
};

// The same for a history that ends at `end_ns`, where times count backwards: an offset means so
// long before the end, and a time of day its last occurrence. Without `from`, the range is as long
// as `usual_ns`.
Result<ClockRange> range_before(uint64_t end_ns, std::optional<When> from, std::optional<When> to,
                                uint64_t usual_ns);

Flag time_flag(std::string names, std::string help, std::optional<When>& variable);

}  // namespace rdt
