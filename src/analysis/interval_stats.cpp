#include "analysis/interval_stats.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

namespace rdt {
namespace {

// How many neighbours an interval keeps. More cost memory in each of a history's intervals, and
// fewer could drop a culprit on a crowded machine.
constexpr size_t kMostKept = 48;

// Drops all but the largest entries.
void prune(auto& entries, auto size_of) {
    if (entries.size() <= kMostKept) return;
    std::vector<decltype(size_of(entries.begin()->second))> sizes;
    sizes.reserve(entries.size());
    for (const auto& entry : entries) sizes.push_back(size_of(entry.second));
    std::ranges::nth_element(sizes, sizes.begin() + kMostKept, std::greater());
    const auto limit = sizes[kMostKept];
    std::erase_if(entries, [&](const auto& entry) { return size_of(entry.second) <= limit; });
}

}  // namespace

void IntervalStats::Use::add(const Use& other) {
    bytes += other.bytes;
    busy += other.busy;
    unmeasured += other.unmeasured;
    for (const auto field : {&Use::occupancy, &Use::least_occupancy, &Use::most_occupancy,
                             &Use::counted, &Use::remote, &Use::overlap})
        (this->*field).add(other.*field);
}

bool IntervalStats::runs() const { return busy > kNegligibleTime * seconds; }

std::optional<int> IntervalStats::main_l3() const {
    const auto most =
        std::ranges::max_element(busy_by_l3, {}, [](const auto& it) { return it.second; });
    return most == busy_by_l3.end() ? std::nullopt : std::optional(most->first);
}

void IntervalStats::add(const IntervalStats& other) {
    start_ns = count == 0 ? other.start_ns : std::min(start_ns, other.start_ns);
    end_ns = std::max(end_ns, other.end_ns);
    count += other.count;
    seconds += other.seconds;
    busy += other.busy;
    for (const auto field :
         {&IntervalStats::traffic, &IntervalStats::occupancy, &IntervalStats::least_occupancy,
          &IntervalStats::most_occupancy, &IntervalStats::allowed, &IntervalStats::capped,
          &IntervalStats::wait, &IntervalStats::ipc, &IntervalStats::misses, &IntervalStats::clock,
          &IntervalStats::remote, &IntervalStats::sibling, &IntervalStats::own_sibling,
          &IntervalStats::probe})
        (this->*field).add(other.*field);
    for (const auto& [l3, time] : other.busy_by_l3) busy_by_l3[l3] += time;
    ran_on.insert(other.ran_on.begin(), other.ran_on.end());
    delays.add(other.delays);
    if (other.cpu_weight) cpu_weight = other.cpu_weight;
    for (const auto& [place, use] : other.neighbours) neighbours[place].add(use);
    for (const auto& [name, time] : other.siblings) siblings[name] += time;
}

// A neighbour whose traffic is unknown ranks as if it moved as much per CPU second as the others.
void IntervalStats::keep_largest() {
    Ratio usual;
    for (const auto& [place, use] : neighbours)
        if (use.unmeasured == 0) usual.add({use.bytes, use.busy});
    prune(neighbours, [&](const Use& use) {
        return std::pair(use.bytes + (use.unmeasured > 0 ? use.busy * usual.value() : 0), use.busy);
    });
    prune(siblings, [](double time) { return time; });
    delays.keep_largest(kMostKept);
}

}  // namespace rdt
