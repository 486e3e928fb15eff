// Every monitor of tasks has waits whose parts add up. Where the scene keeps the truth about waits,
// the total and every part must also be right after each sample.
#include <algorithm>

#include "model/interval.h"
#include "records/names.h"
#include "sim/bpf_programs.h"
#include "sim/checkers/checkers.h"

namespace rdt::sim {
namespace {

bool has_lost_waits(const BpfPrograms& programs) {
    return std::ranges::any_of(programs.wait_cpus.value.array,
                               [](const auto& cpu) { return cpu.it.lost > 0; });
}

void check_form(Scene& scene, const Client& client, const Sample& sample) {
    if (!follows_tasks(sample.kind) || !client.request.waits) {
        if (sample.wait_ns) scene.fail("waits: {} cannot have any", sample.monitor);
        return;
    }
    if (!sample.wait_ns || !sample.waits || !sample.wait_lengths) {
        // A scene excuses this reason if its system calls fail, and the listing of waits is one.
        if (!has_lost_waits(*client.tracer->process.programs) &&
            !scene.excused_ns.contains(Reason::kCounterError))
            scene.fail("waits: {} has none", sample.monitor);
        return;
    }
    uint64_t sum_ns = 0;
    uint64_t quota_ns = 0;
    for (const WaitPart& part : *sample.waits) {
        sum_ns += part.ns;
        quota_ns += part.cause == WaitCause::kQuota ? part.ns : 0;
        if (client.trust == Trust::kUser && part.by.value_or("").starts_with("[task"))
            scene.fail("waits: a user is told of {}", *part.by);
    }
    if (sum_ns != sample.wait_ns || quota_ns != sample.throttled_ns)
        scene.fail("waits: the parts of {} do not add up", sample.monitor);
}

}  // namespace

void mark_waits(Scene& scene, const Tracer& tracer, bool at_listing) {
    scene.world.catch_up_all();
    for (const Client& client : scene.clients)
        for (Truth* truth : scene.world.truths.of_run(client.id)) {
            if (client.tracer != &tracer) continue;
            (at_listing ? truth->waits_now.least : truth->waits_now.most) = truth->waits;
            if (client.start_ns == 0) truth->waits_at_start = truth->waits_now;
        }
}

void check_waits(Scene& scene, Client& client, const Sample& sample) {
    check_form(scene, client, sample);
    if (!scene.world.history.keeps_waits || !sample.waits) return;
    Truth& truth = *scene.world.truths.find(client.id, sample.monitor);
    if (sample.summary) truth.waits_reported.clear();
    for (const WaitPart& part : *sample.waits)
        truth
            .waits_reported[{part.cause, part.quota ? part.quota->cgroup : part.by.value_or("")}] +=
            part.ns;
    for (const auto& [part, ns] : truth.waits_now.most) truth.waits_reported[part];

    Range total;
    uint64_t reported_ns = 0;
    for (const auto& [part, ns] : truth.waits_reported) {
        Range range{saturating_sub(truth.waits_now.least[part], truth.waits_at_start.most[part]),
                    truth.waits_now.most[part] - truth.waits_at_start.least[part]};
        total = {total.least + range.least, total.most + range.most};
        reported_ns += ns;
        if (sample.summary && part.first == WaitCause::kQuota) {
            scene.quota_ns += range.most;
            scene.quota_excess_ns += saturating_sub(ns, range.most);
        }
        // A throttle whose start was not seen may take time from the others, but never give them
        // any.
        if (scene.guesses_throttles && part.first == WaitCause::kQuota)
            range.most = std::max(range.most, ns);
        if (scene.guesses_throttles && part.first != WaitCause::kQuota) range.least = 0;
        if (scene.places_every_wait && !range.holds(ns))
            scene.fail("waits: {} waited for {}..{} ns for {} '{}', and is said to have for {}",
                       sample.monitor, range.least, range.most, name_of(part.first), part.second,
                       ns);
    }
    if (!total.holds(reported_ns))
        scene.fail("waits: {} waited for {}..{} ns, and is said to have for {}", sample.monitor,
                   total.least, total.most, reported_ns);
}

}  // namespace rdt::sim
