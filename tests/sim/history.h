// What every CPU did, moment by moment, as the hardware saw it. The checkers work a sample's times,
// CPUs, classes and conflicts out from this, so their truth owes nothing to the engine or the
// ledger.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "machine/schemata.h"

namespace rdt::sim {

struct Truth;

// A resctrl group. This record outlasts it.
struct KnownGroup {
    std::string name;  // "/" for the default group
    int engine = 0;    // the pid of the engine whose slot it is
    bool removed = false;
    bool had_a_slots_rmid = false;    // its RMID was once that of a slot
    std::map<int, Allowance> limits;  // of a control group, in the domains where it has any

    // The monitors that an engine has said a slot serves. It says so only after the hand-over, so
    // between `from_ns` and `said_ns` the slot may still have had its previous owners.
    struct Owners {
        uint64_t from_ns = 0;
        uint64_t said_ns = 0;
        std::vector<std::string> names;
    };
    std::vector<Owners> owners;

    [[nodiscard]] Allowance allowance(int domain) const {
        return limits.contains(domain) ? limits.at(domain) : Allowance{.share = 1};
    }
};

// The ids in a CPU's register, and where they came from.
struct LoadedIds {
    uint32_t rmid = 0;
    bool from_task = false;   // the RMID is the task's own, not the CPU's
    bool overridden = false;  // someone has written the register behind the kernel's back
    const KnownGroup* group = nullptr;
    const KnownGroup* control = nullptr;
    // The task has left the foreign group that its CPU belongs to. The register did not change, so
    // until the next context switch the ledger may still take the RMID for the task's own.
    bool left_unseen = false;
};

// One task, or none, on one CPU under the same ids. No span reaches across a snapshot of a ledger.
struct Span {
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    int cpu = 0;
    int domain = 0;
    int tid = 0;            // 0 for the idle task
    bool switched = false;  // it began with a context switch
    std::string comm;
    LoadedIds ids;
    std::vector<Truth*> covering;
    uint64_t instructions = 0;

    [[nodiscard]] uint64_t ns_within(uint64_t from_ns, uint64_t to_ns) const {
        return std::max(std::min(end_ns, to_ns), std::max(start_ns, from_ns)) -
               std::max(start_ns, from_ns);
    }
};

// In the order of their ends.
using Spans = std::vector<const Span*>;

// Those that overlap or touch the time between the two.
inline auto spans_between(const Spans& spans, uint64_t from_ns, uint64_t to_ns) {
    return std::span(std::ranges::lower_bound(spans, from_ns, {}, &Span::end_ns), spans.end()) |
           std::views::filter([=](const Span* span) { return span->start_ns <= to_ns; });
}

struct History {
    bool kept = true;
    bool keeps_waits = false;  // This is dear, so only the tests of waits ask for it.
    std::deque<Span> spans;
    std::vector<Spans> of_cpu;
    std::deque<KnownGroup> groups;
    // By CPU and RMID: the first context switch since that stopped being the CPU's own RMID.
    std::map<std::pair<int, uint32_t>, uint64_t> default_until_ns;
    uint64_t all_ways = 0xfff;  // the mask of a class that has no limits
    uint64_t moved_ns = 0;      // when another task last moved a running one to a cgroup
    uint64_t hotplug_ns = 0;    // when a CPU last came or went
};

}  // namespace rdt::sim
