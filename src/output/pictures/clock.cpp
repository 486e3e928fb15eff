#include "output/pictures/clock.h"

#include <fmt/chrono.h>

#include <cmath>
#include <ctime>
#include <optional>

#include "base/time.h"
#include "output/escape.h"
#include "output/units.h"

namespace rdt {
namespace {

// The characters that are shown of a time like "2026-03-01 14:05:30.250".
struct Part {
    size_t from = 0;
    size_t to = 0;
};
constexpr Part kDayAndMinute = {5, 16};
constexpr Part kDateAndTime = {0, 19};
constexpr Part kTime = {11, 19};

std::string text_of(int64_t unix_ms, Part part) {
    return fmt::format("{:%F %T}.{:03}", fmt::localtime(unix_ms / 1000), unix_ms % 1000)
        .substr(part.from, part.to - part.from);
}

std::string attributes(int64_t unix_ms, Part part) {
    return fmt::format("data-clock=\"{} {} {}\"", unix_ms, part.from, part.to);
}

// Returns the moment within the run that `text` starts with. A time without a date is on the day
// of the run's start. When summer time ends, an hour comes twice, so both are tried.
std::optional<int64_t> moment_in(std::string_view text, Part part, time_t start, time_t end) {
    const std::string shown(text.substr(0, part.to - part.from));
    std::tm clock = fmt::localtime(start);
    if (strptime(shown.c_str(), part.from == 0 ? "%F %T" : "%T", &clock) == nullptr)
        return std::nullopt;
    for (const int summer : {1, 0}) {
        std::tm guess = clock;
        guess.tm_isdst = summer;
        const time_t moment = mktime(&guess);
        if (moment >= start && moment <= end && text_of(moment * 1000, part) == shown)
            return moment * 1000;
    }
    return std::nullopt;
}

}  // namespace

std::string axis_label(double unix_seconds, double step_seconds, std::string_view place) {
    constexpr double kSixHours = 6 * 3600;
    Part part = kTime;
    if (step_seconds >= 60) part.to -= 3;
    if (step_seconds >= kSixHours) part = kDayAndMinute;
    if (step_seconds < 1) part.to += step_seconds < 0.1 ? 4 : 2;
    const int64_t unix_ms = std::llround(1000 * unix_seconds);
    return fmt::format("<text {} {}>{}</text>", place, attributes(unix_ms, part),
                       text_of(unix_ms, part));
}

std::string clock_html(uint64_t realtime_ns) {
    return fmt::format("<span {} data-zone>{}</span>",
                       attributes(static_cast<int64_t>(realtime_ns / kMillisecond), kDateAndTime),
                       escape_html(format_clock(realtime_ns)));
}

std::string with_clocks(std::string_view text, uint64_t run_start_ns, uint64_t run_end_ns) {
    const auto start = static_cast<time_t>(run_start_ns / kSecond);
    const auto end = static_cast<time_t>(run_end_ns / kSecond);
    std::string html;
    while (!text.empty()) {
        const size_t space = text.find(' ');
        const std::string_view word = text.substr(0, space == text.npos ? space : space + 1);
        html += escape_html(word);
        text.remove_prefix(word.size());
        for (const Part part : {kDateAndTime, kTime}) {
            const std::optional<int64_t> unix_ms = moment_in(text, part, start, end);
            if (!unix_ms) continue;
            html += fmt::format("<span {}>{}</span>", attributes(*unix_ms, part),
                                text_of(*unix_ms, part));
            text.remove_prefix(part.to - part.from);
            break;
        }
    }
    return html;
}

}  // namespace rdt
