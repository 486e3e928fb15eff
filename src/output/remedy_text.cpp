#include "output/remedy_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "output/notes.h"
#include "output/phrases.h"
#include "records/identity.h"

namespace rdt {
namespace {

using Json = nlohmann::ordered_json;

// The command may be run on another machine, and a host with cgroup v1 mounts v2 elsewhere.
constexpr std::string_view kCgroupRoot = R"sh("$(findmnt -fnt cgroup2 -o TARGET)")sh";
constexpr std::string_view kCpuRootOfV1 = R"sh("$(findmnt -fnt cgroup -O cpu -o TARGET)")sh";
constexpr std::string_view kEnableController = "echo +cpu > ";

std::string in_cgroups(const std::string& path) {
    return std::string(kCgroupRoot) + shell_word(path);
}

std::string in_cpus(double cpus) { return fmt::format("{:g} CPU{}", cpus, cpus == 1 ? "" : "s"); }

std::string name_of_cgroup(const std::string& cgroup) {
    const std::string unit = identify(cgroup).unit;
    return unit.empty() ? cgroup : unit;
}

std::string set_property(const std::string& unit, const std::string& assignment) {
    return fmt::format("systemctl set-property {}{} {}", unit.starts_with('-') ? "-- " : "",
                       shell_word(unit), assignment);
}

// systemd would overwrite a unit's files, so a unit is changed through systemd.
std::vector<std::string> set_cpu_file(const std::string& cgroup, bool needs_controller,
                                      const std::string& property, std::string_view file,
                                      const std::string& value) {
    if (const std::string unit = identify(cgroup).unit; !unit.empty())
        return {set_property(unit, property)};
    std::vector<std::string> commands;
    std::string folder;
    for (const std::string_view name : split(cgroup, "/")) {
        if (needs_controller)
            commands.push_back(std::string(kEnableController) +
                               in_cgroups(folder + "/cgroup.subtree_control"));
        folder += fmt::format("/{}", name);
    }
    commands.push_back(fmt::format("echo {} > {}", shell_word(value),
                                   in_cgroups(fmt::format("{}/{}", folder, file))));
    return commands;
}

Advice advise(const RaiseWeight& it) {
    return {fmt::format("raise the CPU weight of {} from {} to {}{}", name_of_cgroup(it.cgroup),
                        it.from ? std::to_string(*it.from) : "the default of 100", it.to,
                        it.of_ancestor ? " (a weight counts only among sibling cgroups)" : ""),
            set_cpu_file(it.cgroup, it.needs_controller, fmt::format("CPUWeight={}", it.to),
                         "cpu.weight", std::to_string(it.to))};
}

std::vector<std::string> set_quota(const SetQuota& it) {
    const uint64_t period_us = it.period_ns / 1000;
    const std::string quota_us = fmt::format("{:.0f}", it.cpus * static_cast<double>(period_us));
    if (it.on_v1 && identify(it.cgroup).unit.empty())
        return {fmt::format("echo {} > {}{}", quota_us, kCpuRootOfV1,
                            shell_word(fmt::format("/{}/cpu.cfs_quota_us", it.cgroup)))};
    return set_cpu_file(it.cgroup, it.needs_controller,
                        fmt::format("CPUQuota={:.0f}%", 100 * it.cpus), "cpu.max",
                        fmt::format("{} {}", quota_us, period_us));
}

Advice advise(const SetQuota& it) {
    return {it.culprit ? fmt::format("limit {} to {}", *it.culprit, in_cpus(it.cpus))
                       : fmt::format("raise the quota of {} to {}", name_of_cgroup(it.cgroup),
                                     in_cpus(it.cpus)),
            set_quota(it)};
}

// A strategic merge patch finds a container by its name. Without one, a JSON patch goes by
// position.
Advice advise(const ResizePod& it) {
    Json resources = Json::object();
    Json operations = Json::array();
    for (const auto& [kind, cpus] : {std::pair("requests", it.request), {"limits", it.limit}}) {
        if (!cpus) continue;
        const std::string amount = fmt::format("{:.0f}m", 1000 * *cpus);
        resources[kind]["cpu"] = amount;
        operations.push_back({{"op", "add"},
                              {"path", fmt::format("/spec/containers/0/resources/{}/cpu", kind)},
                              {"value", amount}});
    }
    Json patch = operations;
    if (it.container) {
        patch = Json::object();
        patch["spec"]["containers"].push_back({{"name", *it.container}, {"resources", resources}});
    }
    const char* what = it.limit ? "limit" : "request";
    return {fmt::format("raise the CPU {} of {} to {}, here and in the pod's manifest",
                        it.request && it.limit ? "request and limit" : what,
                        it.container ? "container " + *it.container
                                     : "its container (the command takes the first, number 0)",
                        in_cpus(it.limit.value_or(it.request.value_or(0)))),
            {fmt::format("kubectl -n {} patch {} --subresource resize {}-p {}",
                         shell_word(it.pod_namespace), shell_word("pod/" + it.pod),
                         it.container ? "" : "--type json ",
                         shell_word(patch.dump(-1, ' ', false, Json::error_handler_t::replace)))}};
}

std::string escape_regex(std::string_view text) {
    std::string escaped;
    for (const char c : text) {
        if (std::string_view(R"(\^$.|?*+()[{)").find(c) != std::string_view::npos) escaped += '\\';
        escaped += c;
    }
    return escaped;
}

// taskset needs no controller, so it also works where cgroup v1 has them all. advice_for() writes
// one clause for all the moves.
Advice advise(const MoveCulprit& it) {
    const MonitorInfo& culprit = it.culprit;
    const std::string cpus = format_cpu_list(it.cpus);
    Advice advice;
    const std::string each = " | xargs -rn1 taskset -pc " + cpus;
    if (culprit.kind == TargetKind::kCgroup) {
        const std::string unit = identify(culprit.target).unit;
        advice.commands = {!unit.empty()
                               ? set_property(unit, "AllowedCPUs=" + cpus)
                               : fmt::format("find {} -name cgroup.threads -exec cat {{}} +{}",
                                             in_cgroups('/' + culprit.target), each)};
    } else if (culprit.kind == TargetKind::kComm) {
        advice.commands = {"pgrep -wx -- " + shell_word(escape_regex(culprit.target)) + each};
    } else {
        for (const std::string_view id : split(culprit.target, ","))
            advice.commands.push_back(fmt::format("taskset -{}pc {} {}",
                                                  culprit.kind == TargetKind::kThread ? "" : "a",
                                                  cpus, shell_word(id)));
    }
    return advice;
}

}  // namespace

Advice advice_for(const std::vector<Remedy>& remedies) {
    Advice all;
    std::vector<std::string> steps;
    std::map<std::vector<int>, std::vector<std::string>> moved_to;
    for (const Remedy& remedy : remedies) {
        Advice advice = std::visit([](const auto& it) { return advise(it); }, remedy);
        if (std::ranges::any_of(advice.commands, has_escaped_byte)) continue;
        if (const auto* move = std::get_if<MoveCulprit>(&remedy))
            moved_to[move->cpus].push_back(move->culprit.kind == TargetKind::kComm
                                               ? "every task named " + move->culprit.target
                                               : move->culprit.name);
        else
            steps.push_back(std::move(advice.what));
        for (std::string& line : advice.commands)
            if (std::ranges::count(all.commands, line) == 0)
                all.commands.push_back(std::move(line));
    }
    for (const auto& [cpus, names] : moved_to)
        steps.push_back(fmt::format("move {} to CPU{} {}", listed(names),
                                    cpus.size() == 1 ? "" : "s", format_cpu_list(cpus)));
    all.what = listed(steps, steps.size());
    if (std::ranges::any_of(
            all.commands, [](const std::string& it) { return it.starts_with(kEnableController); }))
        all.what += " (the cpu files need that controller on cgroup v2)";
    return all;
}

}  // namespace rdt
