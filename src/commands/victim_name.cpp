#include "commands/victim_name.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/text.h"
#include "commands/values.h"
#include "records/identity.h"

namespace rdt {
namespace {

bool is_short_form(const std::string& typed, const std::string& name) {
    return is_short_for(typed, name) || name.ends_with('/' + typed + ".service");
}

}  // namespace

std::vector<std::string> monitors_named(const MonitorsByName& monitors, const std::string& typed) {
    const std::string path = name_of_path(typed);
    for (const std::string& name : {printable(trim(typed)), path})
        if (monitors.contains(name)) return {name};
    const auto ways = std::to_array<std::function<bool(const MonitorInfo&)>>({
        [&](const MonitorInfo& it) { return is_short_form(path, it.name); },
        // The recording may be of a machine that mounts its cgroups elsewhere than this one.
        [&](const MonitorInfo& it) {
            return it.kind == TargetKind::kCgroup &&
                   (it.target == path || "unified/" + it.target == path);
        },
        [&](const MonitorInfo& it) { return is_short_form(lowercase(path), lowercase(it.name)); },
    });
    std::vector<std::string> names;
    for (const auto& fits : ways) {
        for (const auto& [name, monitor] : monitors)
            if (fits(monitor)) names.push_back(name);
        if (!names.empty()) break;
    }
    return names;
}

Result<std::string> victim_in(const Header& header, MonitorsByName monitors,
                              const std::string& typed) {
    for (const MonitorInfo& it : header.monitors) monitors.try_emplace(it.name, it);
    const std::vector<std::string> names = monitors_named(monitors, typed);
    if (names.size() > 1)
        return fail_usage("'{}' could be {} or {}; give the whole name", name_of_path(typed),
                          names[0], names[1]);
    return names.empty() ? name_of_path(typed) : names.front();
}

void NameHints::observe(const Record& record) {
    if (const auto* header = std::get_if<Header>(&record))
        for (const MonitorInfo& it : header->monitors) add(it.name);
    if (const auto* event = std::get_if<Event>(&record); event != nullptr && event->added)
        add(event->added->name);
}

void NameHints::add(const std::string& name) {
    // More names would give a better hint in a recording with much churn, and cost memory.
    constexpr size_t kMostBytes = 256 << 10;
    constexpr size_t kBytesPerEntry = 64;
    if (bytes_ < kMostBytes && names_.insert(name).second) bytes_ += kBytesPerEntry + name.size();
}

Result<> NameHints::added_to(Result<> found, const std::string& victim) const {
    if (found) return found;
    std::vector<Identity> others;
    for (const std::string& name : names_)
        if (name != victim) others.push_back({.path = name});
    const std::string hint = suggest({PatternKind::kCgroup, victim}, others);
    std::string& message = found.error().message;
    if (!hint.empty()) message.insert(std::min(message.rfind("; "), message.size()), "; " + hint);
    return found;
}

}  // namespace rdt
