#include "output/phrases.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "output/units.h"

namespace rdt {

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string mib(double bytes) { return format_number(bytes / kMiB); }

std::string duration(double seconds) {
    constexpr double kLongest = 1e19;  // A damaged recording must not overflow the conversion.
    return format_duration(static_cast<uint64_t>(std::clamp(seconds * kSecond, 0.0, kLongest)));
}

std::string listed(std::vector<std::string> items, size_t most) {
    if (items.size() > most) {
        items[most - 1] = fmt::format("{} more", items.size() - most + 1);
        items.resize(most);
    }
    if (items.size() < 2) return items.empty() ? "" : items.front();
    return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string time_of_day(const Header& header, uint64_t time_ns) {
    const auto local = [](uint64_t ns) {
        return fmt::localtime(static_cast<time_t>(ns / kSecond));
    };
    const std::tm start = local(header.realtime_ns);
    const std::tm time = local(header.realtime_ns + time_ns - header.time_ns);
    const bool same_day = time.tm_yday == start.tm_yday && time.tm_year == start.tm_year;
    return same_day ? fmt::format("{:%T}", time) : fmt::format("{:%F %T}", time);
}

std::string label_of(const Delays::Source& source) {
    switch (source.delay) {
        case Delay::kNeighbour:
            return source.by;
        case Delay::kQuota:
            return source.by.empty() ? "CPU quota" : "CPU quota of " + source.by;
        case Delay::kOwnThreads:
            return "own threads";
        case Delay::kSteal:
            return "hypervisor (steal)";
        case Delay::kInterrupts:
            return "interrupts";
        case Delay::kWakeUp:
            return "CPU wake-up";
        case Delay::kObserver:
            return std::string(kObserverName);
        case Delay::kUnexplained:
            break;
    }
    return "unknown";
}

std::string source_of(const Slowdown::Part& part) {
    const std::string by = part.by.value_or("");
    switch (part.cause) {
        case Cause::kCpu:
            return "waiting behind " + (by == kOtherMonitor ? "various other tasks" : by);
        case Cause::kSelf:
            return part.by ? "the CPU quota of " + by : "waiting behind its own threads";
        case Cause::kCache:
            return part.by ? "cache misses caused by " + by : "cache misses";
        case Cause::kBandwidth:
            return part.by ? "the memory traffic of " + by : "a busy memory";
        case Cause::kInterrupts:
            return "interrupts";
        case Cause::kSteal:
            return "the hypervisor (steal)";
        case Cause::kSmt:
            return part.by ? "sharing a core with " + by : "sharing a core";
        case Cause::kNuma:
            return "memory on another node";
        case Cause::kClock:
            return "a lower clock frequency";
        case Cause::kNone:
        case Cause::kUnknown:
            break;
    }
    return part.by ? by + ", in a way that was not measured"
                   : "waiting behind tasks that are not known";
}

// systemd writes a dash in a unit's name as \x2d, and that is the cgroup's real name. printable()
// never escapes such a character, so only those outside 0x20 to 0x7e are in doubt.
bool has_escaped_byte(std::string_view text) {
    for (size_t at = 0; (at = text.find("\\x", at)) != std::string_view::npos; at += 2) {
        const std::string_view digits = text.substr(at + 2, 2);
        unsigned byte = 0;
        const char* end = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr;
        if (end - digits.begin() == 2 && (byte < ' ' || byte > '~')) return true;
    }
    return false;
}

std::string what_is_not_measured(const Header& header) {
    return "Cache and memory bandwidth are not measured: " +
           header.no_counters_because.value_or("the run has --no-counters");
}

}  // namespace rdt
