// Follows the names of pods and containers, which may come late or not at all. A runtime may create
// a cgroup before it writes down the name. A hidden monitor counts such a cgroup from its birth,
// and appears in the output once it has a name, or once it has waited long enough to go by its id.
#include <algorithm>

#include "base/text.h"
#include "engine/steps.h"

namespace rdt {
namespace {

constexpr uint64_t kLongestWaitNs = 10 * kSecond;

// Whether a hidden monitor should stop waiting for its name. A run with intervals waits less,
// because the monitor's samples are held back meanwhile.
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

// The patterns that match the monitor by its new name. There are none if that name is taken.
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

// If the monitor has already appeared under its id, the output shows that one ending and a new one
// beginning. It keeps its RMID.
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

// Hands the cgroup to the monitors that its new name matches. They count it from the last round.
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

// Tells the monitor's run why its name could not be read, once for each monitor. A hidden monitor
// may never appear in the output, so its event has no monitor, and the text names the cgroup.
void report_unreadable_name(State& state, Monitor& monitor) {
    const Identity& identity = monitor.identity;
    if (identity.unreadable.empty() || std::exchange(monitor.reported_unreadable_name, true))
        return;
    state.runs.at(monitor.run)
        .outbox.emplace_back(Event{
            EventKind::kNameUnreadable, monitor.hidden() ? "" : monitor.info.name, state.now_ns,
            fmt::format("the name of the {} in the cgroup {} is unknown: {}",
                        identity.lacks_pod() ? "pod" : "container", printable(identity.path),
                        printable(identity.unreadable))});
}

// Renames, shows or ends a monitor after its name was looked up. Returns whether it has ended.
bool settle_name(State& state, Machine& machine, Monitor& monitor, Found& found, bool was_nameless,
                 bool closing) {
    const Run& run = state.runs.at(monitor.run);
    const bool named = !is_nameless(monitor.identity, found.named_as);
    if (named ? !was_nameless : !monitor.hidden()) return false;
    // Nothing is lost while the cgroup is empty, so the wait for its name has not begun.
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

    // What the monitor has counted is in no other monitor, not even in "(other)". So it appears
    // before it ends, if the run needs those bytes.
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
        if (!lacking || monitor->start_ns == 0 || closing.value_or(monitor->run) != monitor->run)
            continue;
        const bool last_chance = monitor->hidden() && (closing || monitor->end_ns != 0);
        if (!last_chance && (closing || state.now_ns < monitor->look_up_ns)) {
            report_unreadable_name(state, *monitor);  // a short run has only its first look-up
            continue;
        }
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
        report_unreadable_name(state, monitor);
        if (monitor.found &&
            settle_name(state, machine, monitor, *monitor.found, nameless, closing.has_value()))
            over.push_back(monitor.id);
    }
    return over;
}

}  // namespace rdt
