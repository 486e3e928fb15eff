#include "commands/replay.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "commands/monitor_filter.h"
#include "commands/past.h"
#include "commands/printer.h"
#include "commands/replanner.h"
#include "commands/values.h"
#include "io/messages.h"
#include "output/plan_text.h"
#include "output/units.h"

namespace rdt {
namespace {

// Returns the monitor that `typed` names, or the only one that it is short for. If no such monitor
// is known yet, the name is taken for that of a cgroup which appears later.
Result<std::string> victim_in(const Header& header, std::set<std::string> names,
                              const std::string& typed) {
    for (const MonitorInfo& it : header.monitors) names.insert(it.name);
    std::string name = printable(trim(typed));
    if (names.contains(name)) return name;
    name = name_of_path(typed);
    if (names.contains(name)) return name;
    std::vector<std::string> longer;
    for (const std::string& it : names)
        if (it == name + ".service" || it.ends_with('/' + name) ||
            it.ends_with('/' + name + ".service"))
            longer.push_back(it);
    if (longer.size() > 1)
        return fail_usage("'{}' could be {} or {}; give the whole name", name, longer[0],
                          longer[1]);
    return longer.empty() ? name : longer.front();
}

Result<> check_traffic(const Header& header, const PrintPlan& plan, const std::string& source) {
    if (!header.counters || header.events.total || header.events.local) return {};
    if (plan.table != TableKind::kAnswer)
        return fail_usage("--victim ranks by traffic, which {} does not hold", source);
    return fail_usage(
        "a verdict needs memory traffic, which {} does not hold; add mbm_total_bytes to the "
        "server's -e",
        source);
}

bool shows_one_run(const PrintPlan& plan) {
    return plan.output.has_pictures() || !plan.victim.empty() || !plan.output.emit.empty() ||
           plan.output.format == FormatName::kPqosCsv;
}

std::string describe_choice(const Past& past, const PrintPlan& plan) {
    const HistoryRun& run = past.runs()[past.main_run()];
    return fmt::format(
        "the clock was set back or the machine changed, so that time is in {} runs; this is run "
        "{}, which ends at {}; {}",
        past.runs().size(), past.main_run() + 1, format_clock(run.end_ns),
        plan.table == TableKind::kAnswer
            ? "`rdt-trace report --victim NAME --run N` with the same times judges another"
            : "choose another with --run");
}

}  // namespace

Result<> replay(RecordingFile file, ReplayPlan plan) {
    std::optional<Header> header = TRY(file.next_run());
    while (header && file.runs_begun() < plan.run.value_or(1)) header = TRY(file.next_run());
    if (!header)
        return fail_usage("--run: the last run of {} is number {}", file.name(), file.runs_begun());
    if (!plan.print.victim.empty()) {
        TRY(check_traffic(*header, plan.print, file.name()));
        plan.print.victim = TRY(victim_in(*header, plan.later_names, plan.print.victim));
    }

    MonitorFilter filter(plan.monitors, plan.print.victim);
    const std::unique_ptr<Printer> printer =
        TRY(Printer::open(plan.print, TRY(range_in(*header, plan.from, plan.to)), plan.comparison));
    Replanner replanner(plan.limits);
    const auto print = [&](Records records) {
        replanner.apply(records);
        if (!plan.print.output.emit.empty())
            for (const std::string& gap : describe_gaps(records)) say(printable(gap));
        filter.apply(records);
        return printer->print(std::move(records));
    };
    const RecordingFile::Visitor visitor = {
        .observe = [&](const Record& record) { printer->observe(record); },
        .take = print,
        .needs_intervals = !plan.print.victim.empty(),
        .show_progress = !printer->on_terminal() || plan.print.summary_only};
    while (header) {
        if (plan.capacity) header->capacity = plan.capacity;
        TRY(file.read_run(*header, TRY(range_in(*header, plan.from, plan.to)), visitor));
        header = plan.run ? std::nullopt : TRY(file.next_run());
        if (header && shows_one_run(plan.print)) {
            say(fmt::format("{} has several runs, and only the first is {}", file.name(),
                            plan.comparison.empty() ? "shown; choose another with --run"
                                                    : "drawn; the comparison covers them all"));
            break;
        }
        if (header) TRY(printer->start_next_run());
    }
    TRY(printer->check_victim());
    if (!replanner.has_planned() && (plan.limits.any() || !plan.print.output.emit.empty()))
        return fail(ENODATA,
                    "{} has no curve to plan from; make one with `rdt-trace size NAME -j -o FILE`",
                    file.name());
    TRY(filter.check_matched());
    if (const OutputOptions& it = plan.print.output;
        !it.emit.empty() && !it.path.empty() && it.path != "-")
        say(fmt::format("wrote the plan to {}, which says how to apply it", it.path));
    return {};
}

Result<> replay_history(const std::string& folder, ReplayPlan plan, uint64_t usual_ns) {
    const Past past = TRY(Past::open({.folder = folder,
                                      .from = plan.from,
                                      .to = plan.to,
                                      .usual_ns = usual_ns,
                                      .victim = plan.print.victim}));
    plan.from = past.from();
    plan.to = past.to();
    plan.later_names = past.similar_names();
    if (!plan.run && past.runs().size() > 1 && shows_one_run(plan.print)) {
        plan.run = static_cast<uint32_t>(past.main_run() + 1);
        say(describe_choice(past, plan.print));
    }
    return replay(past.recording(), std::move(plan));
}

}  // namespace rdt
