// The manual page, in roff. Only the sections that concern no single verb are written out here.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "commands/command_line.h"
#include "commands/reference/reference.h"

namespace rdt {
namespace {

constexpr const char* kDescription = R"(.SH DESCRIPTION
.B rdt\-trace
reads the cache occupancy and memory bandwidth counters of Intel RDT and AMD PQoS through resctrl,
and merges them with a BPF record of who ran where.
Monitors may overlap, and may outnumber the hardware's monitoring ids (RMIDs).
Every figure is exact
.RB ( 12 ),
an estimate within bounds
.RB ( \(ti12 ),
a lower bound
.RB ( >=12 ),
or null with a reason
.RB ( \- ).
.PP
The same record tells how long each monitor waited for a CPU, and behind whom.
That needs no RDT, so on a machine without it, such as most virtual machines, why, stat, trace, top,
record and serve measure the rest and say what is missing.
Only size, pqos, audit and a run that asks for an RDT event, a resctrl group or pqos\-csv fail there.
.PP
Monitoring needs root, or a running
.BR "rdt\-trace serve \-\-allow\-users" .
)";

constexpr const char* kGeneralOptions = R"(.SH OPTIONS
.TP
.BR \-h ", " \-\-help
List a subcommand's flags, with examples.
.TP
.BR \-V ", " \-\-version
Print the version.
)";

constexpr const char* kStatusAndEnvironment = R"(.SH EXIT STATUS
With a command, its status; 128 plus the signal that killed it; 126 if it cannot run; 127 if it is
not found.
Otherwise 0, or 1 if audit has findings or doctor says that the machine is not ready.
A usage error gives 2, and a failure of rdt\-trace itself 125.
.SH ENVIRONMENT
.TP
.B RDT_TRACE_SOCKET
The socket of
.BR serve ,
for both sides; by default /run/rdt\-trace/socket.
If it is set but empty, no server is used.
.TP
.B RDT_TRACE_PQOS_TRIED
Set by rdt\-trace when it runs the real pqos, so that a wrapper which calls rdt\-trace again is
skipped the second time.
.TP
.B NO_COLOR
Unless empty, top uses no colours.
)";

constexpr const char* kSeeAlso = R"(.SH SEE ALSO
.BR perf\-stat (1),
.BR pqos (8),
.BR bpftool (8)
)";

// Makes one line of roff that prints as the text. Backquotes become bold.
std::string roff(std::string_view text) {
    std::string line = text.starts_with('.') ? "\\&" : "";
    bool bold = false;
    for (const char c : text) {
        if (c == '`')
            line += (bold = !bold) ? "\\fB" : "\\fR";
        else if (c == '-')
            line += "\\-";
        else if (c == '\\')
            line += "\\e";
        else if (c == '\'')
            line += "\\(aq";
        else
            line += c == '\n' ? ' ' : c;
    }
    return line;
}

std::string paragraph(const std::string& phrase, const std::string& details) {
    return roff(phrase) + ".\n" + (details.empty() ? "" : roff(details) + '\n');
}

std::string list_of_verbs(const std::vector<std::string>& names) {
    if (names.size() == 1) return fmt::format("For {}.\n", names[0]);
    return fmt::format("For {} and {}.\n", fmt::join(names.begin(), names.end() - 1, ", "),
                       names.back());
}

// A flag that several verbs describe in the same words is listed once, where it first appears.
struct Entry {
    std::string section;
    Flag flag;
    std::vector<std::string> verbs;
};

std::vector<Entry> merge_flags(const std::vector<Syntax>& verbs) {
    std::vector<Entry> entries;
    for (const Syntax& verb : verbs)
        for (const FlagGroup& group : verb.groups)
            for (const Flag& flag : group.flags) {
                const auto same = std::ranges::find_if(entries, [&](const Entry& it) {
                    return it.flag.names == flag.names && it.flag.help == flag.help;
                });
                if (same == entries.end())
                    entries.push_back({group.title, flag, {verb.name}});
                else
                    same->verbs.push_back(verb.name);
            }
    return entries;
}

std::string describe(const Flag& flag) {
    std::string heading;
    for (const std::string_view name : split(flag.names, ","))
        heading += fmt::format("{}\\fB{}\\fR", heading.empty() ? "" : ", ", roff(name));
    if (!flag.value.empty()) heading += fmt::format(" \\fI{}\\fR", roff(flag.value));
    return fmt::format(".TP\n{}\n{}", heading, paragraph(flag.help, flag.details));
}

// A section starts by naming the verbs of its first flag. A flag names its own if they differ.
std::string describe_flags(const std::vector<Syntax>& verbs) {
    const std::vector<Entry> entries = merge_flags(verbs);
    std::string text;
    for (const Entry& first : entries) {
        if (&*std::ranges::find(entries, first.section, &Entry::section) != &first) continue;
        text += fmt::format(".SS {}\n{}", roff(first.section), list_of_verbs(first.verbs));
        for (const Entry& entry : entries) {
            if (entry.section != first.section) continue;
            text += describe(entry.flag);
            if (entry.verbs != first.verbs) text += list_of_verbs(entry.verbs);
        }
    }
    return text;
}

}  // namespace

std::string manual_page(const std::vector<Syntax>& verbs) {
    std::string synopsis;
    std::string subcommands;
    std::string examples;
    for (const Syntax& verb : verbs) {
        synopsis += fmt::format("\\fBrdt\\-trace {}\\fR [\\fIFLAGS\\fR]{}\n", verb.name,
                                roff(usage_of(verb.operands)));
        subcommands +=
            fmt::format(".TP\n.B {}\n{}", verb.name, paragraph(verb.summary, verb.details));
        for (const std::string_view line : split(verb.examples, "\n"))
            examples += roff(line) + '\n';
    }
    return fmt::format(
        ".TH RDT\\-TRACE 1 \"\" \"rdt\\-trace {}\" \"User Commands\"\n"
        ".SH NAME\nrdt\\-trace \\- {}\n"
        ".SH SYNOPSIS\n.nf\n{}.fi\n"
        "{}.SH SUBCOMMANDS\n{}{}{}{}"
        ".SH EXAMPLES\n.nf\n{}.fi\n{}",
        RDT_TRACE_VERSION, kProgramSummary, synopsis, kDescription, subcommands, kGeneralOptions,
        describe_flags(verbs), kStatusAndEnvironment, examples, kSeeAlso);
}

}  // namespace rdt
