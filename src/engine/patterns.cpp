// Monitors for the cgroups that a run's patterns match. A unit, pod or container has one monitor,
// whichever cgroups it has over time.
#include <algorithm>

#include "base/text.h"
#include "engine/steps.h"
#include "machine/cgroup_tree.h"

namespace rdt {
namespace {

// The patterns that would give a cgroup one name.
struct Claim {
    std::string name;
    Found found;
};

std::vector<Claim> claims_on(const Run& run, const Identity& identity) {
    std::vector<Claim> claims;
    for (size_t index = 0; index < run.request.patterns.size(); index++) {
        const Pattern& pattern = run.request.patterns[index];
        const Match matched = match(pattern, identity);
        if (matched == Match::kNo) continue;
        const std::string name = name_as(identity, pattern.kind);
        auto claim = std::ranges::find(claims, name, &Claim::name);
        if (claim == claims.end()) claim = claims.insert(claim, {name, {pattern.kind}});
        if (matched == Match::kYes) claim->found.add(index, pattern);
    }
    return claims;
}

// Two runtimes, or two users, can each have a container of the same name.
bool is_same_workload(const State& state, const Monitor& monitor, const Identity& identity) {
    if (!monitor.found || monitor.found->named_as == PatternKind::kCgroup) return false;
    const Identity& known = monitor.identity;
    return known.is_pod == identity.is_pod && known.is_container == identity.is_container &&
           (!identity.pod.empty() || live_paths(state, monitor).empty());
}

Result<Monitor*> add_claim(State& state, Machine& machine, RunId id, const Identity& identity,
                           Claim claim, uint64_t since_ns) {
    Run& run = state.runs.at(id);
    std::string name = claim.name;
    for (int copy = 2; run.by_name.contains(printable(name)) || name == kOtherMonitor; copy++) {
        const auto taken = run.by_name.find(printable(name));
        name = fmt::format("{}#{}", claim.name, copy);
        if (taken == run.by_name.end()) continue;
        Monitor& monitor = state.monitor(taken->second);
        const bool covers = monitor.paths.contains(identity.path);
        if (!covers && !is_same_workload(state, monitor, identity)) continue;
        for (const size_t index : claim.found.patterns) {
            run.matches.emplace(index, monitor.id);
            if (monitor.found) monitor.found->add(index, run.request.patterns[index]);
        }
        if (covers) return nullptr;
        add_path(state, monitor, identity.path);
        describe(state, *machine.ledger, monitor, identity);
        return &monitor;
    }

    // At the start there is a header to write, so an id will do.
    if (is_nameless(identity, claim.found.named_as) &&
        (run.start_ns != 0 || claim.found.patterns.empty()))
        claim.found.hidden_since_ns = state.now_ns;
    Monitor& monitor = *TRY(add_monitor(
        state, machine, id, {name, TargetKind::kCgroup, {}, identity.path}, claim.found));
    describe(state, *machine.ledger, monitor, identity);
    for (const size_t index : claim.found.patterns) run.matches.emplace(index, monitor.id);
    if (run.start_ns == 0) return &monitor;
    monitor.start_ns = monitor.levels_ns = std::max(since_ns, run.start_ns);
    announce_monitor(state, monitor);
    return &monitor;
}

}  // namespace

// A run that has yet to start fails; one that has, says so and goes on.
Result<std::vector<Monitor*>> add_matches(State& state, Machine& machine, RunId id,
                                          const Identity& identity, uint64_t since_ns) {
    Run& run = state.runs.at(id);
    std::vector<Monitor*> monitors;
    for (const Claim& claim : claims_on(run, identity)) {
        const Result<Monitor*> added = add_claim(state, machine, id, identity, claim, since_ns);
        if (!added && run.start_ns == 0) return Failure(added.error());
        if (!added)
            run.outbox.emplace_back(Event{EventKind::kMonitorRefused, printable(claim.name),
                                          state.now_ns, added.error().message});
        if (added && *added != nullptr) monitors.push_back(*added);
    }
    return monitors;
}

Result<> find_matches(State& state, Machine& machine, RunId id, bool births_lost) {
    const std::vector<Pattern>& patterns = state.runs.at(id).request.patterns;
    std::vector<std::optional<std::string>> globs;
    for (const Pattern& pattern : patterns) globs.emplace_back(pattern.glob);
    if (!std::ranges::all_of(patterns, &Pattern::by_path)) globs = {std::nullopt};
    for (const std::optional<std::string>& glob : globs)
        for (const Identity& identity : TRY(list_cgroups(*machine.host, glob))) {
            const Result<uint64_t> cgroup = machine.host->cgroup_id(identity.path);
            if (!cgroup && cgroup.error().code == ENOENT) continue;
            TRY(cgroup);
            for (Monitor* monitor :
                 TRY(add_matches(state, machine, id, identity, state.round_ns))) {
                TRY(bind_path(state, identity.path, *cgroup));
                std::ignore = open_core_counters(state, machine, *monitor);
                if (!births_lost) continue;
                monitor->end_ns = 0;
                monitor->unseen_until = kUntilCensus;
                monitor->core.missed = true;
            }
        }
    return {};
}

std::vector<Pattern> unmatched_patterns(const State& state, const Run& run) {
    std::vector<Pattern> unmatched;
    for (size_t index = 0; index < run.request.patterns.size(); index++) {
        const auto lives = [&](const std::pair<size_t, MonitorId>& it) {
            return !live_paths(state, state.monitor(it.second)).empty();
        };
        // Nobody typed the patterns of `top`.
        if (run.request.patterns[index].kind != PatternKind::kWorkload &&
            std::none_of(run.matches.lower_bound({index, 0}),
                         run.matches.lower_bound({index + 1, 0}), lives))
            unmatched.push_back(run.request.patterns[index]);
    }
    return unmatched;
}

void warn_of_unmatched(State& state, Machine& machine, RunId id) {
    constexpr size_t kMostHints = 16;  // each compares the pattern with every cgroup
    Run& run = state.runs.at(id);
    const std::vector<Pattern> unmatched = unmatched_patterns(state, run);
    if (unmatched.empty()) return;
    const auto cgroups = list_cgroups(*machine.host, std::nullopt);
    for (size_t hints = 0; const Pattern& pattern : unmatched) {
        std::string hint = cgroups && hints++ < kMostHints ? suggest(pattern, *cgroups) : "";
        if (pattern.by_path() && machine.host->in_cgroup_v1(pattern.glob)) hint = kNotCgroupV1;
        run.outbox.emplace_back(Event{EventKind::kNoMatch, "", state.now_ns,
                                      fmt::format("{} matches nothing yet{}{}", flag_of(pattern),
                                                  hint.empty() ? "" : "; ", hint)});
    }
}

}  // namespace rdt
