#include "engine/pattern_matcher.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "machine/cgroup_tree.h"

namespace rdt {

Result<> PatternMatcher::clean_patterns(RunId run) {
    const std::string mount = TRY(host_.cgroup_mount());
    for (Pattern& pattern : monitors_.run(run).request.patterns) {
        if (!pattern.by_path()) continue;
        const auto glob = path_within(mount, pattern.glob);
        if (!glob) return fail_usage("the pattern '{}' leads out of {}", pattern.glob, mount);
        pattern.glob = *glob;
    }
    return {};
}

std::vector<PatternMatcher::Claim> PatternMatcher::claims_on(const Run& run,
                                                             const Identity& identity) {
    std::vector<Claim> claims;
    for (size_t index = 0; index < run.request.patterns.size(); index++) {
        const Pattern& pattern = run.request.patterns[index];
        const Match matched = match(pattern, identity);
        if (matched == Match::kNo) continue;
        const std::string name = name_as(identity, pattern.kind);
        auto claim = std::ranges::find(claims, name, &Claim::name);
        if (claim == claims.end()) claim = claims.insert(claim, {name, {pattern.kind}});
        if (matched == Match::kYes) claim->origin.add(index, pattern);
    }
    return claims;
}

// Two runtimes, or two users, can each have a container of the same name at the same time.
bool PatternMatcher::is_same_workload(const Monitor& monitor, const Identity& identity) const {
    if (!monitor.origin || monitor.origin->named_as == PatternKind::kCgroup) return false;
    const Identity& known = monitor.identity;
    // Some runtimes give a pod one cgroup for each of its containers.
    if (known.is_pod && identity.is_pod && known.pod_uid == identity.pod_uid) return true;
    return known.is_pod == identity.is_pod && known.is_container == identity.is_container &&
           (!identity.pod.empty() || labels_.live_paths(monitor).empty());
}

// Returns null if a monitor of that name covers the cgroup already. A different workload of the
// same name gets "#2" added to it.
Result<Monitor*> PatternMatcher::add_claim(RunId id, const Identity& identity, Claim claim,
                                           uint64_t since_ns) {
    Run& run = monitors_.run(id);
    std::string name = claim.name;
    for (int copy = 2; run.by_name.contains(printable(name)) || name == kOtherMonitor; copy++) {
        const auto taken = run.by_name.find(printable(name));
        name = fmt::format("{}#{}", claim.name, copy);
        if (taken == run.by_name.end()) continue;
        Monitor& monitor = monitors_[taken->second];
        const bool covers = monitor.paths.contains(identity.path);
        if (!covers && !is_same_workload(monitor, identity)) continue;
        for (const size_t index : claim.origin.patterns) {
            run.matches.emplace(index, monitor.id);
            if (monitor.origin) monitor.origin->add(index, run.request.patterns[index]);
        }
        labels_.reconsider(monitor);
        if (covers) return nullptr;
        labels_.add_path(monitor, identity.path);
        factory_.describe(monitor, identity);
        return &monitor;
    }

    // A monitor that has no name yet is hidden until it gets one. The header of a run cannot wait
    // for that, so at the start a sure match goes by its id.
    if (is_nameless(identity, claim.origin.named_as) &&
        (run.started() || claim.origin.patterns.empty()))
        claim.origin.hidden_since_ns = time_.now_ns();
    Monitor& monitor = *TRY(factory_.add_match(id, name, identity, claim.origin));
    for (const size_t index : claim.origin.patterns) run.matches.emplace(index, monitor.id);
    if (!run.started()) return &monitor;
    monitor.start_ns = monitor.occupancy_ns = std::max(since_ns, run.start_ns);
    factory_.announce(monitor);
    return &monitor;
}

Result<std::vector<Monitor*>> PatternMatcher::match_cgroup(RunId id, const Identity& identity,
                                                           uint64_t since_ns) {
    const Run& run = monitors_.run(id);
    std::vector<Monitor*> matched;
    for (const Claim& claim : claims_on(run, identity)) {
        const Result<Monitor*> added = add_claim(id, identity, claim, since_ns);
        if (!added && !run.started()) return Failure(added.error());
        if (!added)
            monitors_.notify_run(id, {.kind = EventKind::kMonitorRefused,
                                      .monitor = printable(claim.name),
                                      .detail = added.error().message});
        if (added && *added != nullptr) matched.push_back(*added);
    }
    return matched;
}

Result<> PatternMatcher::match_all(RunId id, const std::function<void(Monitor&)>& on_match) {
    const std::vector<Pattern>& patterns = monitors_.run(id).request.patterns;
    // A glob of paths needs only a part of the hierarchy to be listed. A name can be anywhere.
    std::vector<std::optional<std::string>> globs;
    for (const Pattern& pattern : patterns) globs.emplace_back(pattern.glob);
    if (!std::ranges::all_of(patterns, &Pattern::by_path)) globs = {std::nullopt};
    for (const std::optional<std::string>& glob : globs)
        for (const Identity& identity : TRY(list_cgroups(host_, glob))) {
            const Result<uint64_t> cgroup = host_.cgroup_id(identity.path);
            if (cgroup.failed_with(ErrorKind::kNotFound)) continue;
            TRY(cgroup);
            for (Monitor* monitor : TRY(match_cgroup(id, identity, time_.round_ns()))) {
                TRY(labels_.bind_path(identity.path, *cgroup));
                if (on_match) on_match(*monitor);
            }
        }
    return {};
}

std::vector<Pattern> PatternMatcher::unmatched(const Run& run) const {
    const auto has_cgroup = [&](const std::pair<size_t, MonitorId>& it) {
        return !labels_.live_paths(monitors_[it.second]).empty();
    };
    std::vector<Pattern> found;
    for (size_t index = 0; index < run.request.patterns.size(); index++)
        // The patterns for workloads are rdt-trace's own defaults, so the user is not told of them.
        if (run.request.patterns[index].kind != PatternKind::kWorkload &&
            std::none_of(run.matches.lower_bound({index, 0}),
                         run.matches.lower_bound({index + 1, 0}), has_cgroup))
            found.push_back(run.request.patterns[index]);
    return found;
}

void PatternMatcher::warn_of_unmatched(RunId id) {
    // Each hint compares a pattern with every cgroup, so more of them would delay the start.
    constexpr size_t kMostHints = 16;
    const std::vector<Pattern> patterns = unmatched(monitors_.run(id));
    if (patterns.empty()) return;
    const auto cgroups = list_cgroups(host_, std::nullopt);
    for (size_t hints = 0; const Pattern& pattern : patterns) {
        std::string hint = cgroups && hints++ < kMostHints ? suggest(pattern, *cgroups) : "";
        if (pattern.by_path() && host_.in_cgroup_v1(pattern.glob)) hint = kNotCgroupV1;
        monitors_.notify_run(id,
                             {.kind = EventKind::kNoMatch,
                              .detail = fmt::format("{} matches nothing yet{}{}", flag_of(pattern),
                                                    hint.empty() ? "" : "; ", hint)});
    }
}

}  // namespace rdt
