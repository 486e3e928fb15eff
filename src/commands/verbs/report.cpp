// `report` prints a recording or a history as a live run would, or compares two recordings.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <new>
#include <sstream>

#include "base/file.h"
#include "base/text.h"
#include "commands/clock_time.h"
#include "commands/exit_status.h"
#include "commands/monitor_filter.h"
#include "commands/recording_file.h"
#include "commands/replay.h"
#include "commands/sizing_flags.h"
#include "commands/values.h"
#include "commands/verb.h"
#include "io/gzip.h"
#include "io/writer.h"
#include "output/comparison.h"

namespace rdt {
namespace {

struct ReportOptions {
    std::string input;
    std::optional<When> from;
    std::optional<When> to;
    std::vector<std::string> monitors;  // These are lists of globs.
    std::optional<uint32_t> run;        // The runs of a recording are counted from 1.
    std::string compare;
    bool summary_only = false;
    bool log = false;
    OutputOptions output;
    std::string victim;
    std::optional<uint64_t> capacity;
    SizeLimitOptions limits;
};

struct Input {
    std::unique_ptr<std::istream> text;
    std::string name;
    uint64_t size_bytes = 0;  // This is 0 if it is unknown, as for a pipe.

    [[nodiscard]] RecordingFile recording() const { return {*text, name, size_bytes}; }
};

Result<Input> open_input(const std::string& path, const std::string& name) {
    auto text = std::make_unique<std::ifstream>(path, std::ios::binary);
    if (!*text) return fail_errno("open {}", name);
    std::error_code unknown;
    const uint64_t size_bytes = std::filesystem::file_size(path, unknown);
    if (unknown) return Input{std::move(text), name};
    if (text->peek() == kGzipMagic[0])
        return Input{std::make_unique<GzipInput>(TRY(open_file(path, O_RDONLY))), name};
    return Input{std::move(text), name, size_bytes};
}

ReplayPlan replay_plan_of(const ReportOptions& options) {
    return {.print = {.output = options.output,
                      .table = options.log ? TableKind::kLog : TableKind::kSamples,
                      .victim = options.victim,
                      .summary_only = options.summary_only,
                      .prints_owners = true},
            .from = options.from,
            .to = options.to,
            .monitors = options.monitors,
            .run = options.run,
            .capacity = options.capacity,
            .limits = options.limits};
}

// Collects the summaries of every run, cut to the range and the monitors that the options choose.
Result<RunSeries> read_series(const Input& input, const ReportOptions& options,
                              MonitorFilter& filter) {
    RunSeries series;
    const auto take = [&](Records records) -> Result<> {
        filter.apply(records);
        for (const Record& record : records)
            if (const auto* it = std::get_if<Sample>(&record); it != nullptr && it->summary)
                if (const Result<> added = series.add_summary(*it); !added)
                    return fail_usage("cannot compare {}: {}", input.name, added.error().message);
        return {};
    };
    RecordingFile file = input.recording();
    while (const std::optional<Header> header = TRY(file.next_run()))
        series.end_run(TRY(file.read_run(*header, TRY(range_in(*header, options.from, options.to)),
                                         {.take = take, .show_progress = true})));
    return series;
}

Result<> compare(Input input, ReportOptions options) {
    const bool pictures = options.output.has_pictures();
    // Pictures take a second pass over the recording, so one that cannot be rewound is kept in
    // memory.
    if (pictures && input.text->tellg() < 0) {
        auto kept = std::make_unique<std::stringstream>();
        *kept << input.text->rdbuf();
        if (input.text->bad())
            return fail(EBADMSG, "{} is damaged; unpack what is left of it with zcat", input.name);
        input.text = std::move(kept);
    }
    const Input earlier = TRY(open_input(options.compare, options.compare));
    MonitorFilter filter(options.monitors, options.victim);
    const RunSeries before = TRY(read_series(earlier, options, filter));
    const RunSeries after = TRY(read_series(input, options, filter));
    TRY(filter.check_matched());
    const Comparison comparison = compare_runs(before, after, printable(options.compare));
    if (comparison.rows.empty())
        return fail(ENODATA, "neither {} nor {} has a monitor to compare", options.input,
                    options.compare);
    const std::string table = format_comparison_table(comparison);

    if (!pictures || options.output.format || !options.output.path.empty()) {
        Writer writer = TRY(Writer::open(options.output.path, STDOUT_FILENO));
        TRY(writer.write(options.output.format == FormatName::kJson
                             ? format_comparison_json(comparison)
                             : table));
    }
    if (!pictures) return {};
    options.output.format.reset();
    options.output.path.clear();
    options.log = options.summary_only = false;
    input.text->clear();
    input.text->seekg(0);
    ReplayPlan page = replay_plan_of(options);
    page.comparison = table;
    return replay(input.recording(), std::move(page));
}

// Unwinding from std::bad_alloc can abort, because the JSON parser allocates as it frees. A report
// has nothing to clean up, so it exits at once.
[[noreturn]] void exit_for_lack_of_memory() {
    std::cerr << "rdt-trace: cannot finish the report: out of memory; raise the limit (ulimit), "
                 "or use -j or -x, which need the least\n";
    std::_Exit(kExitFailure);
}

// Without a file, the running server is asked.
bool is_history(const std::string& input) {
    std::error_code unknown;
    return input.empty() || std::filesystem::is_directory(input, unknown);
}

Result<> report(const ReportOptions& options) {
    const std::string path = options.input == "-" ? "/dev/stdin" : options.input;
    TRY(check_distinct_files(options.output, {path, options.compare}));
    if (is_history(path)) {
        if (!options.compare.empty())
            return fail_usage(
                "--compare takes two recordings; save a part of the history with -j -o FILE first");
        return replay_history(path, replay_plan_of(options));
    }
    Input input = TRY(open_input(path, options.input));
    if (!options.compare.empty()) return compare(std::move(input), options);
    return replay(input.recording(), replay_plan_of(options));
}

Flags selection_flags(ReportOptions& options) {
    return {
        time_flag("--from", "Start at 90s or 14:05; without FILE, in the server's history",
                  options.from)
            .with_details("The part that is shown gets summaries of its own. '15m ago', now-15m, a "
                          "date and milliseconds since 1970 work too. In a history, 90s means so "
                          "long before its end."),
        time_flag("--to", "Stop at this time, given in the same way", options.to),
        list_flag("--monitor", "GLOB,..", "Only these monitors", options.monitors),
        positive_flag("--run", "Only this run of a recording that was made with -r", options.run),
        text_flag("--compare", "EARLIER", "Compare the runs with those of another recording",
                  options.compare)
            .with_details("The comparison is a table or JSON. Each figure gets its two means, "
                          "their spread, and whether the difference exceeds the noise.")
            .completing(Completion::kFile),
        switch_flag("--summary", "Leave out the intervals", options.summary_only),
        switch_flag("--trace", "List conflicts and events, as `trace` does", options.log),
    };
}

class Report final : public Verb {
public:
    Syntax syntax() override {
        OutputOptions& output = options_.output;
        const Flags printing =
            any_format_flags(output) +
            Flags{output_flag(output), victim_flag(options_.victim),
                  capacity_flag(options_.capacity)} +
            split_flags(output) +
            Flags{html_flag(output), file_flag("--perfetto", "Write a trace for the Perfetto UI",
                                               output.perfetto_path)};
        return {
            .name = "report",
            .summary = "Print or draw a recording or a server's history; needs no RDT",
            .details =
                "A recording needs no root. FILE may be the folder of a history. With --from or "
                "--to and no FILE, the running server is asked for its history.",
            .operands = Operands::kFile,
            .operand = &options_.input,
            .groups = {{"Selection", selection_flags(options_)},
                       {"Planning again from the curves of `size`",
                        size_limit_flags(options_.limits) + Flags{emit_flag(output)}},
                       {"Output", printing}},
            .examples =
                "  rdt-trace report night.rdt --summary --from 2h --to 3h\n"
                "  rdt-trace report --summary --from 03:00 --to 03:20    # the server's history\n"
                "  rdt-trace report night.rdt --victim system.slice/nginx.service --html "
                "night.html\n"
                "  rdt-trace report after.rdt --compare before.rdt --monitor 'pods/*'\n"
                "  rdt-trace report build.rdt --perfetto build.pftrace\n"};
    }

    [[nodiscard]] Result<> check() const override {
        TRY(check_format(options_.output,
                         {.suspects = !options_.victim.empty(), .conflicts = options_.log},
                         options_.summary_only));
        if (options_.input.empty() && !options_.from && !options_.to)
            return fail_usage(
                "no recording is given; write rdt-trace report FILE, or give --from to ask the "
                "server for its history");
        TRY(check_emit(options_.output));
        if (!options_.compare.empty() && (options_.limits.any() || !options_.output.emit.empty()))
            return fail_usage("--compare does not plan; report the recording of `size` by itself");
        // Clock times can be compared only once the recording's start is known, and in a history
        // offsets count backwards.
        const When from = options_.from.value_or(When{});
        if (!is_history(options_.input) && options_.to && from.kind == When::Kind::kOffset &&
            options_.to->kind == When::Kind::kOffset && from.ns >= options_.to->ns)
            return fail_usage("--to must be later than --from");
        if (!options_.compare.empty() && options_.output.is_csv())
            return fail_usage(
                "a comparison is a table, JSON or a page; for CSV, report each recording");
        if (!options_.compare.empty() && options_.run)
            return fail_usage("--compare uses every run of both recordings; leave out --run");
        return {};
    }

    Result<int> run(const Context& /*context*/) const override {
        std::set_new_handler(exit_for_lack_of_memory);
        const Result<> done = report(options_);
        if (!done && !done.failed_with(ErrorKind::kReaderGone)) return Failure(done.error());
        return 0;
    }

private:
    ReportOptions options_;
};

}  // namespace

std::unique_ptr<Verb> make_report() { return std::make_unique<Report>(); }

}  // namespace rdt
