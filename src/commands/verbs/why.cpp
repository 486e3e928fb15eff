// `why` watches a service and its neighbours, and says what slows the service down.
#include "experiment/why.h"

#include <algorithm>
#include <random>

#include "commands/answer.h"
#include "commands/defaults.h"
#include "commands/replay.h"
#include "commands/values.h"
#include "commands/verb.h"
#include "inspect/partition_check.h"
#include "output/units.h"
#include "output/verdict_text.h"

namespace rdt {
namespace {

// With --confirm the pauses give the evidence, so the watch has only to find the suspects. A longer
// one would leave less time for them.
constexpr uint64_t kWatchBeforePausesNs = 3 * kSecond;

// Without --from, this much of the history is judged. More would blur a short incident.
constexpr uint64_t kLookBackNs = 600 * kSecond;

// A shorter pause is over before the victim can recover, and a longer one is an outage.
constexpr uint64_t kShortestPauseMs = 20;
constexpr uint64_t kLongestPauseSeconds = 5;

struct WhyOptions {
    std::string victim;
    TargetOptions targets;
    CountingOptions counting;
    uint64_t watch_ns = 0;
    bool confirm = false;
    uint64_t pause_ns = 0;
    uint64_t total_ns = 0;
    std::vector<std::string> exclude;
    ExperimentOptions experiment;
    std::optional<When> from;
    std::optional<When> to;
    std::string history;
    OutputOptions output;

    [[nodiscard]] bool looks_back() const { return from || to || !history.empty(); }
};

Result<> ask_history(const WhyOptions& options) {
    return replay_history(options.history,
                          {.print = {.output = options.output,
                                     .table = TableKind::kAnswer,
                                     .victim = options.victim,
                                     .summary_only = true},
                           .from = options.from,
                           .to = options.to},
                          kLookBackNs);
}

WhyPlan experiment_for(const WhyOptions& options, const std::string& victim) {
    WhyPlan plan{.victim = victim, .watch_ns = kDefaultWatchNs, .seed = std::random_device()()};
    if (options.confirm) plan.depth = Depth::kConfirm;
    if (options.experiment.dry_run) plan.depth = Depth::kDryRun;
    if (plan.depth != Depth::kWatch) plan.watch_ns = kWatchBeforePausesNs;
    if (options.watch_ns > 0) plan.watch_ns = plan.full_watch_ns = options.watch_ns;
    if (options.pause_ns > 0) plan.pause_ns = options.pause_ns;
    // A user who asks for a longer watch has not asked for fewer pauses.
    plan.total_ns += std::max(plan.watch_ns, kWatchBeforePausesNs) - kWatchBeforePausesNs;
    if (options.total_ns > 0) plan.total_ns = options.total_ns;
    for (const std::string& glob : options.exclude) plan.exclude.push_back(name_of_path(glob));
    return plan;
}

class Why final : public MonitoringVerb {
public:
    Syntax syntax() override {
        const Flags watching = {
            duration_flag(options_.watch_ns, "Watch for so long (default 10s; 3s with --confirm)"),
            switch_flag("--confirm", "Then pause the suspects briefly, for proof", options_.confirm)
                .with_details("Suspects are paused together and then in groups, with cpu.max or "
                              "else the freezer, and the effect on the service is measured."),
            milliseconds_flag("--pause", "The longest pause (default 2000)", options_.pause_ns,
                              kShortestPauseMs),
            seconds_flag("--time-limit", "End --confirm within this time (default 60s)",
                         options_.total_ns),
            list_flag("--exclude", "GLOB", "Never pause a workload or a cgroup of this name",
                      options_.exclude),
        };
        const Flags looking_back = {
            time_flag("--from",
                      "Judge the server's history from this time, like 03:00 or '15m ago'",
                      options_.from)
                .with_details("now-15m, a date such as '2026-03-01 03:00' and milliseconds since "
                              "1970 work too."),
            time_flag("--to", "Up to this time, given in the same way", options_.to),
            text_flag("--history", "DIR", "Read the history from its folder, not from the server",
                      options_.history)
                .completing(Completion::kFile),
        };
        return {.name = "why",
                .summary = "Say whether a service is harmed, through what, and by whom",
                .details =
                    "NAME is a unit, a pod, a container, a cgroup or a monitor. Without RDT it "
                    "still finds who keeps the service from a CPU.",
                .operands = Operands::kName,
                .operand = &options_.victim,
                .groups = {target_flags(options_.targets),
                           {"Measuring", watching + experiment_flags(options_.experiment) +
                                             Flags{max_rmids_flag(options_.counting),
                                                   no_counters_flag(options_.counting)}},
                           {"Looking back", looking_back},
                           {"Output",
                            table_or_json_flags(options_.output) +
                                Flags{output_flag(options_.output), html_flag(options_.output)}}},
                .examples =
                    "  rdt-trace why pods/web --for-each-cgroup 'pods/*'\n"
                    "  rdt-trace why db -p db=1234 --unit '*' --confirm --probe ./one-query\n"};
    }

    [[nodiscard]] Result<> check() const override {
        if (options_.looks_back() && (options_.confirm || options_.experiment.dry_run ||
                                      options_.watch_ns > 0 || options_.targets.has_target_flag() ||
                                      options_.counting.max_rmids || !options_.counting.counters))
            return fail_usage(
                "--from, --to and --history judge what a server has already measured; leave out "
                "the targets and the flags for measuring");
        if (options_.pause_ns > kLongestPauseSeconds * kSecond)
            return fail_usage("--pause is too long; the most is {} s", kLongestPauseSeconds);
        if (!options_.confirm && !options_.experiment.dry_run &&
            (options_.pause_ns > 0 || !options_.experiment.probe.empty()))
            return fail_usage("--probe and --pause are for the experiment; add --confirm");
        if (!options_.confirm && !options_.experiment.dry_run &&
            (options_.total_ns > 0 || !options_.exclude.empty()))
            return fail_usage("--exclude and --time-limit are for the experiment; add --confirm");
        if (const WhyPlan plan = experiment_for(options_, ""); plan.total_ns <= plan.watch_ns)
            return fail_usage("--time-limit includes the {} of watching, so give a longer one",
                              format_duration(plan.watch_ns));
        return check_distinct_files(options_.output);
    }

    // The request has no interval, because the experiment ends each interval itself.
    Result<RunPlan> plan(Host& host) const override {
        RunPlan plan = TRY(plan_monitors(host, options_.targets, options_.counting,
                                         DefaultTargets::kWorkloads, options_.victim));
        plan.request.owners = true;  // The analysis needs to know who held each CPU.
        add_other_monitor(plan.request);
        plan.print.output = options_.output;
        plan.print.table = TableKind::kAnswer;
        plan.print.gives_verdict = true;
        plan.print.summary_only = true;
        return plan;
    }

    Result<int> run(const Context& context) const override {
        if (options_.looks_back()) {
            const Result<> done = ask_history(options_);
            if (!done && !done.failed_with(ErrorKind::kReaderGone)) return Failure(done.error());
            return 0;
        }
        const RunPlan planned = TRY(plan(context.platform.host()));
        const WhyPlan why = experiment_for(options_, planned.print.victim);
        const auto ask = [&](Instruments& instruments, Controls& controls,
                             JournalStore& store) -> Result<Records> {
            Result<Conclusion> conclusion = ask_why(instruments, controls, store, why);
            if (!conclusion) return Failure(conclusion.error());
            conclusion->exclusions = why.exclude;
            Verdict verdict = verdict_of(*conclusion);
            add_faults(verdict, look_for_partition_faults());
            return Records{verdict};
        };
        return run_experiment(context, planned,
                              {.ask = ask,
                               .probe = options_.experiment.probe,
                               .changes_machine = why.depth == Depth::kConfirm});
    }

private:
    WhyOptions options_;
};

}  // namespace

std::unique_ptr<Verb> make_why() { return std::make_unique<Why>(); }

}  // namespace rdt
