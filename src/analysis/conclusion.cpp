#include "analysis/conclusion.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "analysis/slowdown.h"
#include "analysis/trial_slowdown.h"
#include "analysis/waiting.h"

namespace rdt {
namespace {

// Where the run had no healthy period, the pauses serve as the baseline.
void add_harm(Harm& harm, const Contrast& together) {
    const auto add = [&](std::optional<Shift>& shift, Ratio IntervalStats::* field) {
        const Ratio& without = together.without().*field;
        const Ratio& with = together.with().*field;
        if (!shift && without.known() && with.known()) shift = {without.value(), with.value()};
    };
    add(harm.traffic, &IntervalStats::traffic);
    add(harm.occupancy, &IntervalStats::occupancy);
    add(harm.wait, &IntervalStats::wait);
    add(harm.ipc, &IntervalStats::ipc);
    add(harm.probe, &IntervalStats::probe);
}

// The slowdown from the pauses is that of all the time since the harm began, apart from the pauses
// themselves. Nor does the moment after each count, in which the suspects get going again.
void extend_to_experiment(Finding& finding, const History& history, const Trials& trials) {
    const uint64_t watched_end_ns = finding.during.end_ns;
    IntervalStats during;
    for (const IntervalStats& it : history.intervals())
        if (it.start_ns >= finding.harm.start_ns.value_or(0)) during.add(it);
    during.add(trials.running);
    for (Culprit& it : finding.culprits)
        if (it.suspect.end_ns == watched_end_ns ||
            trials.outcome_of(it.suspect.monitor) == TestOutcome::kConfirmed)
            it.suspect.end_ns = during.end_ns;
    if (finding.harm.end_ns) finding.harm.end_ns = during.end_ns;
    finding.period = during;
    finding.during = std::move(during);
    finding.ongoing = true;
    drop_usual_interrupts(finding);
}

// Returns the suspect's own harm as a share of what all of them do together.
Effect effect_of(const Trial& trial, const Contrast& together) {
    if (!trial.harm) return {};
    const HarmEstimate& own = *trial.harm;
    const double all = together.estimate(own.measure, kReportedTails).value_or(own).value;
    const auto share = [&](double it) {
        return std::clamp(it / std::max(all, kHarmful), 0.0, 1.0);
    };
    return {share(own.value), share(own.low), share(own.high)};
}

// Lists the confirmed suspects and the probable ones, then those whom watching accuses and no pause
// has cleared, and last those whom nothing accuses.
std::vector<Accused> list_suspects(const Finding& finding, const Trials& trials) {
    std::vector<Accused> suspects;
    for (const Trial& it : trials.suspects)
        if (it.confirmed())
            suspects.push_back({it.monitor, true, effect_of(it, trials.together),
                                largest_cause(it.causes), it.outcome});
    for (const Trial& it : trials.suspects)
        if (it.probable())
            suspects.push_back({it.monitor,
                                {},
                                effect_of(it, trials.together),
                                largest_cause(it.causes),
                                it.outcome});
    for (const Culprit& it : finding.culprits) {
        const std::string& name = it.suspect.monitor;
        const TestOutcome outcome = trials.outcome_of(name);
        if (outcome != TestOutcome::kCleared &&
            std::ranges::count(suspects, name, &Accused::monitor) == 0)
            suspects.push_back({name, {}, {std::min(it.suspect.score, 1.0)}, it.cause, outcome});
    }
    for (const Trial& it : trials.suspects)
        if (std::ranges::count(suspects, it.monitor, &Accused::monitor) == 0 &&
            it.monitor != kOtherMonitor)
            suspects.push_back({it.monitor, false, effect_of(it, trials.together), {}, it.outcome});
    return suspects;
}

// Returns the cause that watching found, without what the pauses have disproved.
Cause remaining_cause(const Finding& finding, const Trials& trials, const Verdict& verdict) {
    const auto is_cleared = [&](const Culprit& it) {
        return trials.outcome_of(it.suspect.monitor) == TestOutcome::kCleared;
    };
    if (std::ranges::any_of(finding.culprits, is_cleared)) {
        for (const Factor& it : finding.factors)
            if (it.culprits.empty() || !std::ranges::all_of(it.culprits, is_cleared))
                return it.cause;
        return Cause::kUnknown;
    }
    // Pauses that leave a suspect open, and point at harm, leave no room for an all-clear.
    const bool doubtful = std::ranges::any_of(trials.suspects, [](const Trial& it) {
        return it.outcome == TestOutcome::kInconclusive && it.harm && it.harm->value > kHarmless;
    });
    const bool better_without = proof_in(trials.together.estimates(kReportedTails), 0).has_value();
    if ((doubtful || (better_without && trials.cut_short)) && finding.cause == Cause::kNone)
        return Cause::kUnknown;
    const bool all_cleared =
        !trials.empty() && verdict.candidates.empty() && !finding.steady_stalls;
    return finding.basis == Basis::kSteadyNeighbours && all_cleared ? Cause::kNone : finding.cause;
}

// An experiment that runs out of time has still watched for a long time, between its pauses. If
// that shows more against a suspect that is left open, it counts as a watch would. Returns
// whether it does.
bool add_evidence_of_rests(Finding& finding, const History& history, const Trials& trials) {
    if (trials.rests.empty()) return false;
    Finding later = diagnose(history.followed_by(trials.rests));
    const auto lacks = [](const Finding& in, const Culprit& it) {
        return std::ranges::none_of(in.culprits, [&](const Culprit& other) {
            return other.suspect.monitor == it.suspect.monitor;
        });
    };
    std::erase_if(later.culprits, [&](const Culprit& it) {
        return lacks(finding, it) &&
               trials.outcome_of(it.suspect.monitor) != TestOutcome::kInconclusive;
    });
    if (std::ranges::none_of(later.culprits, [&](const Culprit& it) { return lacks(finding, it); }))
        return false;
    // Pauses that show harm give the better slowdown, and need the finding of the watch for it.
    if (!trials.harmful) std::swap(finding, later);
    for (const Culprit& it : later.culprits)
        if (lacks(finding, it)) finding.culprits.push_back(it);
    return true;
}

}  // namespace

Conclusion conclude(const History& history, Finding finding, Trials trials) {
    const bool added = trials.cut_short && add_evidence_of_rests(finding, history, trials);
    std::ranges::stable_sort(trials.suspects, std::greater(), [](const Trial& it) {
        return it.confirmed() && it.harm ? it.harm->value : 0;
    });
    Verdict verdict{history.collector().victim(), finding.cause, finding.harm,
                    list_suspects(finding, trials), finding.candidates};
    std::erase_if(verdict.candidates, [&](const std::string& name) {
        const TestOutcome outcome = trials.outcome_of(name);
        return outcome == TestOutcome::kConfirmed || outcome == TestOutcome::kCleared;
    });
    verdict.cause = remaining_cause(finding, trials, verdict);
    verdict.slowdown = slowdown_of(finding, verdict);
    // Pauses that show harm, but not whose, must not take the place of a culprit that watching
    // found.
    const bool names_nobody = std::ranges::all_of(
        verdict.suspects, [](const Accused& it) { return it.confirmed == false; });
    const bool has_culprit = added || std::ranges::any_of(trials.suspects, [](const Trial& it) {
                                 return it.confirmed() || it.probable();
                             });
    if (trials.harmful && (names_nobody || has_culprit)) {
        extend_to_experiment(finding, history, trials);
        add_trials_to_slowdown(verdict, history, finding, trials);
        verdict.harm = finding.harm;
        add_harm(verdict.harm, trials.together);
    }
    if (!trials.empty() || trials.cut_short) verdict.cut_short = trials.cut_short;

    const Collector& collector = history.collector();
    Conclusion conclusion{std::move(verdict), std::move(finding), std::move(trials),
                          collector.header()};
    conclusion.remedies = remedies_for(collector, conclusion.finding, conclusion.verdict);
    conclusion.pod_shares = pod_shares(collector, conclusion.finding);
    for (const Culprit& it : conclusion.finding.culprits)
        if (collector.is_bare_task(it.suspect.monitor))
            conclusion.bare_tasks.push_back(it.suspect.monitor);
    return conclusion;
}

std::vector<Suspect> suspects_of(const Conclusion& conclusion) {
    const Verdict& verdict = conclusion.verdict;
    std::vector<Suspect> suspects;
    for (const Culprit& it : conclusion.finding.culprits) {
        const auto accused =
            std::ranges::find(verdict.suspects, it.suspect.monitor, &Accused::monitor);
        if (accused != verdict.suspects.end() && accused->confirmed.value_or(true))
            suspects.push_back(it.suspect);
    }
    return suspects;
}

}  // namespace rdt
