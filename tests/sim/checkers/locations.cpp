// A sample names the CPUs and the classes that its tasks ran in, and the limits of those classes.
#include <fmt/format.h>

#include <algorithm>

#include "sim/checkers/checkers.h"

namespace rdt::sim {
namespace {

// What a list must have, and what it may have: the ledger can also see a task that ran for no time.
template <class T>
struct Expected {
    std::set<T> least;
    std::set<T> most;

    void add(const T& item, bool certain) {
        most.insert(item);
        if (certain) least.insert(item);
    }
    [[nodiscard]] bool holds(const std::vector<T>& list) const {
        return std::ranges::is_sorted(list) && std::ranges::includes(list, least) &&
               std::ranges::includes(most, list);
    }
};

// Where it ran in one class, its limit there is that class's. In several, it is the loosest.
void check_limits(Scene& scene, const Sample& sample, Trust trust,
                  std::map<int, Expected<const KnownGroup*>>& classes) {
    double least_bytes = 0;
    double most_bytes = 0;
    std::optional<Cap> overall = Cap();
    for (const DomainUsage& usage : sample.domains) {
        const auto size = static_cast<double>(scene.world.hardware.cache_bytes);
        const Expected<const KnownGroup*>& it = classes[usage.l3];
        if (it.least != it.most) return;
        if (it.least.empty()) {
            // An L3 counts if it still has lines there, which a user's records may not show.
            const bool lines =
                usage.occupancy && (usage.occupancy->value > 0 || trust == Trust::kUser);
            most_bytes += lines ? size : 0;
            continue;
        }
        double share = 0;
        std::optional<Cap> cap = Cap();
        for (const KnownGroup* group : it.least) {
            const Allowance allowance = group->allowance(usage.l3);
            share = std::max(share, allowance.share);
            cap = cap && allowance.cap ? std::max(cap, allowance.cap) : std::nullopt;
        }
        // The limits of a class are read in the round after it is found.
        if (!sample.allowed_bytes && sample.classes != std::vector<std::string>{"/"}) return;
        least_bytes += share * size;
        most_bytes += share * size;
        overall = overall && cap ? std::max(overall, cap) : std::nullopt;
        if (usage.cap != cap)
            scene.fail("locations: {} has the wrong cap in L3 {}", sample.monitor, usage.l3);
    }
    const auto bytes = static_cast<double>(sample.allowed_bytes.value_or(0));
    if (bytes < least_bytes || bytes > most_bytes)
        scene.fail("locations: {} may use {}..{} bytes of L3, and is said to have {}",
                   sample.monitor, least_bytes, most_bytes, bytes);
    if (sample.cap.value_or(Cap()) != overall.value_or(Cap()))
        scene.fail("locations: {} has the wrong cap", sample.monitor);
}

}  // namespace

void check_locations(Scene& scene, const Evidence& evidence) {
    const auto& [client, truth, sample, windows] = evidence;
    if (sample.cpus.has_value() != (truth.of_tasks() && truth.target.kind != TargetKind::kCgroup))
        scene.fail("locations: {} has, or lacks, a list of CPUs", sample.monitor);
    if (!truth.of_tasks() || excused(scene, Reason::kRecordsLost, 0)) return;

    Expected<int> cpus;
    Expected<std::string> names;
    std::map<int, Expected<const KnownGroup*>> classes;
    for (const Span* span : spans_between(truth.spans, sample.start_ns, sample.end_ns)) {
        const bool certain = span->ns_within(sample.start_ns, sample.end_ns) > 0;
        cpus.add(span->cpu, certain);
        names.add(span->ids.control->name, certain);
        classes[span->domain].add(span->ids.control, certain);
    }
    if (sample.cpus && !cpus.holds(*sample.cpus))
        scene.fail("locations: {} ran on the CPUs {}, and is said to have on {}", sample.monitor,
                   fmt::join(cpus.least, ","), fmt::join(*sample.cpus, ","));

    // An engine that cannot list resctrl, or finds it changing, may not have named a new class.
    if (!client.request.counters || names.least.empty() || excused(scene, Reason::kUnmounted, 0) ||
        (std::ranges::count(sample.classes, "?") > 0 &&
         (excused(scene, Reason::kCounterError, 0) || excused(scene, Reason::kGroupRemoved, 0))))
        return;
    if (!names.holds(sample.classes))
        scene.fail("locations: {} ran in the classes {}, and is said to have in {}", sample.monitor,
                   fmt::join(names.least, ","), fmt::join(sample.classes, ","));
    if (scene.world.hardware.nodes_per_l3 == 1) check_limits(scene, sample, client.trust, classes);
}

}  // namespace rdt::sim
