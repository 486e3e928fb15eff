#include "commands/clock_time.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ctime>

#include "base/clock.h"
#include "base/text.h"
#include "base/time.h"
#include "commands/values.h"

namespace rdt {
namespace {

constexpr uint64_t kMinute = 60 * kSecond;
constexpr uint64_t kHour = 60 * kMinute;
constexpr time_t kLatestSeconds = INT64_MAX / kSecond;

time_t seconds_of(tm clock, bool utc) {
    clock.tm_isdst = -1;
    return utc ? timegm(&clock) : mktime(&clock);
}

// Returns the time of day on the day that is `days` after that of `near_ns`.
uint64_t on_day(const When& when, uint64_t near_ns, int days) {
    const auto near = static_cast<time_t>(near_ns / kSecond);
    tm day{};
    (when.utc ? gmtime_r : localtime_r)(&near, &day);
    const auto minutes = static_cast<int>(when.ns / kMinute);
    day.tm_mday += days;
    day.tm_hour = minutes / 60;
    day.tm_min = minutes % 60;
    day.tm_sec = static_cast<int>(when.ns % kMinute / kSecond);
    return static_cast<uint64_t>(seconds_of(day, when.utc)) * kSecond;
}

uint64_t first_from(const When& when, uint64_t after_ns) {
    return on_day(when, after_ns, on_day(when, after_ns, 0) / kSecond < after_ns / kSecond ? 1 : 0);
}

// Removes a zone such as "+02:00" from the end of a date and time, and returns how many seconds it
// is ahead of UTC.
std::optional<time_t> take_zone(std::string& typed) {
    const size_t sign = typed.find_first_of("+-", typed.find(':'));
    tm zone{};
    if (sign == std::string::npos || typed.find('-') >= sign) return std::nullopt;
    const char* rest = strptime(&typed[sign], "%z", &zone);
    if (rest == nullptr || *rest != '\0') return std::nullopt;
    typed = std::string(trim(std::string_view(typed).substr(0, sign)));
    return zone.tm_gmtoff;
}

uint64_t time_ago(const When& when) {
    const uint64_t clock_ns = now_ns(CLOCK_REALTIME);
    return clock_ns - std::min(when.ns, clock_ns);
}

// Returns the time on the wall clock. A time of day means its first occurrence from `after_ns` on.
uint64_t resolve(const When& when, const Header& header, uint64_t after_ns) {
    if (when.kind == When::Kind::kOffset) return header.realtime_ns + when.ns;
    if (when.kind == When::Kind::kAgo) return time_ago(when);
    return when.kind == When::Kind::kDate ? when.ns : first_from(when, after_ns);
}

uint64_t resolve_backwards(const When& when, uint64_t end_ns) {
    if (when.kind == When::Kind::kOffset) return end_ns - std::min(when.ns, end_ns);
    if (when.kind == When::Kind::kAgo) return time_ago(when);
    if (when.kind == When::Kind::kDate) return when.ns;
    return on_day(when, end_ns, on_day(when, end_ns, 0) > end_ns ? -1 : 0);
}

// Takes seconds as `date +%s` writes them, and milliseconds as Grafana's URLs have them.
std::optional<When> parse_epoch(std::string_view typed) {
    constexpr size_t kDigitsOfSeconds = 10;
    if (typed.starts_with('@')) typed.remove_prefix(1);
    const std::optional<uint64_t> number = parse_number(typed);
    if (!number || (typed.size() != kDigitsOfSeconds && typed.size() != kDigitsOfSeconds + 3))
        return std::nullopt;
    const uint64_t unit_ns = typed.size() == kDigitsOfSeconds ? kSecond : kMillisecond;
    return When{When::Kind::kDate, std::min<uint64_t>(*number * unit_ns, INT64_MAX)};
}

std::optional<When> parse_relative(std::string_view typed) {
    if (typed == "now") return When{.kind = When::Kind::kAgo};
    const std::string_view signed_part = typed.starts_with("now") ? trim(typed.substr(3)) : typed;
    const bool minus = signed_part.starts_with('-');
    const bool ago = minus || typed.ends_with("ago");
    if (ago) typed = minus ? signed_part.substr(1) : typed.substr(0, typed.size() - 3);
    const Result<uint64_t> ns = parse_duration(typed, kSecond);
    if (!ns) return std::nullopt;
    return When{.kind = ago ? When::Kind::kAgo : When::Kind::kOffset,
                .ns = *ns,
                .bare = !ago && typed.find_first_not_of("0123456789.") == std::string_view::npos};
}

bool is_in_calendar(const tm& clock) {
    const std::chrono::year year(1900 + clock.tm_year);
    return year >= std::chrono::year(1970) && (year / (clock.tm_mon + 1) / clock.tm_mday).ok();
}

// A time of day for --to that is not after --from means the next day. That is taken for a mistake
// if the range comes to nearly a day, or to over half a day whose end is far from having come.
// Lower limits would refuse a night, and higher ones would let more swapped times pass.
Result<> check_order(const When& to, ClockRange range, uint64_t end_ns) {
    if (to.kind != When::Kind::kTimeOfDay || on_day(to, range.from_ns, 0) > range.from_ns)
        return {};
    const uint64_t length_ns = range.to_ns - range.from_ns;
    if (length_ns <= 12 * kHour || (length_ns <= 23 * kHour && range.to_ns - kHour <= end_ns))
        return {};
    return fail_usage(
        "--to must be later than --from; swap them, or give dates if the range ends on the next "
        "day");
}

// A history has no start to count seconds from, and 2215 may well be meant as 22:15.
Result<> check_unit(const std::optional<When>& when) {
    if (!when || !when->bare || when->ns == 0) return {};
    return fail_usage(
        "{0} has no unit; write a clock time like 22:15, or {0}s for so long before the "
        "end of the history",
        static_cast<double>(when->ns) / kSecond);
}

}  // namespace

Result<When> parse_when(std::string_view text) {
    std::string typed = lowercase(trim(text));
    if (typed.starts_with("now") && trim(text).ends_with('M'))
        return fail_usage("'{}' counts months in Grafana; write m for minutes, or d for days",
                          text);
    if (const std::optional<When> when = parse_epoch(typed)) return *when;
    if (const std::optional<When> when = parse_relative(typed)) return *when;
    const bool utc = typed.ends_with('z') || typed.ends_with("utc");
    if (utc) typed = trim(typed.substr(0, typed.size() - (typed.ends_with('z') ? 1 : 3)));
    const std::optional<time_t> zone = utc ? std::nullopt : take_zone(typed);
    std::ranges::replace(typed, 't', ' ');
    for (const std::string_view format : {"%F %T", "%F %R", "%F", "%T", "%R"}) {
        tm clock{};
        const char* rest = strptime(typed.c_str(), std::string(format).c_str(), &clock);
        // Grafana writes milliseconds, which are dropped.
        if (rest != nullptr && *rest == '.' && format.ends_with("%T"))
            rest += 1 + std::strspn(rest + 1, "0123456789");
        if (rest == nullptr || *rest != '\0') continue;
        if (!format.starts_with("%F"))
            return When{
                When::Kind::kTimeOfDay,
                (((clock.tm_hour * 60ULL) + clock.tm_min) * kMinute) + (clock.tm_sec * kSecond),
                utc};
        if (!is_in_calendar(clock))
            return fail_usage(
                "'{}' is not a time: its month has no such day, or its year is before 1970", text);
        const time_t seconds = seconds_of(clock, utc || zone) - zone.value_or(0);
        return When{
            When::Kind::kDate,
            static_cast<uint64_t>(std::clamp<time_t>(seconds, 0, kLatestSeconds)) * kSecond};
    }
    return fail_usage(
        "'{}' is not a time; write it like 90s, '15m ago', 14:05 or '2026-03-01 14:05:30'", text);
}

Result<TimeRange> range_in(const Header& header, std::optional<When> from, std::optional<When> to) {
    const uint64_t start_ns = header.realtime_ns;
    // "14:05" may be typed for a recording that began at 14:05:20.
    const uint64_t from_ns =
        from ? resolve(*from, header, start_ns - (start_ns % kMinute)) : start_ns;
    TimeRange range{std::max(from_ns, start_ns) - start_ns};
    if (!to) return range;
    const uint64_t to_ns = resolve(*to, header, std::max(from_ns, start_ns) + kSecond);
    if (to_ns <= std::max(from_ns, start_ns))
        return fail_usage("--to must be later than --from, and than the recording's start");
    if (from) TRY(check_order(*to, {std::max(from_ns, start_ns), to_ns}, UINT64_MAX));
    range.to_ns = to_ns - start_ns;
    return range;
}

Result<ClockRange> range_before(uint64_t end_ns, std::optional<When> from, std::optional<When> to,
                                uint64_t usual_ns) {
    TRY(check_unit(from));
    TRY(check_unit(to));
    ClockRange range{.to_ns = to ? resolve_backwards(*to, end_ns) : end_ns};
    range.from_ns =
        from ? resolve_backwards(*from, end_ns) : range.to_ns - std::min(usual_ns, range.to_ns);
    if (from && to && to->kind == When::Kind::kTimeOfDay) {
        range.to_ns = first_from(*to, range.from_ns + kSecond);
        TRY(check_order(*to, range, end_ns));
    }
    if (range.to_ns > range.from_ns) return range;
    if (!to) return fail_usage("--from is later than the end of the history");
    return fail_usage("--to must be later than --from; in a history, 10m means 10 minutes ago");
}

Flag time_flag(std::string names, std::string help, std::optional<When>& variable) {
    return {std::move(names), "TIME", std::move(help), [&](const std::string& typed) -> Result<> {
                variable = TRY(parse_when(typed));
                return {};
            }};
}

}  // namespace rdt
