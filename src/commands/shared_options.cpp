#include "commands/shared_options.h"

#include <filesystem>
#include <map>
#include <utility>

#include "base/text.h"
#include "commands/targets.h"
#include "commands/values.h"

namespace rdt {
namespace {

using Text = const std::string&;

Flag target(TargetOptions& options, TargetKind kind, std::string names, std::string value,
            std::string help) {
    const bool takes_value = !value.empty();
    const auto add = [&options, kind, takes_value](Text typed) {
        options.flags.push_back({kind, typed});
        return takes_value ? check_not_blank(typed) : Result<>();
    };
    return {.names = std::move(names),
            .value = std::move(value),
            .help = std::move(help),
            .apply = add,
            .repeats = takes_value};
}

Flag pattern(TargetOptions& options, PatternKind kind, std::string names, std::string help) {
    const auto add = [&options, kind](Text typed) {
        return add_patterns(options.patterns, kind, typed);
    };
    return Flag{std::move(names), "GLOB,..", std::move(help), add}.repeating();
}

Result<> set_format(OutputOptions& options, FormatName format) {
    if (options.format.value_or(format) != format)
        return fail_usage("another format was chosen already; choose one");
    options.format = format;
    return {};
}

Result<> set_split(OutputOptions& options, Split split) {
    if (options.split != Split::kNone && options.split != split)
        return fail_usage("choose one of --per-domain and --per-socket");
    options.split = split;
    return {};
}

Result<> set_separator(OutputOptions& options, Text typed) {
    options.separator = typed == "\\t" ? "\t" : typed;
    if (typed.empty() || typed.find_first_of("\"\r\n") != std::string::npos)
        return fail_usage("a separator cannot be empty, a quote or a line break");
    return set_format(options, FormatName::kCsv);
}

// Returns --format with these choices, and -j.
Flags format_flags(OutputOptions& options, const std::map<std::string, FormatName>& formats,
                   const std::string& list) {
    const auto choose = [&options, formats, list](Text typed) -> Result<> {
        const auto found = formats.find(lowercase(trim(typed)));
        if (found == formats.end())
            return fail_usage("unknown format '{}'; choose {}", typed, list);
        return set_format(options, found->second);
    };
    std::vector<std::string> names;
    names.reserve(formats.size());
    for (const auto& [name, format] : formats) names.push_back(name);
    return {Flag{"--format", "FORMAT", list, choose}
                .with_details("The default is table.")
                .completing(Completion::kChoice, names),
            {"-j,--json", "", "Print JSON Lines",
             [&](Text) { return set_format(options, FormatName::kJson); }}};
}

}  // namespace

FlagGroup target_flags(TargetOptions& options) {
    using enum TargetKind;
    return {"Targets (each adds a monitor, and may repeat; NAME= names it)",
            {
                target(options, kProcess, "-p,--pid", "[NAME=]PID,..",
                       "Processes, with their threads and descendants")
                    .completing(Completion::kPid),
                target(options, kThread, "-t,--tid", "[NAME=]TID,..", "These threads alone"),
                target(options, kCgroup, "-G,--cgroup", "[NAME=]CGROUP,..",
                       "A cgroup v2 subtree; one monitor each")
                    .completing(Completion::kCgroup),
                target(options, kComm, "--comm", "[NAME=]COMM",
                       "Every process of this name, across restarts")
                    .completing(Completion::kProcessName),
                target(options, kCpu, "-C,--cpu", "[NAME=]CPULIST", "CPUs, like 0-3,8"),
                target(options, kSystem, "-a,--all-cpus", "", "The whole machine"),
                pattern(options, PatternKind::kUnit, "--unit",
                        "A monitor per systemd unit, like redis or 'db-*'")
                    .with_details("The suffix .service may be left out."),
                pattern(options, PatternKind::kPod, "--pod",
                        "A monitor per Kubernetes pod, like shop/web or '*'")
                    .with_details("A glob without a slash matches pods in any namespace."),
                pattern(options, PatternKind::kContainer, "--container",
                        "A monitor per container or virtual machine, like web or '*'")
                    .with_details(
                        "Either goes by its name. A container also goes by the start of its id."),
                pattern(options, PatternKind::kCgroup, "--for-each-cgroup",
                        "A monitor per matching cgroup, as they come and go")
                    .with_details("Each monitor is named by its cgroup's path.")
                    .completing(Completion::kCgroup),
                target(options, kResctrlGroup, "--resctrl-group", "[NAME=]PATH",
                       "An existing resctrl group, which is only read")
                    .completing(Completion::kResctrlGroup),
                switch_flag("-A,--no-aggr", "Split lists into one monitor per CPU, pid or tid",
                            options.split_lists),
            }};
}

FlagGroup target_and_command_flags(TargetOptions& options) {
    const auto set_name = [&](Text name) {
        options.command_name = printable(trim(name));
        return check_not_blank(name);
    };
    FlagGroup group = target_flags(options);
    group.flags.push_back({"--as", "NAME", "Monitor the command too, under this name", set_name,
                           "Otherwise a command beside other targets only times the run."});
    return group;
}

Flag max_rmids_flag(CountingOptions& options) {
    return count_flag("--max-rmids", "Use at most N RMIDs", options.max_rmids);
}

Flag no_counters_flag(CountingOptions& options) {
    return switch_flag("--no-counters",
                       "Measure CPU time, waits and conflicts, and leave RDT alone",
                       options.counters, false);
}

Flags counting_flags(CountingOptions& options) {
    return {
        list_flag("-e,--event", "EVENT,..",
                  "llc_occupancy, mbm_total_bytes, mbm_local_bytes,\n"
                  "mbm_remote_bytes (default: all four); cycles,\n"
                  "instructions, cache-references, cache-misses,\n"
                  "task-clock, page-faults, context-switches,\n"
                  "cpu-migrations, and others of `perf list`",
                  options.event_lists)
            .with_details("The four RDT events are also called llc, mbt, mbl and mbr. Core "
                          "counters come on top of them, and may have perf's other names and "
                          "modifiers, like cs or cycles:u.")
            .completing(Completion::kChoiceList, usual_event_names()),
        milliseconds_flag("-I,--interval-print", "Take a sample every MS milliseconds (1 or more)",
                          options.interval_ns, 1),
        list_flag("--pin", "NAME", "Never make this monitor wait for an RMID or a CPU",
                  options.pins),
        max_rmids_flag(options),
        switch_flag("--steal", "Take targets from other tools' groups until the end", options.steal)
            .with_details("They are then put back."),
        no_counters_flag(options),
    };
}

Flag output_flag(OutputOptions& options) {
    return file_flag("-o,--output", "Write to FILE; - is standard output", options.path)
        .with_details("The default is standard output or, with a command, standard error.");
}

Flag html_flag(OutputOptions& options) {
    return file_flag("--html", "Write a self-contained page with charts", options.html_path);
}

Flags table_or_json_flags(OutputOptions& options) {
    return format_flags(options, {{"table", FormatName::kTable}, {"json", FormatName::kJson}},
                        "table or json");
}

Flags any_format_flags(OutputOptions& options) {
    return format_flags(options,
                        {{"table", FormatName::kTable},
                         {"json", FormatName::kJson},
                         {"csv", FormatName::kCsv},
                         {"pqos-csv", FormatName::kPqosCsv}},
                        "table, json, csv or pqos-csv") +
           Flags{{"-x,--field-separator", "SEP", "Print CSV with this separator",
                  [&](Text typed) { return set_separator(options, typed); }}};
}

Flags split_flags(OutputOptions& options) {
    return {{"--per-domain", "", "A row per monitor and L3 domain",
             [&](Text) { return set_split(options, Split::kDomain); }},
            {"--per-socket", "", "A row per monitor and socket",
             [&](Text) { return set_split(options, Split::kSocket); }}};
}

Flag json_flag(bool& variable) { return switch_flag("-j,--json", "Print JSON Lines", variable); }

Flag victim_flag(std::string& variable) {
    return text_flag("--victim", "NAME", "Say what harms this monitor, as `why` does", variable)
        .with_details("In a live run, the monitor is also pinned.");
}

Flag switches_flag(bool& variable) {
    return switch_flag("--switches", "Also every change of a CPU's RMID owner", variable);
}

Flag capacity_flag(std::optional<uint64_t>& bytes_per_second) {
    return {"--capacity", "RATE", "Show -a's share of this bandwidth, like 200GB/s",
            [&](Text rate) -> Result<> {
                bytes_per_second = TRY(parse_bandwidth(rate));
                return {};
            },
            "RATE is the most that the machine's memory can carry."};
}

Result<> check_format(const OutputOptions& options, Extras extras, bool summary_only) {
    if (options.is_csv() && extras.suspects)
        return fail_usage("CSV has no place for suspects; use --victim with a table or JSON");
    if (options.is_csv() && extras.conflicts)
        return fail_usage("CSV has no place for conflicts; use a table or JSON");
    if (options.format == FormatName::kPqosCsv && (options.split != Split::kNone || summary_only))
        return fail_usage("pqos-csv has one row per monitor and interval; use --format csv");
    return {};
}

Result<> check_distinct_files(const OutputOptions& options,
                              const std::vector<std::string>& inputs) {
    std::vector<std::filesystem::path> taken(inputs.begin(), inputs.end());
    for (const std::string& path : {options.path, options.html_path, options.perfetto_path}) {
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

}  // namespace rdt
