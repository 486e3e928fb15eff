#include "cli/defaults.h"

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "cli/targets.h"
#include "cli/values.h"

namespace rdt {
namespace {

constexpr uint64_t kVictimIntervalNs = 500 * kMillisecond;

// Services and containers where systemd, Docker and Kubernetes put them, and whatever else is at
// the top of the hierarchy. No two of these overlap.
std::vector<std::string> services_and_containers() {
    const std::map<std::string, std::vector<std::string>> parents = {
        {"system.slice", {"*.service", "*.scope", "*.slice"}},
        {"machine.slice", {"*"}},
        {"user.slice", {"*"}},
        {"docker", {"*"}},
        {"kubepods", {"pod*", "b*/pod*"}},
        {"kubepods.slice", {"kubepods-pod*", "kubepods-b*/*"}},
    };
    std::vector<std::string> globs;
    bool known_layout = false;
    for (const auto& top : subdirectories("/sys/fs/cgroup").value_or(std::vector<Subdirectory>())) {
        const auto parent = parents.find(top.name);
        if (parent != parents.end()) {
            known_layout = true;
            for (const std::string& child : parent->second) globs.push_back(top.name + '/' + child);
        } else if (!top.name.ends_with(".mount")) {
            globs.emplace_back();
            for (const char c : top.name)
                globs.back() += std::string_view("*?[\\").find(c) == std::string_view::npos
                                    ? std::string{c}
                                    : std::string{'\\', c};
        }
    }
    return known_layout ? globs : std::vector<std::string>{"*"};
}

Result<> complete_targets(Options& options) {
    Request& request = options.request;
    if (options.target_flags.empty() && request.cgroup_globs.empty() && options.command.empty()) {
        if (options.verb == Verb::kTop && !options.split_lists)
            request.cgroup_globs = services_and_containers();
        else if (options.verb != Verb::kServe)
            options.target_flags.push_back({TargetKind::kSystem});
    }
    const auto is_list = [](const TargetFlag& it) {
        return it.kind != TargetKind::kCgroup && it.kind != TargetKind::kResctrlGroup &&
               it.kind != TargetKind::kComm;
    };
    if (options.split_lists && std::ranges::none_of(options.target_flags, is_list))
        return fail_usage("-A has no list to split; use it with -a, -C, -p or -t");

    request.events = TRY(parse_events(options.event_names));
    request.targets = TRY(make_targets(options));
    for (std::string& pin : request.pins) pin = TRY(find_monitor(request, pin));
    return {};
}

Result<> complete_victim(Options& options) {
    Request& request = options.request;
    options.victim = TRY(find_monitor(request, options.victim));
    if (!request.counters) return fail_usage("--victim needs counters; leave out --no-counters");
    if (!request.events.total && !request.events.local)
        return fail_usage("--victim ranks by traffic; add mbm_total_bytes to -e");
    if (std::ranges::count(request.pins, options.victim) == 0)
        request.pins.push_back(options.victim);
    if (request.interval_ns == 0) {
        request.interval_ns = kVictimIntervalNs;
        options.summary_only = true;
    }
    return {};
}

Result<> check_output(const Options& options, FormatName format) {
    const bool csv = format == FormatName::kCsv || format == FormatName::kPqosCsv;
    if (csv && !options.victim.empty())
        return fail_usage("CSV has no place for suspects; use --victim with a table or JSON");
    if (csv && options.log)
        return fail_usage("CSV has no place for conflicts; use a table or JSON");
    if (format == FormatName::kPqosCsv && (options.split != Split::kNone || options.summary_only))
        return fail_usage("pqos-csv has one row per monitor and interval; use --format csv");
    if (options.verb == Verb::kRecord && options.output.empty())
        return fail_usage("record needs a file; add -o FILE");
    if (options.range.from_ns >= options.range.to_ns)
        return fail_usage("--to must be later than --from");
    if (options.user_quota && !options.allow_users)
        return fail_usage("--user-quota has no effect alone; add --allow-users");
    return {};
}

}  // namespace

Result<> complete_options(Options& options) {
    const Verb verb = options.verb;
    if (verb == Verb::kRecord) options.format = FormatName::kJson;
    if (verb == Verb::kTrace) options.log = true;
    const FormatName format = options.format.value_or(FormatName::kTable);
    TRY(check_output(options, format));
    if (verb == Verb::kReport || verb == Verb::kStatus || verb == Verb::kAudit ||
        verb == Verb::kDoctor)
        return {};

    Request& request = options.request;
    TRY(complete_targets(options));
    request.owners = verb == Verb::kTop || verb == Verb::kRecord;
    if (request.interval_ns == 0 && (request.owners || format == FormatName::kPqosCsv))
        request.interval_ns = kSecond;
    if (!options.victim.empty()) TRY(complete_victim(options));

    // Beside a monitor of the whole machine, nothing would be left for (other).
    const bool covered = std::ranges::any_of(request.targets, [](const Target& it) {
        return it.kind == TargetKind::kSystem || (it.kind == TargetKind::kCpu && it.ids.empty());
    });
    request.other = verb != Verb::kServe && !covered &&
                    (format == FormatName::kTable || request.owners || !options.victim.empty());
    return {};
}

}  // namespace rdt
