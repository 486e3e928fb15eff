// The core counters of every kind of monitor hold the truth within their bounds, and are exact
// unless the scene has done something to prevent that.
#include <algorithm>

#include "records/names.h"
#include "sim/checkers/checkers.h"

namespace rdt::sim {
namespace {

// A sample's counts begin and end somewhere between the forced reads and the snapshot after them.
Range true_count(const Evidence& evidence, const std::string& event) {
    const auto& [client, truth, sample, windows] = evidence;
    const auto read_before = [&reads = client.tracer->process.core_reads_ns](uint64_t time_ns) {
        const auto next = reads.lower_bound(time_ns);
        return next == reads.end() ? time_ns : std::min(time_ns, next->second);
    };
    const uint64_t from_ns = read_before(sample.start_ns);
    Range count;
    for (const Span* span : spans_between(truth.spans, from_ns, sample.end_ns)) {
        if ((span->tid == 0 && truth.remainder) || span->ns_within(from_ns, sample.end_ns) == 0)
            continue;
        const bool inside =
            span->start_ns >= sample.start_ns && span->end_ns <= read_before(sample.end_ns);
        count.add(event == "task-clock" ? span->end_ns - span->start_ns : span->instructions,
                  inside ? Certainty::kYes : Certainty::kPerhaps);
    }
    return count;
}

bool has_cause(const Scene& scene, const std::string& event, Reason reason) {
    const Hardware& hardware = scene.world.hardware;
    const History& history = scene.world.history;
    const bool in_pmu = event != "task-clock";
    if (in_pmu && !hardware.pmu) return reason == Reason::kNoPmu;
    if (reason == Reason::kNone) return true;
    if (reason == Reason::kMultiplexed) return in_pmu && hardware.pmu_counters < 3;
    if (reason == Reason::kSlowPmu) return in_pmu && hardware.pmu_read_ns > 1000;
    // A failed call may have been the one that lists the CPUs, which leaves a hotplug possible.
    if (reason == Reason::kCoreUnread)
        return history.hotplug_ns != 0 || history.moved_ns != 0 ||
               excused(scene, Reason::kCounterError, 0);
    // These are the faults that can leave a gap in the ledger, or time under an unknown RMID.
    return is_fault(reason) &&
           std::ranges::any_of(
               std::array{Reason::kRecordsLost, Reason::kMsrWrite, Reason::kCounterError,
                          Reason::kDomainOffline, Reason::kGroupRemoved, Reason::kUnmounted},
               [&](Reason fault) { return excused(scene, fault, 0); });
}

}  // namespace

void check_core(Scene& scene, const Evidence& evidence) {
    const Sample& sample = evidence.sample;
    for (const std::string& event : evidence.client.request.events.core) {
        if (!sample.core.contains(event))
            return scene.fail("core: {} has no figure for {}", sample.monitor, event);
        const Figure& figure = sample.core.at(event);
        if (!has_cause(scene, event, figure.reason))
            scene.fail("core: the {} of {} has the reason '{}' for no cause", event, sample.monitor,
                       name_of(figure.reason));
        if (event != "task-clock" && event != "instructions") continue;
        const Range truth = true_count(evidence, event);
        if (figure.low > truth.most || figure.high.value_or(kNever) < truth.least)
            scene.fail("core: the {} of {}'s {} to {} is {}..{}, and said to be {}..{} ({})", event,
                       sample.monitor, sample.summary ? "summary" : "sample", sample.end_ns,
                       truth.least, truth.most, figure.low,
                       figure.high ? std::to_string(*figure.high) : "", name_of(figure.reason));
    }
}

}  // namespace rdt::sim
