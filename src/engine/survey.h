// Finds where every monitored thread and CPU is now, and tells monitors what others have done.
#pragma once

#include <set>
#include <vector>

#include "engine/cells.h"
#include "engine/pool.h"

namespace rdt {

// What rdt-trace may move: not what is in a foreign group, unless it is to be stolen.
struct Members {
    std::vector<Member> threads;
    std::vector<Member> cpus;
};

class Survey {
public:
    Survey(BpfLedger& ledger, Roster& roster, Labels& labels, Cells& cells, const Groups& groups,
           const Domains& domains, Pool& pool)
        : ledger_(ledger),
          roster_(roster),
          labels_(labels),
          cells_(cells),
          groups_(groups),
          domains_(domains),
          pool_(pool),
          origins_(ledger.cpus().size()),
          slotted_(ledger.cpus().size()) {}

    Result<Members> take(uint64_t round);

    // Whether a tagged thread was in mid-exit, so that no signal will tell when it is gone.
    [[nodiscard]] bool saw_dying() const { return saw_dying_; }

    // The CPUs that the engine has put in slots, so that losing one can be reported.
    void note_cpus();
    // Whether the ledger has seen a CPU change group since.
    [[nodiscard]] bool cpus_moved() const;

private:
    struct Findings {
        std::map<CellId, std::set<uint64_t>> holders;  // every cell that has members
        std::set<std::pair<CellId, uint64_t>> stolen;
    };

    [[nodiscard]] bool steals(const Monitors& monitors) const;
    Result<> place_thread(ledger_thread& thread, Members& members, Findings& findings);
    void place_cpu(int cpu, Members& members, Findings& findings);
    void settle_stale(const std::vector<ledger_thread>& census);
    void report(const Findings& findings, uint64_t round);

    BpfLedger& ledger_;
    Roster& roster_;
    Labels& labels_;
    Cells& cells_;
    const Groups& groups_;
    const Domains& domains_;
    Pool& pool_;
    bool saw_dying_ = false;
    std::vector<HomeId> origins_;    // by CPU
    std::vector<uint64_t> slotted_;  // by CPU: the inode of its slot
};

}  // namespace rdt
