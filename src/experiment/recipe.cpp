#include "experiment/recipe.h"

#include <fmt/format.h>

#include <algorithm>

#include "output/notes.h"

namespace rdt {
namespace {

// The prefix keeps it clear of resctrl's own names.
std::string class_name(std::string monitor) {
    std::ranges::replace_if(
        monitor, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '-');
    constexpr size_t kMaxLength = 200;
    return "for-" + monitor.substr(0, kMaxLength);
}

std::string list_threads(const MonitorInfo& target, const std::string& cgroup_root) {
    if (target.kind == TargetKind::kCgroup)
        return fmt::format("$(find {} -name cgroup.threads -exec cat {{}} +)",
                           shell_word(cgroup_root + '/' + target.target));
    if (target.kind == TargetKind::kThread)
        return fmt::to_string(fmt::join(split(target.target, ","), " "));
    return fmt::format("$(ps -L -o tid= -p {})", target.target);
}

}  // namespace

std::vector<std::string> other_limits(const CacheClass& origin) {
    std::vector<std::string> lines;
    for (const auto& [resource, values] : origin.schemata) {
        if (resource.starts_with("L3") || origin.exclusive) continue;
        std::vector<std::string> items;
        for (const auto& [id, value] : values) items.push_back(fmt::format("{}={}", id, value));
        lines.push_back(fmt::format("{}:{}", resource, fmt::join(items, ";")));
    }
    return lines;
}

void add_recipe(Curve& curve, const Partition& partition, const Classes& classes,
                const CacheClass& origin, const MonitorInfo& target,
                const std::string& cgroup_root) {
    const std::string& root = classes.all.front().folder;
    const std::string folder = root + '/' + class_name(curve.monitor);
    const auto put = [&](const std::string& line, const std::string& in) {
        curve.commands.push_back(fmt::format("echo '{}' > {}", line, shell_word(in + "/schemata")));
    };
    curve.commands.push_back("mkdir -p " + shell_word(folder));
    std::vector<std::string> own;
    own.reserve(classes.resources.size());
    for (const std::string& resource : classes.resources)
        own.push_back(fmt::format("{}:{}={:x}", resource, curve.l3, partition.window));
    curve.schemata = fmt::to_string(fmt::join(own, "\n"));
    for (const std::string& line : own) put(line, folder);
    if (origin.folder != root)
        for (const std::string& line : other_limits(origin)) put(line, folder);
    for (const auto& [setting, usual, value] : partition.others)
        if (value != usual && setting.folder != folder)
            put(fmt::format("{}:{}={:x}", setting.resource, setting.l3, value),
                printable(setting.folder));
    curve.commands.push_back(fmt::format("for t in {}; do echo $t > {}; done",
                                         list_threads(target, cgroup_root),
                                         shell_word(folder + "/tasks")));
}

}  // namespace rdt
