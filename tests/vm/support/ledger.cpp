#include "vm/support/ledger.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "lab/calls.h"

namespace rdt::vm {
namespace {

using Row = Ledger::Row;

constexpr int kCpusPerDomain = 2;

template <class T>
T sum(const std::vector<Row>& rows, T Row::* member) {
    T result = 0;
    for (const Row& row : rows) result += row.*member;
    return result;
}

template <class T>
std::set<T> distinct(const std::vector<Row>& rows, T Row::* member) {
    std::set<T> result;
    for (const Row& row : rows) result.insert(row.*member);
    return result;
}

}  // namespace

uint64_t Ledger::total() const { return sum(rows, &Row::total); }
uint64_t Ledger::local() const { return sum(rows, &Row::local); }
uint64_t Ledger::occupancy() const { return static_cast<uint64_t>(sum(rows, &Row::occupancy)); }
uint64_t Ledger::dirty() const { return sum(rows, &Row::dirty); }

std::set<int> Ledger::tids() const { return distinct(rows, &Row::tid); }
std::set<int> Ledger::cpus() const { return distinct(rows, &Row::cpu); }
std::set<uint32_t> Ledger::rmids() const { return distinct(rows, &Row::rmid); }
std::set<uint32_t> Ledger::closids() const { return distinct(rows, &Row::closid); }

Ledger Ledger::where(const std::function<bool(const Row&)>& keep) const {
    Ledger kept;
    std::ranges::copy_if(rows, std::back_inserter(kept.rows), keep);
    return kept;
}

Ledger Ledger::on_cpu(int cpu) const {
    return where([&](const Row& row) { return row.cpu == cpu; });
}

Ledger Ledger::of_thread(int tid) const {
    return where([&](const Row& row) { return row.tid == tid; });
}

Ledger Ledger::with_rmid(uint32_t rmid) const {
    return where([&](const Row& row) { return row.rmid == rmid; });
}

Ledger Ledger::in_domain(int domain) const {
    return where([&](const Row& row) { return row.cpu / kCpusPerDomain == domain; });
}

Ledger operator+(Ledger a, const Ledger& b) {
    a.rows.insert(a.rows.end(), b.rows.begin(), b.rows.end());
    return a;
}

// A workload only appends rows and adds to them, so equal positions are equal keys.
Ledger operator-(Ledger later, const Ledger& earlier) {
    for (size_t index = 0; index < earlier.rows.size(); ++index) {
        Row& row = later.rows.at(index);
        row.total -= earlier.rows[index].total;
        row.local -= earlier.rows[index].local;
        row.occupancy -= earlier.rows[index].occupancy;
        row.dirty -= earlier.rows[index].dirty;
    }
    return later.where([](const Row& row) { return row.total != 0 || row.occupancy != 0; });
}

void make_counters_fall(const Ledger& ledger) {
    const auto lines = [](uint64_t bytes) { return static_cast<int64_t>(bytes / lab::kLineBytes); };
    for (const Row& row : ledger.rows)
        lab::shift_counters({row.cpu, row.rmid}, -lines(row.local), -lines(row.total - row.local));
}

void make_counters_jump(const Ledger& ledger) {
    std::set<std::pair<int, uint32_t>> done;
    for (const Row& row : ledger.rows) {
        if (done.emplace(row.cpu / kCpusPerDomain, row.rmid).second)
            lab::shift_counters({row.cpu, row.rmid}, int64_t{1} << 38, 0);
    }
}

}  // namespace rdt::vm
