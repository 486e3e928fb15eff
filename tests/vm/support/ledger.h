// The ground truth: where a workload's traffic really went, as the lab's hardware tagged it.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

namespace rdt::vm {

// Narrow it, then sum it: ledger.in_domain(1).of_thread(tid).total().
struct Ledger {
    struct Row {
        int tid = 0;
        int cpu = 0;
        uint32_t rmid = 0;
        uint32_t closid = 0;
        uint64_t total = 0;  // bytes, as are the rest
        uint64_t local = 0;
        int64_t occupancy = 0;
        uint64_t dirty = 0;  // of that occupancy; lab::write_back() turns it into traffic
    };
    std::vector<Row> rows;

    [[nodiscard]] uint64_t total() const;
    [[nodiscard]] uint64_t local() const;
    [[nodiscard]] uint64_t remote() const { return total() - local(); }
    [[nodiscard]] uint64_t occupancy() const;
    [[nodiscard]] uint64_t dirty() const;

    [[nodiscard]] std::set<int> tids() const;
    [[nodiscard]] std::set<int> cpus() const;
    [[nodiscard]] std::set<uint32_t> rmids() const;
    [[nodiscard]] std::set<uint32_t> closids() const;

    [[nodiscard]] Ledger where(const std::function<bool(const Row&)>& keep) const;
    [[nodiscard]] Ledger on_cpu(int cpu) const;
    [[nodiscard]] Ledger of_thread(int tid) const;
    [[nodiscard]] Ledger with_rmid(uint32_t rmid) const;
    // In every profile, CPUs 0-1 are domain 0 and CPUs 2-3 domain 1; under snc these are nodes.
    [[nodiscard]] Ledger in_domain(int domain) const;
};

// Several workloads together.
Ledger operator+(Ledger a, const Ledger& b);
// What one workload added since an earlier ledger of its own.
Ledger operator-(Ledger later, const Ledger& earlier);

// Bad readings of the bandwidth counters that a ledger fed. For Unavailable and Error, see
// lab::set_fault. The first takes back all of the ledger's bytes; the second adds 18 TB to each.
void make_counters_fall(const Ledger& ledger);
void make_counters_jump(const Ledger& ledger);

}  // namespace rdt::vm
