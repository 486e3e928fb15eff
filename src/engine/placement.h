// Carries out the plan. A slot changes hands around a reading of its counters:
//
//   prepare(): move out      read      complete(): move in
//
// so that no bucket holds two cells. Both need the exclusive resctrl lock.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "base/clock.h"
#include "engine/survey.h"

namespace rdt {

constexpr uint64_t kTurnNs = 100 * kMillisecond;

class Placement {
public:
    Placement(BpfLedger& ledger, Roster& roster, Cells& cells, Groups& groups, Pool& pool,
              Survey& survey, std::optional<uint32_t> max_rmids)
        : ledger_(ledger),
          roster_(roster),
          cells_(cells),
          groups_(groups),
          pool_(pool),
          survey_(survey),
          max_rmids_(max_rmids) {}

    // Without `may_change`, it only surveys.
    Result<> prepare(uint64_t round, bool may_change);
    // The slots that must be read before complete().
    [[nodiscard]] std::vector<Rmid> leaving() const;
    // Whether complete() will give a first slot to a monitor that has yet to start.
    [[nodiscard]] bool fills_new_monitor() const;
    Result<> complete();

    // When plans should be made again, though nothing else happens.
    [[nodiscard]] uint64_t due_ns() const { return due_ns_; }
    // Whether the last plan moved a thread, which may have forked just before.
    [[nodiscard]] bool moved() const { return moved_; }

private:
    std::vector<Demand> demands_of(Members& members, uint64_t now);
    size_t fit_to_runs(std::vector<Demand>& demands, uint64_t now) const;
    Result<> resize_pool(const std::vector<Demand>& demands, size_t capacity, uint64_t now);
    Result<> carry_out(std::vector<Move> threads, const std::vector<Move>& cpus);
    void give(Rmid rmid, CellId cell);
    void publish();
    void announce();

    BpfLedger& ledger_;
    Roster& roster_;
    Cells& cells_;
    Groups& groups_;
    Pool& pool_;
    Survey& survey_;
    std::optional<uint32_t> max_rmids_;

    std::set<CellId> wanting_;   // cells with members to place
    std::set<CellId> yielding_;  // to a pinned CPU
    std::set<Rmid> doomed_;
    std::map<Rmid, CellId> handovers_;
    std::vector<Move> threads_in_;
    std::vector<Move> cpus_in_;
    std::map<Rmid, CellId> published_;
    std::string shortage_;  // why the pool is no larger
    std::string reported_shortage_;
    uint64_t prepared_cpu_ns_ = 0;
    uint64_t moved_out_ns_ = 0;
    uint64_t transferred_ns_ = 0;
    uint64_t turn_ns_ = kTurnNs;
    uint64_t due_ns_ = UINT64_MAX;
    bool moved_ = false;
    bool planned_ = false;
};

}  // namespace rdt
