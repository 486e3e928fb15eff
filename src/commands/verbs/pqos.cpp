// `pqos` takes the monitoring flags of pqos(8), and prints its layouts.
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <map>

#include "base/text.h"
#include "base/time.h"
#include "commands/defaults.h"
#include "commands/live.h"
#include "commands/pqos/groups.h"
#include "commands/values.h"
#include "commands/verb.h"

namespace rdt {
namespace {

using Text = const std::string&;
using Type = PqosLayout::Type;

struct PqosOptions {
    PqosLists lists;
    PqosColumns columns;
    uint64_t interval_ns = kSecond;
    uint64_t duration_ns = 0;
    bool once = false;  // "-t 0" means one interval.
    PqosLayout layout{.type = Type::kText};
    std::string output_path;
    std::string log_path;
    bool reset = false;
};

Result<> set_interval(PqosOptions& options, Text typed) {
    constexpr uint64_t kUnitNs = 100 * kMillisecond;
    options.interval_ns = TRY(parse_count(typed)) * kUnitNs;
    if (options.interval_ns > 0) return {};
    return fail_usage("the least is 1, which is 100 ms");
}

Result<> set_time(PqosOptions& options, Text typed) {
    const std::string word = lowercase(trim(typed));
    const bool endless = word == "inf" || word == "infinite";
    options.duration_ns = endless ? 0 : TRY(parse_duration(word, kSecond));
    options.once = !endless && options.duration_ns == 0;
    return {};
}

Result<> set_type(PqosOptions& options, Text typed) {
    const std::map<std::string, Type> types = {
        {"text", Type::kText}, {"csv", Type::kCsv}, {"xml", Type::kXml}};
    const auto found = types.find(lowercase(trim(typed)));
    if (found == types.end())
        return fail_usage("unknown type '{}'; choose text, csv or xml", typed);
    options.layout.type = found->second;
    return {};
}

Result<> check_interface(Text typed) {
    const std::string name = lowercase(trim(typed));
    if (name == "os" || name == "msr" || name == "auto") return {};
    return fail_usage("unknown interface '{}'; choose os, msr or auto, which all mean resctrl here",
                      typed);
}

Result<> ignore(Text /*typed*/) { return {}; }

Flags pqos_flags(PqosOptions& options) {
    const auto add_pids = [&](Text list) {
        options.lists.pids.push_back(list);
        return Result<>();
    };
    return {
        list_flag("-m,--mon-core", "EVENT:LIST;..",
                  "Cores, like 'all:0-3;mbt:[4,5]'. Events: all, llc, mbl,\nmbr, mbt, llc_ref",
                  options.lists.cores)
            .with_details("Brackets make a group."),
        Flag{"-p,--mon-pid", "[EVENT:LIST;..]",
             "Processes or threads; alone, the ten busiest processes", add_pids}
            .with_details("Brackets make a group. A pid covers that process and the children that "
                          "are born later. The id of another thread covers that thread.")
            .repeating(),
        {"-i,--mon-interval", "N", "A sample every N x 100 ms (default 10)",
         [&](Text typed) { return set_interval(options, typed); }},
        {"-t,--mon-time", "SECONDS", "Stop after so long; inf is the default",
         [&](Text typed) { return set_time(options, typed); }},
        switch_flag("-T,--mon-top", "The largest occupancy first", options.layout.by_cache),
        switch_flag("-P,--percent-llc", "Occupancy in percent", options.layout.percent),
        file_flag("-o,--mon-file", "Write to FILE; text is appended to it", options.output_path)
            .with_details("CSV and XML replace the file."),
        Flag{"-u,--mon-file-type", "TYPE", "text, csv or xml",
             [&](Text typed) { return set_type(options, typed); }}
            .completing(Completion::kChoice, {"text", "csv", "xml"}),
        switch_flag("-r,--mon-reset", "Print pqos's line, but remove no one's groups",
                    options.reset),
        switch_flag("--disable-mon-ipc", "Leave out IPC", options.columns.ipc, false),
        switch_flag("--disable-mon-llc_miss", "Leave out the misses", options.columns.misses,
                    false),
        {"-I,--iface-os", "", "No effect: it is always resctrl", ignore},
        Flag{"--iface", "NAME", "No effect either", check_interface}.completing(
            Completion::kChoice, {"os", "msr", "auto"}),
        {"-v,--verbose", "", "No effect", ignore},
        {"-V,--super-verbose", "", "No effect", ignore},
        file_flag("-l,--log-file", "Create FILE, but log nothing there", options.log_path),
        // read_pqos_arguments() replaces this flag with the commands in its file.
        Flag{"-f,--config-file", "FILE", "Take commands from FILE", ignore}
            .with_details("It has the format of pqos's configuration files.")
            .completing(Completion::kFile),
    };
}

// Does what pqos does before it starts to monitor: creates the file of -l, and prints a note on
// standard output. Scripts skip the lines of that note by their number.
Result<> begin_as_pqos(const PqosOptions& options) {
    if (!options.log_path.empty() && !std::ofstream(options.log_path, std::ios::app))
        return fail_errno("open the log file {}", options.log_path);
    std::cout << "NOTE:  Mixed use of MSR and kernel interfaces to manage\n"
                 "       CAT or CMT & MBM may lead to unexpected behavior.\n"
              << (options.reset ? "CMT/MBM reset successful\n" : "") << std::flush;
    return {};
}

class Pqos final : public MonitoringVerb {
public:
    Syntax syntax() override {
        return {.name = "pqos",
                .summary = "Monitor as pqos does; hand its other jobs to the real pqos",
                .details =
                    "It takes the monitoring flags of pqos(8), and prints its layouts. A command "
                    "line that allocates, resets or shows anything goes to the real pqos on PATH. "
                    "The same happens when the program is called as pqos.",
                .groups = {{"Flags of pqos", pqos_flags(options_)}},
                .examples =
                    "  rdt-trace pqos -m all:0-3 -t 10\n"
                    "  rdt-trace pqos -I -p 'llc:[12,34];mbt:[12,34]' -u csv -i 5\n"};
    }

    [[nodiscard]] Result<> check() const override {
        if (!options_.lists.cores.empty() && !options_.lists.pids.empty())
            return fail_usage(
                "pqos's layouts are for cores or processes, not both; `rdt-trace stat -C .. -p ..` "
                "takes both");
        return {};
    }

    Result<RunPlan> plan(Host& host) const override {
        RunPlan plan;
        PqosLayout& layout = plan.print.pqos_layout = options_.layout;
        layout.null = "nan";
        layout.terminal = options_.output_path.empty() && ::isatty(STDOUT_FILENO) != 0;
        // pqos adds to a text log, but starts a CSV or XML file anew because those have a header.
        plan.print.output = {.format = FormatName::kPqosCsv,
                             .path = options_.output_path,
                             .append = layout.type == Type::kText};
        TRY(add_pqos_groups(host, options_.lists, options_.columns, plan));
        plan.request.other = plan.request.waits = false;

        const uint64_t interval_ns = plan.request.interval_ns = options_.interval_ns;
        // pqos always finishes its last interval, so the duration is rounded up.
        const uint64_t intervals = (options_.duration_ns + interval_ns - 1) / interval_ns;
        set_duration(plan, (options_.once ? 1 : intervals) * interval_ns);
        return plan;
    }

    Result<int> run(const Context& context) const override {
        RunPlan planned = TRY(plan(context.platform.host()));
        TRY(begin_as_pqos(options_));
        return run_live(context, std::move(planned));
    }

private:
    PqosOptions options_;
};

}  // namespace

std::unique_ptr<Verb> make_pqos_verb() { return std::make_unique<Pqos>(); }

}  // namespace rdt
