// CPU time is exact, samples leave no time out, and every cgroup has its monitor from its birth.
#include <algorithm>

#include "sim/checkers/checkers.h"

namespace rdt::sim {

void check_time(Scene& scene, const Evidence& evidence, const Checked& checked) {
    constexpr uint64_t kRoundingNs = 20'000;  // even a slice of no time is charged a nanosecond
    const Sample& sample = evidence.sample;
    if (sample.end_ns <= sample.start_ns || (!sample.summary && sample.start_ns != checked.end_ns))
        scene.fail("time: a sample of {} does not begin where the last ended", sample.monitor);
    if (!evidence.truth.has_members() || excused(scene, Reason::kRecordsLost, 0)) return;
    for (size_t domain = 0; domain < sample.domains.size(); domain++) {
        const uint64_t counted_ns = sample.domains[domain].busy_ns;
        const uint64_t truth_ns = evidence.domains[domain].busy_ns;
        if (std::max(counted_ns, truth_ns) - std::min(counted_ns, truth_ns) > kRoundingNs)
            scene.fail("time: {} ran for {} ns in L3 {}, and is said to have for {}",
                       sample.monitor, truth_ns, sample.domains[domain].l3, counted_ns);
    }
}

void check_none_missing(Scene& scene, const Client& client) {
    if (excused(scene, Reason::kRecordsLost, 0)) return;
    std::map<std::string, uint64_t> counted_ns;
    uint64_t end_ns = 0;
    for (const Record& record : client.records)
        if (const auto* summary = std::get_if<Sample>(&record);
            summary != nullptr && summary->summary) {
            counted_ns[summary->monitor] += summary->busy_ns;
            end_ns = std::max(end_ns, summary->end_ns);
        }
    for (const Truth* truth : scene.world.truths.of_run(client.id))
        if (truth->globbed && truth->born_ns > client.start_ns && truth->born_ns < end_ns &&
            !counted_ns.contains(truth->target.name))
            scene.fail("time: the cgroup {} never had a monitor", truth->target.name);
}

}  // namespace rdt::sim
