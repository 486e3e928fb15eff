#include "cli/report.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <new>

#include "base/text.h"
#include "cli/diagnostics.h"
#include "cli/monitor_filter.h"
#include "cli/printer.h"
#include "cli/values.h"
#include "output/units.h"
#include "recording/excerpt.h"
#include "recording/reader.h"

namespace rdt {
namespace {

constexpr size_t kBatchRecords = 64;

Result<> check_outputs(const Options& options, const std::string& input) {
    std::vector<std::filesystem::path> taken = {input, options.compare};
    for (const std::string& path : {options.output, options.html, options.perfetto}) {
        if (path.empty()) continue;
        std::error_code ignored;
        for (const auto& other : taken)
            if (std::filesystem::equivalent(path, other, ignored) ||
                other == std::filesystem::path(path).lexically_normal())
                return fail_usage("{} would be overwritten; give each output a file of its own",
                                  path);
        taken.push_back(std::filesystem::path(path).lexically_normal());
    }
    return {};
}

// The name as it was typed if the run began with such a monitor, or with just one that it is short
// for; otherwise a cgroup that came later.
Result<std::string> victim_in(const Header& header, const std::string& typed) {
    std::string name = printable(trim(typed));
    if (std::ranges::count(header.monitors, name, &MonitorInfo::name) > 0) return name;
    name = name_of_path(typed);
    std::vector<std::string> longer;
    for (const MonitorInfo& it : header.monitors) {
        if (it.name == name) return name;
        if (it.name == name + ".service" || it.name.ends_with('/' + name) ||
            it.name.ends_with('/' + name + ".service"))
            longer.push_back(it.name);
    }
    if (longer.size() > 1)
        return fail_usage("'{}' could be {} or {}; give the whole name", name, longer[0],
                          longer[1]);
    return longer.empty() ? name : longer.front();
}

Result<std::optional<Record>> next_record(RecordingReader& reader, const std::string& path) {
    auto record = reader.next();
    if (!record) record.error().message = path + ": " + record.error().message;
    return record;
}

Result<Baseline> read_baseline(const std::string& path, MonitorFilter filter) {
    std::ifstream input(path, std::ios::binary);
    if (!input) return fail_errno("open {}", path);
    RecordingReader reader(input);
    Excerpt excerpt({});
    Baseline baseline{printable(path)};
    for (bool more = true; more;) {
        Records records;
        std::optional<Record> record = TRY(next_record(reader, path));
        more = record.has_value();
        if (record)
            excerpt.add(std::move(*record), records);
        else
            excerpt.finish(records);
        filter.apply(records);
        for (const Record& it : records)
            if (const auto* sample = std::get_if<Sample>(&it);
                sample != nullptr && sample->summary && !keep_longest(baseline.summaries, *sample))
                return fail_usage("{} has more than {} monitors; choose some with --monitor", path,
                                  kMaxMonitors);
    }
    return baseline;
}

Result<> replay(RecordingReader& reader, const Header& header, const Options& options,
                uint64_t size_bytes) {
    const TimeRange range = TRY(range_in(header, options.from, options.to));
    MonitorFilter filter(options.monitors, options.victim);
    std::optional<Baseline> before;
    if (!options.compare.empty()) before = TRY(read_baseline(options.compare, filter));
    const std::unique_ptr<Printer> printer = TRY(Printer::open(options, range, before));
    const auto print = [&](Records records) {
        filter.apply(records);
        return printer->print(std::move(records));
    };
    Progress progress(!printer->on_terminal() || options.summary_only);
    Excerpt excerpt(range);
    Records batch;
    printer->observe(header);
    excerpt.add(header, batch);
    while (std::optional<Record> record = TRY(next_record(reader, options.input))) {
        printer->observe(*record);
        excerpt.add(std::move(*record), batch);
        // The last batch stays for the end, when the progress line is gone.
        if (batch.size() >= kBatchRecords && !reader.complete())
            TRY(print(std::exchange(batch, {})));
        if (progress.due())
            progress.show(size_bytes > 0
                              ? "Reading: " + format_percent(reader.bytes_read(), size_bytes)
                              : fmt::format("Reading: {} MiB", reader.bytes_read() >> 20));
    }
    progress.clear();

    const bool needs_intervals = range != TimeRange{} || !options.victim.empty();
    if (needs_intervals && excerpt.length_ns() == 0 && !excerpt.has_intervals())
        return fail(ENODATA, "{} has no intervals; record with -I", options.input);
    if (needs_intervals && !excerpt.has_intervals())
        return fail_usage("no interval of {} is in that range; it covers {} from {}", options.input,
                          format_duration(excerpt.length_ns()), format_clock(header.realtime_ns));
    excerpt.finish(batch);
    TRY(print(std::move(batch)));
    if (!reader.complete())
        say(fmt::format("{} is cut off after {}; the summaries cover what it holds", options.input,
                        format_duration(excerpt.length_ns())));
    if (excerpt.repeats() > 0)
        say(fmt::format("{} has samples that repeat earlier ones; {} left out", options.input,
                        excerpt.repeats()));
    TRY(printer->check_victim());
    return filter.check_matched();
}

// Unwinding from std::bad_alloc can abort, because the JSON parser allocates as it frees. A report
// has nothing to clean up.
[[noreturn]] void exit_for_lack_of_memory() {
    std::cerr << "rdt-trace: cannot finish the report: out of memory; raise the limit (ulimit), "
                 "or use -j or -x, which need the least\n";
    std::_Exit(kExitFailure);
}

}  // namespace

Result<> run_report(Options options) {
    std::set_new_handler(exit_for_lack_of_memory);
    const std::string path = options.input == "-" ? "/dev/stdin" : options.input;
    TRY(check_outputs(options, path));
    std::ifstream input(path, std::ios::binary);
    if (!input) return fail_errno("open {}", options.input);
    RecordingReader reader(input);
    auto header = std::get<Header>(TRY(next_record(reader, options.input)).value_or(Header{}));
    if (options.capacity) header.capacity = options.capacity;
    if (!options.victim.empty()) {
        if (!header.counters || (!header.events.total && !header.events.local))
            return fail_usage("--victim ranks by traffic, which {} does not hold", options.input);
        options.victim = TRY(victim_in(header, options.victim));
    }
    std::error_code unknown;
    const uint64_t size_bytes = std::filesystem::file_size(path, unknown);
    Result<> replayed = replay(reader, header, options, unknown ? 0 : size_bytes);
    return !replayed && replayed.error().code == EPIPE ? Result<>() : replayed;
}

}  // namespace rdt
