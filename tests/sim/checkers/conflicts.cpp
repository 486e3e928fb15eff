// Every conflict that is logged happened as it says, none is left out, and `conflict_ns` is the
// time for which a monitor was kept from its RMID.
#include <algorithm>

#include "records/json.h"
#include "sim/checkers/checkers.h"

namespace rdt::sim {
namespace {

// Whether a task's own RMID kept the CPU's from being loaded. The engine compares the two some time
// later, so this is in doubt if that RMID has been the CPU's since.
Certainty hides_cpu(const Scene& scene, const Span& span) {
    if (span.ids.left_unseen) return Certainty::kPerhaps;
    if (span.tid == 0 || !span.ids.from_task) return Certainty::kNo;
    const auto& until_ns = scene.world.history.default_until_ns;
    const auto left = until_ns.find({span.cpu, span.ids.rmid});
    const bool was_default = left != until_ns.end() && left->second >= span.start_ns;
    const bool is_default = scene.world.cpus[span.cpu].ids.default_rmid == span.ids.rmid;
    return was_default || is_default || span.ids.overridden ? Certainty::kPerhaps : Certainty::kYes;
}

bool in_live_slot(const Span& span, const Client& client) {
    const KnownGroup* group = span.ids.group;
    return group != nullptr && !group->removed && group->engine == client.tracer->process.pid;
}

bool run_covers(const Span& span, const Client& client, const auto& predicate) {
    return std::ranges::any_of(span.covering, [&](const Truth* truth) {
        return truth->run == client.id && predicate(*truth);
    });
}

// Whether this monitor lost the span to another party.
Certainty lost(const Scene& scene, const Client& client, const Truth& loser, const Span& span) {
    if (loser.target.kind == TargetKind::kCpu) {
        const KnownGroup* group = span.ids.group;
        const bool foreign =
            group != nullptr && !group->removed && group->engine != client.tracer->process.pid;
        const bool named = foreign || run_covers(span, client, std::mem_fn(&Truth::of_tasks));
        return std::min(hides_cpu(scene, span), named ? Certainty::kYes : Certainty::kPerhaps);
    }
    // A task that has no RMID yet is counted under that of a monitored CPU.
    if (!loser.of_tasks() || span.ids.from_task || span.ids.rmid == 0) return Certainty::kNo;
    // A CPU that waits in a pool holds nothing.
    const Certainty pooled = in_slot_of(span, client, "(waiting)");
    if (pooled == Certainty::kYes) return Certainty::kNo;
    const bool named = pooled == Certainty::kNo && in_live_slot(span, client) &&
                       run_covers(span, client, [](const Truth& truth) {
                           return truth.target.kind == TargetKind::kCpu;
                       });
    return named ? Certainty::kYes : Certainty::kPerhaps;
}

// Whether the party of a conflict's record can be the one in that role during the span.
bool fits(const Client& client, const Span& span, const std::string& name, bool as_cpu) {
    if (name == "(another monitor)") return client.trust == Trust::kUser;
    if (name.starts_with("resctrl:"))
        return as_cpu || span.ids.group == nullptr || span.ids.group->removed ||
               name == "resctrl:?" || name == "resctrl:" + span.ids.group->name;
    const bool covers = std::ranges::any_of(span.covering, [&](const Truth* truth) {
        return truth->target.name == name &&
               (as_cpu ? truth->target.kind == TargetKind::kCpu : truth->of_tasks());
    });
    if (covers || as_cpu) return covers;
    // A task that has left a monitor keeps that monitor's RMID until it is moved. And an engine
    // that is stopped cannot see that someone has removed its slot, and given the RMID to a new
    // group.
    const KnownGroup* group = span.ids.group;
    return in_slot_of(span, client, name) != Certainty::kNo ||
           (group != nullptr && (group->removed || (group->engine != client.tracer->process.pid &&
                                                    group->had_a_slots_rmid)));
}

bool can_be(const Client& client, const Conflict& conflict, const Span& span) {
    const bool cpu_wins = conflict.cause == "cpu-over-task";
    const bool cause_fits =
        conflict.held_by.starts_with("resctrl:") == (conflict.cause == "group-over-cpu") &&
        conflict.wanted_by.starts_with("resctrl:") == (conflict.cause == "task-over-foreign-cpu");
    return span.tid != 0 && (conflict.tid == 0 || conflict.tid == span.tid) &&
           conflict.rmid.value_or(span.ids.rmid) == span.ids.rmid &&
           (span.ids.from_task != cpu_wins || span.ids.left_unseen) &&
           (cause_fits || client.trust == Trust::kUser) &&
           fits(client, span, conflict.wanted_by, !cpu_wins) &&
           fits(client, span, conflict.held_by, cpu_wins);
}

bool checkable(const Scene& scene, const Client& client) {
    return client.request.counters && !excused(scene, Reason::kRecordsLost, 0);
}

}  // namespace

void check_conflict_time(Scene& scene, const Evidence& evidence) {
    const auto& [client, truth, sample, windows] = evidence;
    if (!checkable(scene, client)) return;
    std::map<int, Range> times;
    for (const Span* span : spans_between(truth.spans, sample.start_ns, sample.end_ns))
        times[span->domain].add(span->ns_within(sample.start_ns, sample.end_ns),
                                lost(scene, client, truth, *span));
    for (const DomainUsage& usage : sample.domains)
        if (const Range& it = times[usage.l3]; !it.holds(usage.conflict_ns))
            scene.fail("conflicts: {} lost {}..{} ns in L3 {}, and is said to have lost {}",
                       sample.monitor, it.least, it.most, usage.l3, usage.conflict_ns);
}

void check_conflict(Scene& scene, Client& client, const Conflict& conflict) {
    Conflict& sum = client.conflicts[{conflict.cpu, conflict.wanted_by, conflict.held_by}];
    sum.lost_ns += conflict.lost_ns;
    sum.switches += conflict.switches;
    if (!checkable(scene, client)) return;

    uint64_t most_ns = 0;
    uint64_t switches = 0;
    uint64_t first_ns = kNever;
    uint64_t last_ns = 0;
    bool named = conflict.tid == 0 && conflict.comm.empty();
    // The ledger puts a slice of no time a nanosecond late.
    for (const Span* span : spans_between(scene.world.history.of_cpu.at(conflict.cpu),
                                          conflict.start_ns - kRoundingNs, conflict.end_ns)) {
        if (!can_be(client, conflict, *span)) continue;
        most_ns += span->ns_within(conflict.start_ns, conflict.end_ns);
        switches += span->switched ? 1 : 0;
        first_ns = std::min(first_ns, span->start_ns);
        last_ns = std::max(last_ns, span->end_ns);
        named = named || span->comm == conflict.comm;
    }
    const bool instant = conflict.lost_ns < kRoundingNs;
    if (!instant && (conflict.lost_ns > most_ns + kRoundingNs || conflict.start_ns < first_ns ||
                     conflict.end_ns > last_ns + kRoundingNs ||
                     conflict.switches > std::max<uint64_t>(switches, 1) || !named))
        scene.fail(
            "conflicts: CPU {} was lost for at most {} ns in {} switches from {} to {}, but the "
            "log says {}",
            conflict.cpu, most_ns, switches, first_ns, last_ns, to_json(conflict));
}

void check_no_conflict_missing(Scene& scene, const Client& client) {
    if (!checkable(scene, client) || client.tick_ns.empty()) return;
    std::map<std::tuple<int, std::string, std::string>, Conflict> certain;
    for (const Truth* loser : scene.world.truths.of_run(client.id))
        for (const Span* span :
             spans_between(loser->spans, client.start_ns, client.tick_ns.back())) {
            // If the slot has been removed, the log may name the group instead of its monitors.
            if (!in_live_slot(*span, client) ||
                lost(scene, client, *loser, *span) != Certainty::kYes)
                continue;
            const uint64_t ns = span->ns_within(client.start_ns, client.tick_ns.back());
            for (const Truth* holder : span->covering) {
                if (holder->run != client.id || !holder->has_members() ||
                    holder->of_tasks() == loser->of_tasks())
                    continue;
                Conflict& sum = certain[{span->cpu, loser->target.name, holder->target.name}];
                sum.lost_ns += ns;
                sum.switches +=
                    span->switched && ns > 0 && span->start_ns > client.start_ns ? 1 : 0;
            }
        }
    for (const auto& [parties, truth] : certain) {
        const auto& [cpu, loser, holder] = parties;
        const Conflict logged =
            client.conflicts.contains(parties) ? client.conflicts.at(parties) : Conflict();
        if (logged.lost_ns + kRoundingNs < truth.lost_ns || logged.switches < truth.switches)
            scene.fail(
                "conflicts: {} lost CPU {} to {} for {} ns in {} switches, but the log has {} ns "
                "in {}",
                loser, cpu, holder, truth.lost_ns, truth.switches, logged.lost_ns, logged.switches);
    }
}

}  // namespace rdt::sim
