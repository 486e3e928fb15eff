// Reads the ledger, and works out from it what concerns the rest of the engine: slices for the
// sampler, conflicts and switches for the runs, and whether anyone has the wrong RMID.
#pragma once

#include <map>
#include <vector>

#include "engine/cells.h"
#include "engine/conflicts.h"

namespace rdt {

class Journal {
public:
    Journal(BpfLedger& ledger, Roster& roster, Cells& cells, const Groups& groups,
            const Domains& domains)
        : ledger_(ledger),
          roster_(roster),
          cells_(cells),
          groups_(groups),
          domains_(domains),
          seen_(ledger.cpus().size()) {}

    // Takes a snapshot, and returns its time.
    uint64_t collect();
    // All that has been collected since the last call.
    std::vector<Slice> take_slices();
    // Takes the snapshot that ends a round. Its time counts at the next collect().
    std::vector<Slice> fringe();
    // By domain, for the round that fringe() has ended.
    std::vector<Reason> take_doubts();

    // Whether a survey is called for. Asking clears it.
    bool take_misplaced() { return std::exchange(misplaced_, false); }
    [[nodiscard]] uint64_t lost_records() const { return lost_records_; }

private:
    struct Seen {
        uint64_t lost_slices = 0;
        uint64_t lost_switches = 0;
        uint64_t foreign_writes = 0;
    };

    uint64_t snapshot();
    void check_cpus();
    void digest(const Charge& charge);
    void log_conflicts(const Charge& charge, CellId cell, DomainId domain);
    void log_switches();
    [[nodiscard]] bool in_place(const ledger_key& key, CellId cell);
    std::optional<Slice> slice_of(int cpu, const ledger_key& key, uint64_t ns);
    std::string owner(int cpu, const ledger_key& key);
    CellId task_cell(const ledger_key& key) {
        return cells_.of_thread(key.tag, key.scope, key.closid);
    }

    BpfLedger& ledger_;
    Roster& roster_;
    Cells& cells_;
    const Groups& groups_;
    const Domains& domains_;
    std::vector<Charge> charges_;                           // not digested yet
    std::map<std::pair<int, uint64_t>, uint64_t> pending_;  // time by CPU and key
    std::vector<Reason> doubts_;
    std::vector<Reason> round_doubts_;
    std::vector<Seen> seen_;
    uint64_t lost_records_ = 0;
    bool misplaced_ = false;
};

}  // namespace rdt
