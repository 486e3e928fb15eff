// Names that come late. A runtime may make a cgroup before it writes down what that is for, so the
// cgroup is counted from its birth by a hidden monitor, which appears once it has a name.
#include <algorithm>

#include "base/text.h"
#include "engine/steps.h"

namespace rdt {
namespace {

constexpr uint64_t kLongestWaitNs = 10 * kSecond;

// Samples should not be held back for long, so there the id stands in sooner.
bool has_waited(const State& state, const Monitor& monitor, const Found& found) {
    const bool hurry = state.runs.at(monitor.run).sampled && !found.patterns.empty();
    return monitor.end_ns != 0 ||
           state.now_ns >= found.hidden_since_ns + (hurry ? 2 * kSecond : kLongestWaitNs);
}

void show(State& state, Monitor& monitor, Found& found) {
    found.hidden_since_ns = 0;
    found.overdue = true;
    announce_monitor(state, monitor);
}

// The patterns that match it by its new name; none if that name is taken.
Found found_anew(const State& state, const Monitor& monitor, PatternKind kind,
                 const std::string& name) {
    const Run& run = state.runs.at(monitor.run);
    Found found{kind};
    if (run.by_name.contains(name) || name == kOtherMonitor) return found;
    for (size_t index = 0; index < run.request.patterns.size(); index++)
        if (const Pattern& pattern = run.request.patterns[index];
            match(pattern, monitor.identity) == Match::kYes &&
            printable(name_as(monitor.identity, pattern.kind)) == name)
            found.add(index, pattern);
    return found;
}

// If it has been shown under its id, that monitor ends and a new one begins, with the same RMID.
void rename(State& state, Ledger& ledger, Monitor& monitor, Found found, const std::string& name) {
    Run& run = state.runs.at(monitor.run);
    if (!monitor.hidden()) {
        report_monitor_end(state, monitor, "its name is known now: " + name);
        monitor.meter = {};
        monitor.locations = monitor.all_locations = {};
        monitor.core.interval = monitor.core.total = {};
        monitor.start_ns = state.round_ns;
    }
    for (const size_t index : found.patterns) run.matches.emplace(index, monitor.id);
    run.by_name.erase(std::exchange(monitor.info.name, name));
    run.by_name[name] = monitor.id;
    if (is_pinned(run.request, name, found)) {
        monitor.info.pinned = true;
        monitor.priority = Priority::kPinned;
    }
    describe(state, ledger, monitor, monitor.identity);
    show(state, monitor, monitor.found.emplace(std::move(found)));
}

// From the last round on, the cgroup counts for the monitors that its name matches.
void pass_on(State& state, Machine& machine, const Monitor& monitor) {
    const std::string& path = monitor.identity.path;
    if (state.labels.paths.at(path).cgroup == 0) return;
    for (Monitor* heir : add_matches(state, machine, monitor.run, monitor.identity, state.round_ns)
                             .value_or(std::vector<Monitor*>())) {
        heir->end_ns = 0;
        if (monitor.had_members || monitor.footprint.elsewhere != Reason::kNone)
            heir->footprint = {.elsewhere = Reason::kLateAttach,
                               .first_serial = state.groups.next_serial()};
        heir->core.born_ns = state.round_ns;
        std::ignore = open_core_counters(state, machine, *heir);
    }
}

// Returns whether the monitor is over.
bool settle_name(State& state, Machine& machine, Monitor& monitor, Found& found, bool was_nameless,
                 bool closing) {
    const Run& run = state.runs.at(monitor.run);
    const bool named = !is_nameless(monitor.identity, found.named_as);
    if (named ? !was_nameless : !monitor.hidden()) return false;
    // Nothing is lost while it is empty, so the wait for its name has not begun.
    if (!named && monitor.ran_ns == 0 && found.patterns.empty())
        found.hidden_since_ns = state.now_ns;
    if (!named && !closing && !has_waited(state, monitor, found)) return false;
    const std::string name = printable(name_as(monitor.identity, found.named_as));
    if (Found anew = found_anew(state, monitor, found.named_as, name);
        !anew.patterns.empty() && (monitor.hidden() || monitor.end_ns == 0)) {
        rename(state, *machine.ledger, monitor, std::move(anew), name);
        return false;
    }
    if (!named && !found.patterns.empty()) {
        show(state, monitor, found);
        return false;
    }

    // What it has counted is in no other monitor, not even in "(other)".
    const bool wanted = std::ranges::any_of(run.request.patterns, [&](const Pattern& pattern) {
        return !pattern.by_path() && match(pattern, monitor.identity) == Match::kYes;
    });
    if (monitor.hidden() && monitor.ran_ns != 0 && (wanted || run.request.other))
        show(state, monitor, found);
    report_monitor_end(
        state, monitor,
        named ? "its name is known now: " + printable(name_as(monitor.identity, found.named_as))
              : "no runtime has named it, so it matches no pattern");
    if (named && !closing) pass_on(state, machine, monitor);
    return true;
}

}  // namespace

Monitors follow_names(State& state, Machine& machine, std::optional<RunId> closing) {
    std::vector<Monitor*> due;
    std::vector<Identity> identities;
    for (Monitor* monitor : state.monitors) {
        const bool lacking = monitor->identity.lacks_pod() || monitor->identity.lacks_container();
        const bool last_chance = monitor->hidden() && (closing || monitor->end_ns != 0);
        if (!lacking || monitor->start_ns == 0 || closing.value_or(monitor->run) != monitor->run ||
            (!last_chance && (closing || state.now_ns < monitor->look_up_ns)))
            continue;
        const uint64_t age_ns = monitor->hidden() ? 0 : state.now_ns - monitor->start_ns;
        monitor->look_up_ns = state.now_ns + std::clamp(age_ns / 4, kSecond / 10, kLongestWaitNs);
        due.push_back(monitor);
        identities.push_back(monitor->identity);
    }
    if (!due.empty()) machine.host->look_up_names(identities);

    Monitors over;
    for (size_t i = 0; i < due.size(); i++) {
        Monitor& monitor = *due[i];
        const bool nameless =
            monitor.found && is_nameless(monitor.identity, monitor.found->named_as);
        describe(state, *machine.ledger, monitor, identities[i]);
        if (monitor.found &&
            settle_name(state, machine, monitor, *monitor.found, nameless, closing.has_value()))
            over.push_back(monitor.id);
    }
    return over;
}

}  // namespace rdt
