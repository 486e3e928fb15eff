#include "output/notes.h"

#include <fmt/format.h>

#include <algorithm>

#include "output/units.h"

namespace rdt {
namespace {

constexpr uint64_t kLineBytes = 64;

// Zero is the true figure for a monitor that never ran, and a counter of single lines hides
// nothing.
bool few_steps(const Header& header, const Usage& usage, const Figure& figure) {
    const uint64_t unit = header.unit_bytes.value_or(0);
    return unit > kLineBytes && usage.busy_ns > 0 && figure.value && figure.high &&
           *figure.value < kFewSteps * unit;
}

}  // namespace

std::string shell_word(std::string_view name) {
    const auto plain = [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view("_-./:@,+").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (!name.empty() && std::ranges::all_of(name, plain)) return std::string(name);
    std::string word = "'";
    for (const char c : name) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return word + "'";
}

bool has_coarse_figure(const Header& header, const Usage& usage) {
    const auto& traffic = traffic_of(usage);
    return (traffic && few_steps(header, usage, *traffic)) ||
           (usage.occupancy && !says_nothing(*usage.occupancy, 1 / kMiB) &&
            few_steps(header, usage, *usage.occupancy));
}

Explanation explain(Reason reason) {
    switch (reason) {
        case Reason::kNone:
            break;
        case Reason::kCounterStep:
            return {
                "Counters move in steps, so a small figure is coarse, and 0 need not mean none"};
        case Reason::kReadSkew:
            return {"Remote is total minus local, which are read moments apart"};
        case Reason::kResidue:
            return {
                "It reuses a hardware counter (RMID) that still counts cache lines of the previous "
                "user, "
                "so its occupancy and traffic may read too high",
                "run for longer"};
        case Reason::kMultiplexed:
            return {"perf shared a core counter with other events, so the count is scaled",
                    "count fewer core events"};
        case Reason::kSlowPmu:
            return {
                "Core counters are slow to read here, so they were read for a part of the time "
                "and the count is scaled",
                "count fewer core events"};
        case Reason::kCoreUnread:
            return {
                "A CPU came or went, or a running task changed cgroup, between two reads of a core "
                "counter, so a part of the count is estimated"};
        case Reason::kShared:
            return {
                "It shared its hardware counter (RMID) with other work for a while, so the traffic "
                "is "
                "split by CPU time",
                "monitor that work too, or keep it on other CPUs"};
        case Reason::kUntagged:
            return {"Some of its threads ran before rdt-trace could give them their own counter",
                    "start rdt-trace before the work and let it run for longer; a thread that "
                    "enters a cgroup is moved only afterwards"};
        case Reason::kDisplaced:
            return {
                "Other monitored tasks ran on its CPUs, and a CPU counts for only one monitor at a "
                "time"};
        case Reason::kForeignGroup:
            return {
                "It was read through another tool's resctrl group, which also counts other work",
                "--steal, or share one `rdt-trace serve`"};
        case Reason::kParked:
            return {"It had to wait for a free hardware counter (RMID)"};
        case Reason::kLateAttach:
            return {"It ran before monitoring began, so its older cache lines are not counted"};
        case Reason::kRotated:
            return {"Occupancy is unknown while monitors take turns on a hardware counter (RMID)",
                    "count only llc_occupancy"};
        case Reason::kUntracked:
            return {
                "More resctrl groups exist than this AMD processor is sure to track, so it may "
                "have dropped traffic",
                "remove unused groups, or lower --max-rmids"};
        case Reason::kGroupRemoved:
            return {
                "A resctrl group that was counting it was removed, by another program or at the "
                "end of a step of `size`",
                "if `size` was not running, avoid `pqos -r` and other resets during a run"};
        case Reason::kDomainOffline:
            return {"An L3 domain went offline, and its counters with it",
                    "keep one CPU of each domain online"};
        case Reason::kCounterFell:
            return {"A counter went backwards, so that reading was dropped",
                    "look for a program that removes resctrl groups or reconfigures events"};
        case Reason::kCounterJumped:
            return {"A counter jumped by more than memory can carry, so that reading was dropped",
                    "update the kernel; on AMD, use fewer resctrl groups"};
        case Reason::kCounterUnavailable:
            return {"The hardware had no count for an RMID that had run, so traffic was lost",
                    "look for a program that reconfigures events or, on AMD, uses over 64 RMIDs; "
                    "`rdt-trace doctor --self-test` checks the hardware"};
        case Reason::kCounterUnassigned:
            return {"Some of it ran in a resctrl group that had no bandwidth counter",
                    "assign counters to the groups that `rdt-trace doctor` names"};
        case Reason::kCounterError:
            return {"The hardware reported an error for a counter", "run `rdt-trace doctor`"};
        case Reason::kRecordsLost:
            return {
                "Samples are missing, as for a time when the server was not running, or the "
                "kernel's record of who ran where overflowed",
                "only if there is a records-lost event, use a shorter -I or fewer monitors"};
        case Reason::kMsrWrite:
            return {"A program set a CPU's RMID without going through the kernel",
                    "find it with `rdt-trace audit`; run pqos with -I"};
        case Reason::kUnmounted:
            return {"resctrl was unmounted during the run",
                    "mount -t resctrl resctrl /sys/fs/resctrl"};
        case Reason::kEventConfig:
            return {"A bandwidth event is set to count other kinds of traffic than its name says",
                    "`rdt-trace doctor` says what the events count"};
        case Reason::kSubNuma:
            return {"This kernel misreads the counters under sub-NUMA clustering",
                    "boot Linux 6.11 or later, or turn SNC off in the firmware"};
        case Reason::kNoPmu:
            return {"This machine offers no core counters",
                    "in a virtual machine, enable its PMU; task-clock and page-faults need none"};
        case Reason::kUnsupported:
            return {"This machine cannot count one of the events for it",
                    "choose others with -e; `rdt-trace doctor` says which there are"};
        case Reason::kNoCounters:
            return {"Cache and bandwidth were not read", "leave out --no-counters"};
    }
    return {};
}

std::vector<Reason> reasons_of(const Header& header, const Sample& sample, const Usage& usage) {
    std::vector<Reason> reasons;
    const auto note = [&](const Figure& figure, double scale) {
        if (doubt_shows(figure, scale) && figure.reason != Reason::kNone &&
            figure.reason != Reason::kReadSkew && figure.reason != Reason::kNoCounters &&
            std::ranges::count(reasons, figure.reason) == 0)
            reasons.push_back(figure.reason);
    };
    for (const auto& figure : {usage.total, usage.local})
        if (figure) note(*figure, rate_scale(sample));
    // A difference of two counters is always off by their steps, so that needs no note.
    if (usage.remote && usage.remote->reason != Reason::kCounterStep)
        note(*usage.remote, rate_scale(sample));
    if (usage.occupancy) note(*usage.occupancy, 1 / kMiB);
    for (const auto& [name, figure] : sample.core) note(figure, 1);
    if (has_coarse_figure(header, usage) && std::ranges::count(reasons, Reason::kCounterStep) == 0)
        reasons.push_back(Reason::kCounterStep);
    return reasons;
}

std::string describe(const Conflict& conflict) {
    const std::string thread =
        conflict.tid == 0 ? "many threads" : fmt::format("{}/{}", conflict.comm, conflict.tid);
    return fmt::format("{} lost {} to {} ({}, {} switch{}{}, {})", conflict.wanted_by,
                       format_duration(conflict.lost_ns), conflict.held_by, thread,
                       conflict.switches, conflict.switches == 1 ? "" : "es",
                       conflict.rmid ? fmt::format(", RMID {}", *conflict.rmid) : "",
                       conflict.cause);
}

std::string describe(const Event& event) {
    std::string text = event.monitor;
    if (!text.empty() && !event.detail.empty()) text += ": ";
    text += event.detail;
    if (event.detail.find(event.holder) == std::string::npos)
        text += fmt::format(" ({})", event.holder);
    return text;
}

std::string describe(const Switch& change) {
    return fmt::format("to {} ({}/{}{})", owner_name(change.owner), change.comm, change.tid,
                       change.rmid ? fmt::format(", RMID {}", *change.rmid) : "");
}

bool routine(const Event& event) {
    return event.kind == EventKind::kParked || event.kind == EventKind::kResumed ||
           changes_monitors(event);
}

std::string owner_name(const Owner& owner) {
    return owner.names.empty() ? "(default)" : owner.text();
}

}  // namespace rdt
