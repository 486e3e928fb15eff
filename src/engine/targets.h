// Turns a run's targets into monitors, and follows cgroups as they come and go.
#pragma once

#include <optional>

#include "engine/cells.h"

namespace rdt {

class Targets {
public:
    Targets(BpfLedger& ledger, Roster& roster, Labels& labels, Cells& cells, Groups& groups,
            const Domains& domains)
        : ledger_(ledger),
          roster_(roster),
          labels_(labels),
          cells_(cells),
          groups_(groups),
          domains_(domains) {}

    // The monitors do not count yet. On failure, some may have been added.
    Result<> add_run(Run& run);
    void remove(Monitors monitors);

    struct Changes {
        bool any = false;
        Monitors ended;  // their cgroups have gone; they are not removed yet
    };
    // Adds the monitors of new matches.
    Result<Changes> follow_cgroups();

private:
    Result<> check(const Request& request) const;
    Result<> add(Run& run, Target target, bool globbed);
    Result<> resolve(Monitor& monitor);
    Result<> add_matches(Run& run);
    Result<> open_core_counters(Monitor& monitor);
    Result<const CgroupFs*> cgroups();

    BpfLedger& ledger_;
    Roster& roster_;
    Labels& labels_;
    Cells& cells_;
    Groups& groups_;
    const Domains& domains_;
    std::optional<CgroupFs> cgroups_;
};

}  // namespace rdt
