#include "output/verdict_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "analysis/crowd.h"
#include "analysis/thresholds.h"
#include "base/text.h"
#include "output/evidence_text.h"
#include "output/grid.h"
#include "output/notes.h"
#include "output/phrases.h"
#include "output/remedy_text.h"
#include "output/trial_text.h"

namespace rdt {
namespace {

class Writer {
public:
    explicit Writer(const Conclusion& conclusion)
        : conclusion_(conclusion),
          finding_(conclusion.finding),
          cause_(conclusion.verdict.cause),
          victim_(conclusion.verdict.monitor),
          confirmed_(conclusion.confirmed()) {
        for (const Accused& it : conclusion.verdict.suspects)
            if (it.confirmed.value_or(true)) accused_.push_back(it.monitor);
    }

    [[nodiscard]] Verdict write() const {
        Verdict verdict = conclusion_.verdict;
        std::vector<std::string>& text = verdict.text;
        text = {answer(), describe_harm(conclusion_), describe_limits(conclusion_)};
        for (const std::string& it : describe_trials(conclusion_)) text.push_back(it);
        text.push_back(describe_doubts(conclusion_));
        text.push_back(describe_sources(conclusion_));

        text.push_back(reach_of_advice());
        const Advice advice = advice_for(conclusion_.remedies);
        text.push_back("Next: " + (advice.commands.empty() ? next_step() : advice.what + ':'));
        for (const std::string& line : advice.commands) text.push_back("  " + line);
        if (!advice.commands.empty()) verdict.commands = advice.commands;
        add_size_command(text);
        std::erase(text, "");
        return verdict;
    }

private:
    // Returns those of the accused who harm the victim in this way.
    [[nodiscard]] std::vector<std::string> accused_of(Cause cause) const {
        std::vector<std::string> names;
        for (const Accused& it : conclusion_.verdict.suspects) {
            const auto has_it = [&](const Factor& factor) {
                return factor.cause == cause &&
                       std::ranges::count(factor.culprits, it.monitor, [](const Culprit& culprit) {
                           return culprit.suspect.monitor;
                       }) > 0;
            };
            if (it.confirmed.value_or(true) &&
                (it.cause == cause ||
                 (!it.confirmed && std::ranges::any_of(finding_.factors, has_it))))
                names.push_back(it.monitor);
        }
        // The leading cause may be the lesser one of each of its culprits.
        if (const auto& slowdown = conclusion_.verdict.slowdown;
            slowdown && names.empty() && cause == cause_)
            for (const Slowdown::Part& it : slowdown->parts)
                if (it.cause == cause && it.by && std::ranges::count(accused_, *it.by) > 0)
                    names.push_back(*it.by);
        return names;
    }

    // Returns the words that follow "it is". They are empty for a cause that is no harm from
    // outside.
    [[nodiscard]] std::string suffering(Cause cause) const {
        std::vector<std::string> names = accused_of(cause);
        const auto is_confirmed = [&](const std::string& name) {
            return std::ranges::any_of(conclusion_.verdict.suspects, [&](const Accused& it) {
                return it.monitor == name && it.confirmed == true;
            });
        };
        const bool proved = std::ranges::any_of(names, is_confirmed);
        if (proved && cause != Cause::kCpu) std::erase_if(names, std::not_fn(is_confirmed));
        const std::string who = listed(names);
        const std::string by =
            who.empty()
                ? ""
                : fmt::format(", {} because of {}", proved ? "confirmed to be" : "probably", who);
        switch (cause) {
            case Cause::kCache:
                return "losing its L3 cache" + by;
            case Cause::kBandwidth:
                return "short of memory bandwidth" + by;
            case Cause::kCpu:
                return "waiting for a CPU" +
                       (who.empty() ? unnamed_neighbours() : " behind " + who);
            case Cause::kInterrupts:
                return "losing CPU time to interrupts";
            case Cause::kSteal:
                return "losing CPU time to the hypervisor, which runs other guests on its CPUs";
            case Cause::kSmt:
                return fmt::format("sharing a core with {}, on its SMT sibling",
                                   who.empty() ? "other tasks" : who);
            case Cause::kNuma:
                return "slowed by its memory being on another NUMA node";
            case Cause::kClock:
                return "slowed by a lower clock frequency";
            case Cause::kUnknown:
                return who.empty() ? "" : "slower" + by;
            case Cause::kSelf:
            case Cause::kNone:
                break;
        }
        return {};
    }

    // Returns the causes besides the leading one, the largest first.
    [[nodiscard]] std::vector<Cause> other_causes() const {
        std::vector<Cause> causes;
        const auto add = [&](Cause cause) {
            if (cause != cause_ && std::ranges::count(causes, cause) == 0) causes.push_back(cause);
        };
        for (const Factor& it : finding_.factors)
            if (names_harm(it.cause) && (it.culprits.empty() || !accused_of(it.cause).empty()))
                add(it.cause);
        for (const Accused& it : conclusion_.verdict.suspects)
            if (it.cause && it.confirmed.value_or(true)) add(*it.cause);
        return causes;
    }

    // Whether nothing is left in doubt but its own misses.
    [[nodiscard]] bool has_only_steady_stalls() const {
        return cause_ == Cause::kUnknown && finding_.steady_stalls && accused_.empty() &&
               conclusion_.verdict.candidates.empty() && doubt_after_trials(conclusion_).empty();
    }

    [[nodiscard]] std::string answer() const {
        const char* verb = finding_.ongoing || confirmed_ ? "is" : "was";
        if (cause_ == Cause::kNone) return health();
        if (has_only_steady_stalls())
            return fmt::format(
                "No neighbour was found to slow {}. It stalls on memory, and this run cannot tell "
                "whether it does so more than usual.",
                victim_);
        const std::string main = suffering(cause_);
        std::string text = fmt::format("{} {} {}.", victim_, verb, main);
        if (cause_ == Cause::kSelf && accused_.empty())
            text = fmt::format("No neighbour is to blame for {}: {}.", victim_, own_doing());
        else if (cause_ == Cause::kSelf)
            text = fmt::format("{} {} slowed mostly by itself: {}.", victim_, verb, own_doing());
        else if (main.empty())
            return fmt::format("Cannot tell what harms {}, if anything: {}.", victim_, doubt());
        for (const Cause cause : other_causes()) {
            if (cause == Cause::kSelf)
                text += fmt::format(" Besides, {}.", own_doing());
            else if (const std::string more = suffering(cause); !more.empty())
                text += fmt::format(" It {} also {}.", verb, more);
        }
        return text;
    }

    // Says so if dealing with single neighbours cannot end the waiting.
    [[nodiscard]] std::string reach_of_advice() const {
        if (cause_ != Cause::kCpu || finding_.delay != Delay::kNeighbour) return {};
        std::vector<std::string> curbed;
        bool strengthens_victim = false;
        for (const Remedy& remedy : conclusion_.remedies) {
            const auto* quota = std::get_if<SetQuota>(&remedy);
            if (const auto* move = std::get_if<MoveCulprit>(&remedy))
                curbed.push_back(move->culprit.name);
            else if (quota != nullptr && quota->culprit)
                curbed.push_back(*quota->culprit);
            else
                strengthens_victim = true;
        }
        if (!curbed.empty()) {
            const double share = share_behind(finding_, curbed);
            if (strengthens_victim || share >= 1 - kMinorShare) return {};
            return fmt::format("The next step deals with only {} of its waiting behind others.",
                               percent(share));
        }
        const std::optional<Crowd> crowd = crowd_in(finding_);
        if (!crowd) return {};
        return fmt::format(
            "{} of its waiting behind others was spread over many small or short-lived "
            "neighbours{}, so moving one or two would not cure it.",
            percent(crowd->share), crowd->parent.empty() ? "" : ", mostly in " + crowd->parent);
    }

    // `size` finds the ways that the victim needs and, given the hogs too, confines or caps those.
    void add_size_command(std::vector<std::string>& text) const {
        std::vector<Cause> causes = other_causes();
        causes.insert(causes.begin(), cause_);
        const auto first = std::ranges::find_if(
            causes, [](Cause it) { return it == Cause::kCache || it == Cause::kBandwidth; });
        if (first == causes.end() || !conclusion_.header.counters) return;
        std::vector<std::string> names = {victim_};
        // A partition is of use even after the hogs have gone, but they cannot be sized then.
        if (*first == Cause::kBandwidth || finding_.ongoing || conclusion_.confirmed())
            for (const Cause cause : {Cause::kBandwidth, Cause::kCache})
                for (const std::string& hog : accused_of(cause))
                    if (hog != kOtherMonitor && std::ranges::count(names, hog) == 0)
                        names.push_back(hog);
        if (*first == Cause::kBandwidth && names.size() == 1) return;
        std::string command = "  rdt-trace size";
        if (std::ranges::any_of(names, [](const std::string& it) { return it.starts_with('-'); }))
            command += " --";
        for (const std::string& name : names) command += ' ' + shell_word(name);
        if (has_escaped_byte(command)) return;
        text.emplace_back(
            *first == Cause::kCache
                ? "To let them share the cache, find a partition that protects it:"
                : "To let them share the memory, find the mildest cap that protects it:");
        text.push_back(std::move(command));
    }

    [[nodiscard]] std::string unnamed_neighbours() const {
        if (finding_.delay == Delay::kNeighbour)
            return " behind other tasks, none of which stands out by name";
        return ", but the figures do not say behind whom, and it may be its own threads";
    }

    [[nodiscard]] std::string health() const {
        const std::string watched = duration(finding_.during.seconds);
        if (!finding_.during.traffic.known())
            return fmt::format("{} was not short of CPU time in the {} that it was watched.",
                               victim_, watched);
        return fmt::format(
            "Nothing was found wrong with {}: in {} it lost no more time to cache misses than "
            "usual{}.",
            victim_, watched,
            finding_.during.delays.measured ? ", and was not short of CPU time"
                                            : ". Its waits for a CPU were not measured");
    }

    [[nodiscard]] std::string_view own_doing() const {
        const auto own = std::ranges::find(finding_.factors, Cause::kSelf, &Factor::cause);
        if (own != finding_.factors.end() && own->basis == Basis::kOwnClass)
            return "the limits of its resctrl class were tightened";
        if (finding_.delay == Delay::kQuota) return "a CPU quota held it back";
        if (finding_.delay == Delay::kOwnThreads)
            return "its own threads waited for each other's CPUs";
        return "its own work changed";
    }

    [[nodiscard]] std::string doubt() const {
        if (std::string doubt = doubt_after_trials(conclusion_); !doubt.empty()) return doubt;
        switch (finding_.basis) {
            case Basis::kTooShort:
                return "the run has too few intervals";
            case Basis::kIdle:
                return "it hardly ran";
            case Basis::kNoTraffic:
                return finding_.during.delays.measured
                           ? "it was not short of CPU time, but its memory traffic could not be "
                             "counted"
                           : "neither its memory traffic nor its waits for a CPU were measured";
            case Basis::kSteadyNeighbours:
                return fmt::format(
                    "it did not clearly change in {}, but {} kept the memory busy, so there may be "
                    "no healthy period to compare with",
                    duration(finding_.during.seconds), listed(finding_.candidates));
            case Basis::kUnexplained:
                return "it got worse, but nothing that was measured accounts for that";
            default:
                return "it got worse when its neighbours changed, but pausing them one at a time "
                       "did not help";
        }
    }

    [[nodiscard]] std::string step_against_delay(Delay delay) const {
        const IntervalStats& during = finding_.during;
        const double wanted = (during.busy + during.delays.total(delay).seconds) / during.seconds;
        switch (delay) {
            case Delay::kQuota:
                return "raise its cpu.max, or its CPU limit.";
            case Delay::kOwnThreads:
                return fmt::format(
                    "give it more CPUs, or fewer threads. It wanted {:.1f} CPUs and got {:.1f}.",
                    wanted, during.cpus().value());
            case Delay::kSteal:
                return "move this machine to a less busy host, or to dedicated CPUs.";
            case Delay::kInterrupts:
                return "find the busiest source in /proc/interrupts and /proc/softirqs, and steer "
                       "it to other CPUs.";
            case Delay::kNeighbour:
                return fmt::format(
                    "reserve {:.1f} CPUs for it, or move its neighbours to other CPUs.",
                    std::ceil(10 * wanted) / 10);
            default:
                return fmt::format(
                    "run `rdt-trace why {}` while it happens, to see who is in the way.",
                    shell_word(victim_));
        }
    }

    // The advice for a verdict that has no command.
    [[nodiscard]] std::string next_step() const {
        const std::string name = shell_word(victim_);
        std::string exclusions;
        for (const std::string& glob : conclusion_.exclusions)
            exclusions += " --exclude " + shell_word(printable(glob));
        const std::string confirm = fmt::format("`rdt-trace why {} --confirm{}`", name, exclusions);
        const std::string who = listed(accused_of(cause_));
        if (std::ranges::count(accused_, kOtherMonitor) > 0)
            return "(other) is all that no target covers, so run again with more targets.";
        if (finding_.basis == Basis::kDelayed && finding_.delay && cause_ == finding_.cause)
            return step_against_delay(*finding_.delay);
        if (cause_ == Cause::kNuma)
            return "move its memory to the node on which it runs (migratepages, cpuset.mems or "
                   "AllowedMemoryNodes=), or run it where its memory is. `numastat -p PID` shows "
                   "where that is.";
        if (cause_ == Cause::kClock)
            return "look for a thermal or power limit with `turbostat`, and at the governor with "
                   "`cpupower frequency-info`.";
        if (cause_ == Cause::kSmt)
            return fmt::format("move {} to other cores, or reserve whole cores for the victim.",
                               who.empty() ? "its neighbours" : who);
        if (std::string step = step_after_trials(conclusion_); !step.empty()) return step;
        if (confirmed_ && cause_ == Cause::kCpu) return fmt::format("move {} to other CPUs.", who);
        if (confirmed_ && cause_ == Cause::kCache)
            return fmt::format("move {} to another L3.", who);
        if (confirmed_) return fmt::format("move {} to another socket.", who);
        if (cause_ == Cause::kSelf)
            return fmt::format(
                "look at what it was {}. `rdt-trace size {}` says whether more cache would help.",
                finding_.basis == Basis::kOwnClass ? "allowed before" : "asked to do", name);
        if (has_only_steady_stalls())
            return fmt::format(
                "if it is slow, compare its traffic with that of a good time (`rdt-trace report "
                "--compare`), and see whether its memory is on another node (`numastat -p PID`).{}",
                conclusion_.header.counters
                    ? fmt::format(" `rdt-trace size {}` says whether more cache would help.", name)
                    : "");
        if (finding_.basis == Basis::kNoTraffic) return "run `rdt-trace doctor`.";
        if (finding_.basis == Basis::kTooShort || finding_.basis == Basis::kIdle)
            return "ask again about a longer time, in which it is at work.";
        if (!conclusion_.header.counters && !finding_.during.traffic.known())
            return "if it is slow all the same, look at the cache and memory, locks, disks and the "
                   "network.";
        if (cause_ == Cause::kNone || !conclusion_.trials.empty())
            return fmt::format(
                "if it is slow all the same, run {} with --probe and a command that times it.",
                confirm);
        return fmt::format(
            "{}{} pauses each suspect briefly to find out.",
            finding_.ongoing || !finding_.harm.start_ns ? "" : "when it happens again, ", confirm);
    }

    const Conclusion& conclusion_;
    const Finding& finding_;
    Cause cause_;
    const std::string& victim_;
    bool confirmed_;
    std::vector<std::string> accused_;
};

}  // namespace

Verdict verdict_of(const Conclusion& conclusion) { return Writer(conclusion).write(); }

std::string format_verdict(const Verdict& verdict) {
    std::string lines;
    for (const std::string& paragraph : verdict.text)
        lines += is_command(paragraph) ? paragraph + '\n' : wrap(paragraph, 0);
    return lines;
}

}  // namespace rdt
