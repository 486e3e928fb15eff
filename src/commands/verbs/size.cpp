// `size` measures how much of the L3 cache some running services need, and plans a partition.
#include "experiment/size.h"

#include <algorithm>

#include "commands/answer.h"
#include "commands/defaults.h"
#include "commands/sizing_flags.h"
#include "commands/verb.h"
#include "output/sizing.h"

namespace rdt {
namespace {

struct SizeOptions {
    std::vector<std::string> services;
    TargetOptions targets;
    CountingOptions counting;
    SizeLimitOptions limits;
    uint64_t budget_ns = 0;
    ExperimentOptions experiment;
    OutputOptions output;
};

class Size final : public MonitoringVerb {
public:
    Syntax syntax() override {
        const Flags measuring =
            size_limit_flags(options_.limits) +
            Flags{duration_flag(options_.budget_ns,
                                "Take about so long at most (default 45s for each NAME)")} +
            experiment_flags(options_.experiment) + Flags{max_rmids_flag(options_.counting)};
        return {
            .name = "size",
            .summary = "Measure how much L3 cache services need, and plan a partition",
            .details =
                "It gives each service more and more of the L3 to itself, divides the cache "
                "among them, and tries that plan. If a later NAME streams through memory, it "
                "also tries caps on its bandwidth, for the sake of the first. --probe times "
                "the first. All this squeezes the neighbours meanwhile, and is undone even if "
                "rdt-trace is killed.",
            .operands = Operands::kNames,
            .names = &options_.services,
            .groups = {target_flags(options_.targets),
                       {"Measuring", measuring},
                       {"Output",
                        table_or_json_flags(options_.output) + Flags{emit_flag(options_.output),
                                                                     output_flag(options_.output),
                                                                     html_flag(options_.output)}}},
            .examples =
                "  rdt-trace size db -p db=1234 --dry-run\n"
                "  rdt-trace size web -G web=pods/web --probe ./one-request --max-slowdown 5%\n"};
    }

    [[nodiscard]] Result<> check() const override {
        TRY(check_emit(options_.output));
        return check_distinct_files(options_.output);
    }

    Result<RunPlan> plan(Host& host) const override { return TRY(resolve(host)).run; }

    Result<int> run(const Context& context) const override {
        const Resolved resolved = TRY(resolve(context.platform.host()));
        const auto ask = [&](Instruments& instruments, Controls& controls,
                             JournalStore& store) -> Result<Records> {
            return conclude_sizing(TRY(ask_size(instruments, controls, store, resolved.size)));
        };
        return run_experiment(context, resolved.run,
                              {.ask = ask,
                               .probe = options_.experiment.probe,
                               .changes_machine = !resolved.size.dry_run});
    }

private:
    struct Resolved {
        RunPlan run;
        SizePlan size;
    };

    // The neighbours are monitored too, because the trial reports what they lose. The request has
    // no interval, because the experiment ends each interval itself.
    Result<Resolved> resolve(Host& host) const {
        RunPlan plan = TRY(plan_monitors(host, options_.targets, options_.counting,
                                         DefaultTargets::kWorkloads, options_.services.front()));
        SizePlan size{.services = {plan.print.victim},
                      .limits = options_.limits.over(),
                      .dry_run = options_.experiment.dry_run};
        if (options_.budget_ns > 0) size.budget_ns = options_.budget_ns;
        for (size_t i = 1; i < options_.services.size(); i++) {
            const std::string name = TRY(pin_service(host, plan.request, options_.services[i]));
            if (std::ranges::count(size.services, name) == 0) size.services.push_back(name);
        }
        plan.request.counters_optional = false;
        plan.request.cpu_times = true;
        plan.request.events.core = {"cycles", "instructions"};
        plan.request.core_optional = true;
        add_other_monitor(plan.request);

        plan.print.table = TableKind::kAnswer;
        plan.print.gives_verdict = true;
        plan.print.summary_only = true;
        // A dry run has no plan, so it must not replace the file of an earlier one.
        if (!size.dry_run || options_.output.emit.empty()) plan.print.output = options_.output;
        if (!size.dry_run) plan.print.saved_path = kLastSizing;
        return Resolved{plan, size};
    }

    SizeOptions options_;
};

}  // namespace

std::unique_ptr<Verb> make_size() { return std::make_unique<Size>(); }

}  // namespace rdt
