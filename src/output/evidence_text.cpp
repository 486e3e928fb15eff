#include "output/evidence_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/slowdown.h"
#include "base/time.h"
#include "output/phrases.h"
#include "output/units.h"

namespace rdt {
namespace {

// A figure is mentioned if it changed by this factor. A smaller one would pad the text with noise.
constexpr double kWorthSaying = 1.1;
// A part of the slowdown is mentioned if it has this share, and only so many are. JSON has them
// all.
constexpr double kLeastPart = 0.02;
constexpr size_t kMaxParts = 10;
// Harm is called continuous if it fills this share of the time from its start to its end.
constexpr double kUnbroken = 0.8;

bool moved(const std::optional<Shift>& it) {
    return it &&
           std::max(it->value, it->baseline) > kWorthSaying * std::min(it->value, it->baseline);
}

std::string when(const Conclusion& conclusion) {
    const Finding& finding = conclusion.finding;
    const IntervalStats& during = conclusion.verdict.slowdown ? finding.period : finding.during;
    const std::string from = time_of_day(conclusion.header, during.start_ns);
    const std::string to = time_of_day(conclusion.header, during.end_ns);
    const std::string length = duration(during.seconds);
    if (during.seconds < kUnbroken * seconds_between(during.start_ns, during.end_ns))
        return fmt::format("For {} between {} and {}", length, from, to);
    if (finding.from_start && finding.ongoing)
        return fmt::format("For all {} that it was watched, from {} to {}", length, from, to);
    if (finding.from_start)
        return fmt::format("From {} or earlier until {} ({})", from, to, length);
    return finding.ongoing ? fmt::format("Since {} (the last {})", from, length)
                           : fmt::format("From {} to {} ({})", from, to, length);
}

std::string how_slow(const Conclusion& conclusion, const Slowdown& slowdown) {
    const char* about = slowdown.low < (1 - kLeastPart) * slowdown.value ? "about " : "";
    if (!conclusion.confirmed() && may_be_worse(conclusion.finding)) about = "at least ";
    std::string text = fmt::format("{}{} slower", about, percent(slowdown.value));
    if (slowdown.value >= 1)
        text += fmt::format(" (its work took {:.1f} times as long)", 1 + slowdown.value);
    return text;
}

// This describes the slowdown that watching found, which that of an experiment replaces.
std::string bursts(const Conclusion& conclusion) {
    const Finding& finding = conclusion.finding;
    if (finding.during.seconds >= kUnbroken * finding.period.seconds || conclusion.trials.harmful)
        return {};
    return fmt::format(" The harm came in bursts, {} in all, in which it was {} slower.",
                       duration(finding.during.seconds), percent(slowdown_in_bursts(finding)));
}

// The record has one cause, `self`, for its own threads, its own work and its class.
std::string source_in(const Finding& finding, const Slowdown::Part& part) {
    if (part.cause != Cause::kSelf || part.by) return source_of(part);
    const auto own = std::ranges::find(finding.factors, Cause::kSelf, &Factor::cause);
    if (own == finding.factors.end() || own->basis == Basis::kDelayed) return source_of(part);
    return own->basis == Basis::kOwnClass ? "the limits of its class" : "its own heavier work";
}

// A culprit's end is given only if it is clearly over, since one that works in bursts may only
// pause.
std::string when(const Conclusion& conclusion, const Suspect& culprit) {
    const Finding& finding = conclusion.finding;
    const bool from_start = finding.from_start && culprit.start_ns == finding.during.start_ns;
    // It may have begun within the interval before the harm, and done too little there to count.
    const uint64_t start_ns = std::max(culprit.start_ns, finding.during.start_ns);
    const bool over = culprit.end_ns + kSecond < finding.during.end_ns;
    return fmt::format(" (from {}{})",
                       from_start ? "the start" : time_of_day(conclusion.header, start_ns),
                       over ? " until " + time_of_day(conclusion.header, culprit.end_ns) : "");
}

std::string breakdown(const Conclusion& conclusion, const Slowdown& slowdown) {
    const Finding& finding = conclusion.finding;
    std::vector<std::string> parts;
    for (const Slowdown::Part& part : slowdown.parts) {
        const auto culprit = std::ranges::find_if(
            finding.culprits, [&](const Culprit& it) { return it.suspect.monitor == part.by; });
        const bool accused = culprit != finding.culprits.end() && culprit->cause == part.cause;
        if (!accused && part.value < kLeastPart * slowdown.value) continue;
        parts.push_back(fmt::format("{} to {}", percent(part.value / slowdown.value),
                                    source_in(finding, part)));
        if (!accused || part.cause != Cause::kCpu) continue;
        parts.back() += when(conclusion, culprit->suspect);
    }
    if (parts.empty()) return {};
    parts.front().insert(parts.front().find(" to "), " went");
    return fmt::format(" Of the lost time, {}.", listed(parts, kMaxParts));
}

std::string tail(const WaitLengths& lengths) {
    if (lengths.longest_ns == 0) return {};
    const std::string longest = format_duration(lengths.longest_ns);
    const std::optional<uint64_t> p99_ns = lengths.p99_ns();
    if (!p99_ns) return fmt::format(" Its longest wait took {}.", longest);
    return fmt::format(" 99% of its waits took at most {}, and the longest took {}.",
                       format_duration(*p99_ns), longest);
}

bool is_stall(Cause cause) {
    return cause == Cause::kCache || cause == Cause::kBandwidth || cause == Cause::kSmt ||
           cause == Cause::kNuma || cause == Cause::kClock;
}

std::string describe_delay(const Conclusion& conclusion) {
    const IntervalStats& during = conclusion.finding.period;
    const std::optional<Slowdown>& slowdown = conclusion.verdict.slowdown;
    if (!slowdown) return {};
    const bool starved = during.delays.harm() > kStarvedSlowdown * during.busy;
    // Stalls are part of the time for which it ran, so these two times would leave them out.
    const bool stalls = std::ranges::any_of(slowdown->parts, is_stall, &Slowdown::Part::cause);
    const std::string times = fmt::format(": it ran for {} and lost {}",
                                          duration(during.busy - during.delays.in_cpu_time()),
                                          duration(during.delays.harm()));
    return fmt::format(
        "{}, it {}{}.{}{}{}", when(conclusion),
        starved ? "got next to no CPU time" : "was " + how_slow(conclusion, *slowdown),
        stalls ? "" : times, breakdown(conclusion, *slowdown), bursts(conclusion),
        tail(during.delays.lengths));
}

// Brief waits can fill much of a WAIT column, so a verdict that passes over them says so.
std::string describe_health(const IntervalStats& during) {
    if (!during.wait.known()) return {};
    std::string text = fmt::format("It ran for {} and waited for {}", duration(during.busy),
                                   duration(during.wait.top));
    const auto& losses = during.delays.losses;
    const auto most =
        std::ranges::max_element(losses, {}, [](const auto& it) { return it.second.seconds; });
    if (most != losses.end() && during.wait.value() > kWorthSaying - 1 &&
        !is_in_cpu_time(most->first.delay))
        text +=
            fmt::format(", which was too little or too brief to count as harm (largest part: {})",
                        label_of(most->first));
    return text + '.' + tail(during.delays.lengths);
}

// Returns what the victim did differently, as words that follow "it".
std::vector<std::string> changes_of(const Conclusion& conclusion) {
    const Finding& finding = conclusion.finding;
    const Harm& harm = finding.harm;
    std::vector<std::string> changes;
    const auto add = [&](const std::optional<Shift>& shift, std::string_view what, auto format) {
        if (!shift) return;
        changes.push_back(fmt::format(fmt::runtime(what), format(shift->value)));
        if (finding.baseline_seconds > 0 && moved(shift))
            changes.back() += " instead of " + format(shift->baseline);
    };
    const auto if_moved = [](const std::optional<Shift>& it) {
        return moved(it) ? it : std::nullopt;
    };
    const auto number = [](double value) { return format_number(value); };
    add(harm.sibling, "had a neighbour on the same core for {} of its CPU time", percent);
    add(harm.remote, "sent {} of its memory traffic to another node", percent);
    const auto gigahertz = [](double hertz) { return format_number(hertz / 1e9); };
    if (harm.clock && finding.below_base_clock)
        changes.push_back(fmt::format("ran at {} GHz on a processor whose base frequency is {}",
                                      gigahertz(harm.clock->value),
                                      gigahertz(harm.clock->baseline)));
    else
        add(harm.clock, "ran at {} GHz", gigahertz);
    if (conclusion.header.counters)
        add(if_moved(harm.traffic), "moved {} MiB per CPU second to and from memory", mib);
    add(if_moved(harm.occupancy), "held {} MiB of the cache", mib);
    if (harm.misses && number(harm.misses->value) != number(harm.misses->baseline))
        add(if_moved(harm.misses), "missed the L3 {} times in a thousand instructions", number);
    add(if_moved(harm.ipc), "ran {} instructions per cycle", number);
    if (finding.delay && finding.during.wait.known() && !conclusion.verdict.slowdown)
        changes.push_back(fmt::format("lost {} for {} of CPU time",
                                      duration(finding.during.delays.harm()),
                                      duration(finding.during.busy)));
    return changes;
}

std::string describe_rises(const Finding& finding) {
    std::vector<std::string> rises;
    for (const auto& [suspect, pressure, cause] : finding.culprits)
        if (cause == Cause::kCache || cause == Cause::kBandwidth)
            rises.push_back(
                fmt::format("{} went from {} to {} MiB/s{}", suspect.monitor,
                            mib(pressure.baseline), mib(pressure.value),
                            cause == Cause::kCache ? fmt::format(" on L3 {}", suspect.l3) : ""));
    return rises.empty() ? "" : fmt::format(" At the same time, {}.", listed(rises));
}

std::string describe_stalls(const Conclusion& conclusion) {
    const Finding& finding = conclusion.finding;
    const std::vector<std::string> changes = changes_of(conclusion);
    const std::string did = changes.empty() ? "got worse" : listed(changes, changes.size());
    std::string text = when(conclusion);
    if (const std::optional<Slowdown>& slowdown = conclusion.verdict.slowdown)
        text += fmt::format(", it was {}.{}{}{}", how_slow(conclusion, *slowdown),
                            slowdown->parts.size() > 1 ? breakdown(conclusion, *slowdown) : "",
                            bursts(conclusion), changes.empty() ? "" : " It " + did + '.');
    else
        text += fmt::format(", it {}.", did);
    if (finding.baseline_seconds > 0)
        text += fmt::format(" The baseline is a healthy {} of the same run.",
                            duration(finding.baseline_seconds));
    if (finding.basis == Basis::kOwnWork) return text + " No neighbour's traffic rose to match.";
    return text + describe_rises(finding);
}

// The figures that make neighbours suspect, though nothing changed.
std::string describe_steady(const Finding& finding) {
    const IntervalStats& during = finding.during;
    std::vector<std::string> loads;
    for (const std::string& name : finding.candidates) {
        double bytes = 0;
        bool evicts = false;
        for (const auto& [place, use] : during.neighbours) {
            if (place.first != name) continue;
            bytes += use.bytes;
            evicts = evicts || (during.busy_by_l3.contains(place.second) && use.evicting() > 0);
        }
        loads.push_back(bytes > 0
                            ? fmt::format("{} moved {} MiB/s{}", name, mib(bytes / during.seconds),
                                          evicts ? " through the same cache" : "")
                            : name + " could not be measured");
    }
    return fmt::format(
        "It moved {} MiB per CPU second to and from memory, while {}. Watching cannot tell whether "
        "it would do better alone.",
        mib(during.traffic.value()), listed(loads));
}

std::string describe_own_stalls(const Finding& finding) {
    const IntervalStats& during = finding.during;
    std::string text = fmt::format(
        "Throughout {} it moved {} MiB per CPU second to and from memory, which {} {} of its CPU "
        "time.",
        duration(during.seconds), mib(during.traffic.value()),
        during.ipc.known() ? "took about" : "would take a typical program",
        percent(finding.steady_stalls.value_or(0)));
    if (const std::string waits = describe_health(during); !waits.empty()) text += ' ' + waits;
    return text;
}

}  // namespace

std::string describe_harm(const Conclusion& conclusion) {
    const Finding& finding = conclusion.finding;
    if (finding.basis == Basis::kDelayed && finding.factors.size() == 1)
        return describe_delay(conclusion);
    if (conclusion.verdict.cause == Cause::kNone) return describe_health(finding.during);
    if (!finding.factors.empty()) return describe_stalls(conclusion);
    if (const std::optional<Slowdown>& slowdown = conclusion.verdict.slowdown)
        return fmt::format("It is {}.{}", how_slow(conclusion, *slowdown),
                           slowdown->parts.size() > 1 ? breakdown(conclusion, *slowdown) : "");
    if (finding.basis == Basis::kSteadyNeighbours && conclusion.trials.empty())
        return describe_steady(finding);
    return finding.steady_stalls && !conclusion.trials.harmful ? describe_own_stalls(finding) : "";
}

std::string describe_limits(const Conclusion& conclusion) {
    std::vector<std::string> sentences;
    const Delays& delays = conclusion.finding.during.delays;
    for (const auto& [source, loss] : delays.losses) {
        if (!loss.quota || loss.quota->period_ns == 0 || !conclusion.finding.delay ||
            loss.seconds < kLeastPart * delays.harm())
            continue;
        const auto& [cgroup, quota_ns, period_ns, on_v1] = *loss.quota;
        const char* verb = conclusion.finding.ongoing ? "is" : "was";
        const std::string setting =
            on_v1.value_or(false)
                ? fmt::format("cpu.cfs_quota_us {} {}", verb, quota_ns / 1000)
                : fmt::format("cpu.max {} \"{} {}\"", verb, quota_ns / 1000, period_ns / 1000);
        sentences.push_back(fmt::format(
            "The quota of {} {} {} CPUs: {} in every {} ({}).",
            source.by.empty() ? cgroup : source.by, verb,
            format_number(static_cast<double>(quota_ns) / static_cast<double>(period_ns)),
            format_duration(quota_ns), format_duration(period_ns), setting));
    }
    for (const PodShare& it : conclusion.pod_shares)
        sentences.push_back(
            fmt::format("{} requests {} and used {} CPUs, which is {} its share.", it.monitor,
                        it.request > 0 ? fmt::format("about {} CPUs", format_number(it.request))
                                       : "next to no CPU",
                        format_number(it.used), it.exceeded ? "more than" : "within"));
    if (conclusion.finding.partitioned)
        sentences.emplace_back(
            "Its cache is protected: it has a partition of its own, whose ways no neighbour's mask "
            "shares.");
    return fmt::to_string(fmt::join(sentences, " "));
}

std::string describe_doubts(const Conclusion& conclusion) {
    const Finding& finding = conclusion.finding;
    std::vector<std::string> sentences;
    if (const auto& bare = conclusion.bare_tasks; !bare.empty())
        sentences.push_back(
            fmt::format("{} {} no monitor of {} own, so --confirm cannot pause {}.", listed(bare),
                        bare.size() == 1 ? "is a task with" : "are tasks with",
                        bare.size() == 1 ? "its" : "their", bare.size() == 1 ? "it" : "them"));
    if (finding.cause == Cause::kInterrupts || finding.cause == Cause::kSteal)
        sentences.emplace_back("This is an estimate, from the totals of the CPUs on which it ran.");
    if (conclusion.confirmed() || !names_harm(conclusion.verdict.cause))
        return fmt::to_string(fmt::join(sentences, " "));

    const auto has = [&](Cause cause) {
        return std::ranges::count(finding.factors, cause, &Factor::cause) > 0;
    };
    const bool pmu = finding.during.ipc.known();
    if (has(Cause::kCache) || has(Cause::kBandwidth))
        sentences.emplace_back("The two changed at the same time, which is not proof.");
    if (has(Cause::kBandwidth) && !pmu)
        sentences.emplace_back(
            "Without a count of its instructions, it may only have had lighter work.");
    std::vector<std::string> unsized;
    for (const Factor& it : finding.factors)
        if (!it.measured && it.cause != Cause::kSelf) unsized.push_back(source_of({it.cause}));
    if (!unsized.empty())
        sentences.push_back(
            fmt::format("How much time it loses to {} is not known, because {}.", listed(unsized),
                        pmu ? "the run has no period without that to compare with"
                            : "its instructions were not counted (that needs a PMU)"));
    if (const auto& candidates = conclusion.verdict.candidates; !candidates.empty())
        sentences.push_back(
            fmt::format("{} kept the memory busy too, and may do more harm than watching can show; "
                        "a live `why --confirm` tests that.",
                        listed(candidates)));
    return fmt::to_string(fmt::join(sentences, " "));
}

std::string describe_sources(const Conclusion& conclusion) {
    const Header& header = conclusion.header;
    if (header.counters) return {};
    if (!conclusion.finding.during.misses.known()) return what_is_not_measured(header) + '.';
    return fmt::format(
        "Memory traffic is estimated from the PMU's cache misses, because {}. RDT would add how "
        "much of the cache each workload holds, the traffic of prefetches and write-backs, remote "
        "memory, and the partitions of `rdt-trace size`.",
        header.no_counters_because.value_or("the run has --no-counters"));
}

}  // namespace rdt
