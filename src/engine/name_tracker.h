// Follows the names of pods and containers, which may come late or not at all.
//
// A runtime may create a cgroup before it writes down the name. A hidden monitor counts such a
// cgroup from its birth. It appears in the output once it has a name, or once it has waited long
// enough to go by its id.
#pragma once

#include "engine/reporter.h"

namespace rdt {

class NameTracker {
public:
    NameTracker(const EngineTime& time, Host& host, MonitorTable& monitors, Labels& labels,
                MonitorFactory& factory, PatternMatcher& patterns, Reporter& reporter)
        : time_(time),
          host_(host),
          monitors_(monitors),
          labels_(labels),
          factory_(factory),
          patterns_(patterns),
          reporter_(reporter) {}

    // Looks up the names that are due, and returns the monitors that have ended as a result. Call
    // it just after a round that read occupancy. With `closing`, only that run's monitors are
    // looked at, and none of them waits any longer.
    Monitors follow(std::optional<RunId> closing = {});

private:
    bool settle(Monitor& monitor, PatternOrigin& origin, bool was_nameless, bool closing);
    [[nodiscard]] bool has_waited(const Monitor& monitor, const PatternOrigin& origin) const;
    [[nodiscard]] PatternOrigin match_again(const Monitor& monitor, PatternKind kind,
                                            const std::string& name) const;
    void show(Monitor& monitor, PatternOrigin& origin);
    void rename(Monitor& monitor, PatternOrigin origin, const std::string& name);
    void pass_on(const Monitor& monitor);
    void report_unreadable_name(Monitor& monitor);

    const EngineTime& time_;
    Host& host_;
    MonitorTable& monitors_;
    Labels& labels_;
    MonitorFactory& factory_;
    PatternMatcher& patterns_;
    Reporter& reporter_;
};

}  // namespace rdt
