#include "engine/name_tracker.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace rdt {
namespace {

// How long a monitor stays hidden. A longer wait shows fewer containers by their ids, but holds
// their figures back for longer. A run with samples minds that more.
constexpr uint64_t kLongestWaitNs = 10 * kSecond;
constexpr uint64_t kLongestWaitWithSamplesNs = 2 * kSecond;

}  // namespace

Monitors NameTracker::follow(std::optional<RunId> closing) {
    const uint64_t now_ns = time_.now_ns();
    std::vector<Monitor*> due;
    std::vector<Identity> identities;
    for (Monitor* monitor : monitors_.all()) {
        const bool lacking = monitor->identity.lacks_pod() || monitor->identity.lacks_container();
        if (!lacking || !monitor->started() || closing.value_or(monitor->run) != monitor->run)
            continue;
        const bool last_chance = monitor->hidden() && (closing || monitor->end_ns != 0);
        if (!last_chance && (closing || now_ns < monitor->next_look_up_ns)) {
            report_unreadable_name(*monitor);  // A short run has only the look-up at its start.
            continue;
        }
        // The longer a name has been missing, the less often it is looked for.
        const uint64_t age_ns = monitor->hidden() ? 0 : now_ns - monitor->start_ns;
        monitor->next_look_up_ns = now_ns + std::clamp(age_ns / 4, kSecond / 10, kLongestWaitNs);
        due.push_back(monitor);
        identities.push_back(monitor->identity);
    }
    if (!due.empty()) host_.look_up_names(identities);

    Monitors ended;
    for (size_t i = 0; i < due.size(); i++) {
        Monitor& monitor = *due[i];
        const bool nameless =
            monitor.origin && is_nameless(monitor.identity, monitor.origin->named_as);
        factory_.describe(monitor, identities[i]);
        report_unreadable_name(monitor);
        if (monitor.origin && settle(monitor, *monitor.origin, nameless, closing.has_value()))
            ended.push_back(monitor.id);
    }
    return ended;
}

// Renames, shows or ends a monitor after its name was looked up. Returns whether it has ended.
bool NameTracker::settle(Monitor& monitor, PatternOrigin& origin, bool was_nameless, bool closing) {
    const Run& run = monitors_.run(monitor.run);
    const bool named = !is_nameless(monitor.identity, origin.named_as);
    if (named ? !was_nameless : !monitor.hidden()) return false;
    // Nothing is lost while the cgroup is empty, so the wait for its name has not begun.
    if (!named && monitor.last_ran_ns == 0 && origin.patterns.empty())
        origin.hidden_since_ns = time_.now_ns();
    if (!named && !closing && !has_waited(monitor, origin)) return false;
    const std::string name = printable(name_as(monitor.identity, origin.named_as));
    if (PatternOrigin again = match_again(monitor, origin.named_as, name);
        !again.patterns.empty() && (monitor.hidden() || monitor.end_ns == 0)) {
        rename(monitor, std::move(again), name);
        return false;
    }
    if (!named && !origin.patterns.empty()) {
        show(monitor, origin);
        return false;
    }

    // What the monitor has counted is in no other monitor, not even in "(other)". So it appears
    // before it ends, if the run needs those bytes.
    const bool wanted = std::ranges::any_of(run.request.patterns, [&](const Pattern& pattern) {
        return !pattern.by_path() && match(pattern, monitor.identity) == Match::kYes;
    });
    if (monitor.hidden() && monitor.last_ran_ns != 0 && (wanted || run.request.other))
        show(monitor, origin);
    reporter_.report_monitor_end(monitor,
                                 named ? "its name is known now: " + name
                                       : "no runtime has named it, so it matches no pattern");
    if (named && !closing) pass_on(monitor);
    return true;
}

bool NameTracker::has_waited(const Monitor& monitor, const PatternOrigin& origin) const {
    const bool holds_back_samples = monitors_.run(monitor.run).sampled && !origin.patterns.empty();
    const uint64_t wait_ns = holds_back_samples ? kLongestWaitWithSamplesNs : kLongestWaitNs;
    return monitor.end_ns != 0 || time_.now_ns() >= origin.hidden_since_ns + wait_ns;
}

// The patterns that match the monitor by its new name. There are none if that name is taken.
PatternOrigin NameTracker::match_again(const Monitor& monitor, PatternKind kind,
                                       const std::string& name) const {
    const Run& run = monitors_.run(monitor.run);
    PatternOrigin origin{kind};
    if (run.by_name.contains(name) || name == kOtherMonitor) return origin;
    for (size_t index = 0; index < run.request.patterns.size(); index++)
        if (const Pattern& pattern = run.request.patterns[index];
            match(pattern, monitor.identity) == Match::kYes &&
            printable(name_as(monitor.identity, pattern.kind)) == name)
            origin.add(index, pattern);
    return origin;
}

void NameTracker::show(Monitor& monitor, PatternOrigin& origin) {
    origin.hidden_since_ns = 0;
    origin.was_hidden = true;
    labels_.reconsider(monitor);
    factory_.announce(monitor);
}

// If the monitor has already appeared under its id, the output shows that one ending and a new one
// beginning. It keeps its RMID.
void NameTracker::rename(Monitor& monitor, PatternOrigin origin, const std::string& name) {
    if (!monitor.hidden()) {
        reporter_.report_monitor_end(monitor, "its name is known now: " + name);
        monitor.meter = {};
        monitor.waits.restart();
        monitor.locations.forget_runs();
        monitor.core = {};
        monitor.start_ns = time_.round_ns();
    }
    for (const size_t index : origin.patterns)
        monitors_.run(monitor.run).matches.emplace(index, monitor.id);
    monitors_.rename(monitor, name);
    factory_.apply_pins(monitor);
    factory_.describe(monitor, monitor.identity);
    show(monitor, monitor.origin.emplace(std::move(origin)));
}

// Hands the cgroup to the monitors that its new name matches. They count it from the last round.
void NameTracker::pass_on(const Monitor& monitor) {
    if (labels_.paths().at(monitor.identity.path).cgroup == 0) return;
    for (Monitor* successor :
         patterns_.match_cgroup(monitor.run, monitor.identity, time_.round_ns())
             .value_or(std::vector<Monitor*>())) {
        successor->end_ns = 0;
        if (monitor.had_members || monitor.footprint.elsewhere != Reason::kNone)
            factory_.note_late_attach(*successor);
    }
}

// Tells the monitor's run why its name could not be read, once for each monitor. A hidden monitor
// may never appear in the output, so its event has no monitor, and the text names the cgroup.
void NameTracker::report_unreadable_name(Monitor& monitor) {
    const Identity& identity = monitor.identity;
    if (identity.unreadable.empty() || std::exchange(monitor.reported_unreadable_name, true))
        return;
    monitors_.notify_run(
        monitor.run,
        {.kind = EventKind::kNameUnreadable,
         .monitor = monitor.hidden() ? "" : monitor.info.name,
         .detail = fmt::format("the name of the {} in the cgroup {} is unknown: {}",
                               identity.lacks_pod() ? "pod" : "container", printable(identity.path),
                               printable(identity.unreadable))});
}

}  // namespace rdt
