#include "commands/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "machine/linux/perf_events.h"

namespace rdt {

Result<uint64_t> parse_duration(std::string_view text, uint64_t unit_ns) {
    constexpr uint64_t kMinute = 60 * kSecond;
    constexpr uint64_t kDay = kMinute * 60 * 24;
    constexpr uint64_t kMaxDays = 3650;
    std::map<std::string, uint64_t> units = {{"", unit_ns},  {"us", 1000},   {"ms", kMillisecond},
                                             {"s", kSecond}, {"m", kMinute}, {"h", 60 * kMinute},
                                             {"d", kDay},    {"w", 7 * kDay}};
    for (const auto& [word, unit] : {std::pair("sec", "s"),
                                     {"second", "s"},
                                     {"min", "m"},
                                     {"minute", "m"},
                                     {"hr", "h"},
                                     {"hour", "h"},
                                     {"day", "d"},
                                     {"week", "w"}})
        units[word] = units[std::string(word) + 's'] = units.at(unit);
    text = trim(text);
    double number = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
    const auto unit = units.find(lowercase(trim({rest, text.end()})));
    if (error != std::errc() || unit == units.end() || !std::isfinite(number) || number < 0)
        return fail_usage("'{}' is not a time; write it like 500ms, 10s, 1.5m or 2h", text);
    const double ns = number * static_cast<double>(unit->second);
    if (ns > static_cast<double>(kMaxDays * kDay))
        return fail_usage("'{}' is longer than the limit of {} days", text, kMaxDays);
    return static_cast<uint64_t>(std::round(ns));
}

Result<uint32_t> parse_count(std::string_view text) {
    const auto number = parse_number(text);
    if (!number || *number > UINT32_MAX)
        return fail_usage("'{}' is not a whole number from 0 to {}", text, UINT32_MAX);
    return static_cast<uint32_t>(*number);
}

Result<uint64_t> parse_size(std::string_view text) {
    constexpr double kMost = 1e15;
    const std::map<std::string, double> units = {
        {"", 1},          {"kb", 1e3},    {"k", 1 << 10},  {"ki", 1 << 10},  {"kib", 1 << 10},
        {"mb", 1e6},      {"gb", 1e9},    {"tb", 1e12},    {"m", 1 << 20},   {"mi", 1 << 20},
        {"mib", 1 << 20}, {"g", 1 << 30}, {"gi", 1 << 30}, {"gib", 1 << 30}, {"t", 0x1p40},
        {"ti", 0x1p40},   {"tib", 0x1p40}};
    text = trim(text);
    double number = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
    const auto unit = units.find(lowercase(trim({rest, text.end()})));
    const double bytes = unit == units.end() ? 0 : number * unit->second;
    if (error != std::errc() || !std::isfinite(bytes) || bytes < 1 || bytes > kMost)
        return fail_usage("'{}' is not a size; write it like 512MiB or 2GB", text);
    return static_cast<uint64_t>(bytes);
}

Result<uint64_t> parse_bandwidth(std::string_view text) {
    std::string size = lowercase(trim(text));
    if (size.ends_with("/s")) size.resize(size.size() - 2);
    if (Result<uint64_t> bytes = parse_size(size); bytes && size.ends_with('b')) return bytes;
    return fail_usage("'{}' is not a bandwidth; write it like 200GB/s or 9000MiB/s", trim(text));
}

std::vector<std::string> usual_event_names() {
    std::vector<std::string> names = {"llc_occupancy", "mbm_total_bytes", "mbm_local_bytes",
                                      "mbm_remote_bytes"};
    for (const std::string_view name : core_event_names()) names.emplace_back(name);
    return names;
}

Result<ChosenEvents> parse_events(const std::vector<std::string>& lists) {
    const std::map<std::string, bool Events::*> rdt_events = {
        {"llc_occupancy", &Events::occupancy},
        {"llc_occupancy_bytes", &Events::occupancy},
        {"mbm_total_bytes", &Events::total},
        {"mbm_local_bytes", &Events::local},
        {"mbm_remote_bytes", &Events::remote},
        {"llc", &Events::occupancy},
        {"mbt", &Events::total},
        {"mbl", &Events::local},
        {"mbr", &Events::remote}};
    const Events none{.occupancy = false, .total = false, .local = false, .remote = false};
    Events events = none;
    std::vector<std::string> core;
    for (const std::string& list : lists) {
        for (const std::string_view typed : split(list, ", \t\n")) {
            const std::string name = lowercase(typed);
            if (const auto found = rdt_events.find(name); found != rdt_events.end())
                events.*found->second = true;
            else if (!encode_event(name))
                return fail_usage(
                    "unknown event '{}'; choose from {}, or another counter of `perf list`", typed,
                    fmt::join(usual_event_names(), ", "));
            else if (std::ranges::count(core, name) == 0)
                core.push_back(name);
        }
    }
    const bool names_rdt_event = events != none;
    if (!names_rdt_event) events = Events{};
    events.core = std::move(core);
    return ChosenEvents{std::move(events), names_rdt_event};
}

std::string name_of_path(std::string_view path) {
    std::string name =
        (std::filesystem::path("/" + std::string(trim(path))) / "").lexically_normal();
    // Beside cgroup v1, systemd mounts v2 here. On other hosts, this could be a cgroup.
    constexpr std::string_view kHybridMount = "/sys/fs/cgroup/unified/";
    if (std::error_code unknown;
        name.starts_with(kHybridMount) &&
        !std::filesystem::exists("/sys/fs/cgroup/cgroup.controllers", unknown))
        name.erase(0, kHybridMount.size() - 1);
    for (const std::string_view mount : {"/sys/fs/cgroup/", "/sys/fs/resctrl/"})
        if (name.starts_with(mount)) name.erase(0, mount.size() - 1);
    const size_t first = name.find_first_not_of('/');
    if (first == std::string::npos) return "/";
    return printable(name.substr(first, name.find_last_not_of('/') + 1 - first));
}

}  // namespace rdt
