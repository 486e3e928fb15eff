// Bounds are not bought with vagueness: an upper bound goes only for a cause that was injected, and
// an undisturbed monitor is exact.
#include <algorithm>

#include "records/names.h"
#include "sim/checkers/checkers.h"

namespace rdt::sim {

bool excused(const Scene& scene, Reason reason, uint64_t since_ns) {
    const auto found = scene.excused_ns.find(reason);
    return found != scene.excused_ns.end() && found->second >= since_ns;
}

void check_tight(Scene& scene, const Evidence& evidence) {
    constexpr uint64_t kRecoveryNs = 2500 * kMillisecond;
    const Sample& sample = evidence.sample;
    const Client& client = evidence.client;
    if (!sample.total || !client.request.counters || client.trust != Trust::kRoot) return;
    const Figure& total = *sample.total;

    // A gap may show only in the reading after next, however late that comes.
    const uint64_t since_ns = sample.summary || client.tick_ns.size() < 3
                                  ? 0
                                  : std::min(sample.start_ns, client.tick_ns.front()) - kRecoveryNs;
    if (!total.high && !excused(scene, total.reason, since_ns))
        scene.fail("tight: {} has no upper bound, for a reason that was not injected: {}",
                   sample.monitor, name_of(total.reason));

    const TargetKind kind = evidence.truth.target.kind;
    const bool calm =
        scene.disturbed_ns == 0 || (scene.disturbed_ns != kNever && scene.disturbed_ns < since_ns);
    if (!calm || kind == TargetKind::kCpu || evidence.truth.remainder) return;
    // A slot that has had another owner may still hold its lines, and part of its last step.
    const bool reused = scene.disturbed_ns != 0 && total.reason <= Reason::kResidue;
    if (total.quality != Quality::kExact && !reused)
        scene.fail("tight: {} is undisturbed, and yet {} ({})", sample.monitor,
                   name_of(total.quality), name_of(total.reason));
    scene.exact_samples++;
}

}  // namespace rdt::sim
