#include "commands/replay.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "commands/monitor_filter.h"
#include "commands/past.h"
#include "commands/printer.h"
#include "commands/replanner.h"
#include "commands/values.h"
#include "commands/victim_name.h"
#include "io/messages.h"
#include "output/plan_text.h"
#include "output/units.h"

namespace rdt {
namespace {

// Finds the times within a range of one run for which a history has no intervals, or only one that
// is much longer than the range.
class Gaps {
public:
    Gaps(const Header& header, TimeRange range)
        : start_ns_(header.time_ns), realtime_ns_(header.realtime_ns), range_(range) {}

    void observe(const Record& record) {
        const auto* tick = std::get_if<Tick>(&record);
        if (tick == nullptr || tick->start_ns < start_ns_) return;
        if (range_.has_interval(tick->start_ns - start_ns_, tick->end_ns - start_ns_))
            longest_ns_ = std::max(longest_ns_, tick->end_ns - tick->start_ns);
        const uint64_t from_ns = std::max(reached_ns_, range_.from_ns);
        const uint64_t to_ns = std::min(tick->start_ns - start_ns_, range_.to_ns);
        reached_ns_ = std::max(reached_ns_, tick->end_ns - start_ns_);
        if (from_ns >= to_ns) return;
        if (count_++ == 0) first_ = {from_ns, to_ns};
        missing_ns_ += to_ns - from_ns;
    }

    void tell() const {
        if (longest_ns_ / 2 > std::max(range_.to_ns - range_.from_ns, kSecond))
            say("the history has that time only within an interval of " +
                format_duration(longest_ns_) + ", so the answer covers that whole interval");
        if (count_ == 0) return;
        say(fmt::format(
            "the history lacks {}, {}from {} to {}: the server was not running or could not write, "
            "a file is damaged, or the clock was set forward; sums and rates over that time are "
            "too low",
            format_duration(missing_ns_),
            count_ > 1 ? fmt::format("in {} gaps, the first ", count_) : "",
            format_clock(realtime_ns_ + first_.from_ns),
            format_clock(realtime_ns_ + first_.to_ns)));
    }

private:
    uint64_t start_ns_;
    uint64_t realtime_ns_;
    TimeRange range_;
    uint64_t reached_ns_ = 0;  // This counts from the run's start, as the ranges do.
    TimeRange first_;
    size_t count_ = 0;
    uint64_t missing_ns_ = 0;
    uint64_t longest_ns_ = 0;  // Of the intervals in the range.
};

// A history has no start of its own, so the reader of a table cannot know what TIME counts from.
void tell_origin_of_times(const Header& header, const PrintPlan& plan) {
    if (plan.summary_only || plan.output.has_pictures() ||
        plan.output.format_or_table() != FormatName::kTable)
        return;
    std::string clock = format_clock(header.realtime_ns);
    clock.insert(clock.rfind(' '),
                 fmt::format(".{:03}", header.realtime_ns % kSecond / kMillisecond));
    say("TIME is in seconds since " + clock);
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

Result<> read_run(RecordingFile& file, const Header& header, const ReplayPlan& plan,
                  const RecordingFile::Visitor& visitor) {
    const TimeRange range = TRY(range_in(header, plan.from, plan.to));
    Gaps gaps(header, range);
    RecordingFile::Visitor watching = visitor;
    if (plan.of_history) {
        tell_origin_of_times(header, plan.print);
        watching.observe = [&](const Record& record) {
            visitor.observe(record);
            gaps.observe(record);
        };
    }
    Result<bool> read = file.read_run(header, range, watching);
    gaps.tell();  // A gap may be the reason why the range has no interval.
    TRY(std::move(read));
    return {};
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
        plan.print.victim = TRY(victim_in(*header, plan.later_monitors, plan.print.victim));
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
    NameHints hints;
    const RecordingFile::Visitor visitor = {
        .observe =
            [&](const Record& record) {
                printer->observe(record);
                hints.observe(record);
            },
        .take = print,
        .needs_intervals = !plan.print.victim.empty(),
        .show_progress = !printer->on_terminal() || plan.print.summary_only};
    while (header) {
        if (plan.capacity) header->capacity = plan.capacity;
        TRY(read_run(file, *header, plan, visitor));
        header = plan.run ? std::nullopt : TRY(file.next_run());
        if (header && shows_one_run(plan.print)) {
            say(fmt::format("{} has several runs, and only the first is {}", file.name(),
                            plan.comparison.empty() ? "shown; choose another with --run"
                                                    : "drawn; the comparison covers them all"));
            break;
        }
        if (header) TRY(printer->start_next_run());
    }
    TRY(hints.added_to(printer->check_victim(), plan.print.victim));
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
    Past past = TRY(Past::open({.folder = folder,
                                .from = plan.from,
                                .to = plan.to,
                                .usual_ns = usual_ns,
                                .victim = plan.print.victim}));
    const Past::Missing& missing = past.missing();
    if (plan.from && missing.before_ns)
        say("the history has nothing of that range before " + format_clock(*missing.before_ns));
    if (plan.to && missing.after_ns)
        say("the history has nothing of that range after " + format_clock(*missing.after_ns));
    plan.from = past.from();
    plan.to = past.to();
    plan.of_history = true;
    if (!plan.print.victim.empty() && monitors_named(past.monitors(), plan.print.victim).empty())
        TRY(past.find_brief_monitors());
    plan.later_monitors = past.monitors();
    if (!plan.run && past.runs().size() > 1 && shows_one_run(plan.print)) {
        plan.run = static_cast<uint32_t>(past.main_run() + 1);
        say(describe_choice(past, plan.print));
    }
    return replay(past.recording(), std::move(plan));
}

}  // namespace rdt
