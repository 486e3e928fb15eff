#include "analysis/joint_harm.h"

#include <algorithm>
#include <utility>

namespace rdt {
namespace {

// Whether its test was neither passed nor failed, only for lack of time.
bool is_unfinished(const Trial& it) {
    return it.outcome == TestOutcome::kInconclusive && !it.probable() &&
           (it.obstacle == TestObstacle::kTooNoisy || it.obstacle == TestObstacle::kTooLittleData ||
            it.obstacle == TestObstacle::kWentQuiet);
}

void confirm_as_partner(Trial& it, const HarmEstimate& harm, std::map<Cause, double> causes) {
    it = {it.monitor, TestOutcome::kConfirmed, {}, {}, harm, std::move(causes), true};
}

}  // namespace

Activity JointHarm::activity(const std::string& name) const {
    return activity_of(history_.collector().header(), trials_.together.with(), name);
}

double JointHarm::traffic_share(const std::string& name) const {
    double all = 0;
    for (const std::string& it : held_) all += activity(it).traffic;
    return Ratio{activity(name).traffic, all}.value();
}

std::map<Cause, double> JointHarm::causes_of(const Contrast& contrast, double harm,
                                             const Monitors& names) const {
    if (!miss_cycles_) miss_cycles_ = cycles_per_miss(history_, trials_.together);
    return split_by_cause(contrast, harm, names, *miss_cycles_);
}

bool JointHarm::is_of_bandwidth(double harm) const {
    return largest_cause(causes_of(trials_.together, harm, held_)) == Cause::kBandwidth;
}

// Returns what all the suspects together surely do to the victim, unless that may be only waits.
std::optional<HarmEstimate> JointHarm::harm_of_stalls() const {
    std::vector<HarmEstimate> all = trials_.together.estimates(kReportedTails);
    // Waits have their own culprits, and a probe does not say how much of its time they took. Nor
    // can it be compared with a culprit's harm to the speed, since it sees only one thread.
    const bool without_probe = std::ranges::any_of(all, [](const HarmEstimate& it) {
        return it.measure == Measure::kSpeed ||
               (it.measure == Measure::kWait && it.value > kHarmless);
    });
    std::erase_if(all, [&](const HarmEstimate& it) {
        return it.measure == Measure::kWait || (without_probe && it.measure == Measure::kProbe);
    });
    const auto most = std::ranges::max_element(all, {}, &HarmEstimate::low);
    return most == all.end() || most->low < kHarmful ? std::nullopt : std::optional(*most);
}

// Returns the slowdown that is left of this one without what each culprit does alone.
double JointHarm::remainder_of(const HarmEstimate& harm) const {
    double rest = 1 + harm.value;
    for (const Trial& it : trials_.suspects)
        if ((it.confirmed() || it.probable()) && it.harm) rest /= 1 + (it.duty * it.harm->value);
    return rest - 1;
}

// The latency of memory rises ever faster with its load, so several hogs can do together what none
// does alone. Returns the harm that is theirs in common: all of it if memory is slow, or else the
// part that no single culprit explains, if that is the larger one.
std::optional<HarmEstimate> JointHarm::joint_harm() const {
    const std::optional<HarmEstimate> most = harm_of_stalls();
    if (!most || remainder_of(*most) < kHarmless / 2) return std::nullopt;
    if (is_of_bandwidth(most->value)) return most;
    double alone = 1;
    for (const Trial& it : trials_.suspects) {
        if (!it.confirmed() || !it.harm) continue;
        // A guess from traffic is too rough to say that something is left over.
        if (it.harm->measure == Measure::kMoreTraffic && most->measure != it.harm->measure)
            return std::nullopt;
        alone *= 1 + it.harm->high;
    }
    const double rest = 1 - ((alone - 1) / most->value);
    return 2 * rest > 1 ? std::optional(share_of(*most, rest)) : std::nullopt;
}

Monitors JointHarm::partners() const {
    const double joint = joint_harm().value_or(HarmEstimate()).value;
    Monitors names = held_;
    std::erase_if(names,
                  [&](const std::string& it) { return joint * traffic_share(it) <= kHarmless; });
    return names;
}

// A probe can confirm a suspect in rounds in which the victim itself hardly ran. The pauses of all
// then say more about the cause.
void JointHarm::describe_own_tests() {
    const Header& header = history_.collector().header();
    const bool only = std::ranges::count_if(trials_.suspects, &Trial::confirmed) == 1;
    for (Trial& it : trials_.suspects) {
        if (!it.alone || !it.harm) continue;
        const double at_work = activity_of(header, it.alone->with(), it.monitor).cpus;
        if (at_work > 0) it.duty = std::min(activity(it.monitor).cpus / at_work, 1.0);
        if (it.obstacle == TestObstacle::kSlight) continue;
        it.causes = causes_of(*it.alone, it.harm->value, {it.monitor});
        const bool by_probe = it.harm->measure == Measure::kProbe;
        if (it.confirmed() && (largest_cause(it.causes) == Cause::kUnknown ||
                               (only && by_probe && trials_.together.with().ipc.known())))
            it.causes = causes_of(trials_.together, it.harm->value, {it.monitor});
    }
}

// Every byte loads the memory alike, so the joint harm is shared out by traffic.
void JointHarm::confirm_jointly() {
    const std::optional<HarmEstimate> joint = joint_harm();
    if (!joint) return;
    const bool open = std::ranges::any_of(held_, [&](const std::string& name) {
        const Trial& it = trials_.of(name);
        return it.outcome == TestOutcome::kInconclusive && it.obstacle != TestObstacle::kSlight;
    });
    if (open && !is_of_bandwidth(joint->value)) return;
    for (const std::string& name : held_) {
        Trial& it = trials_.of(name);
        const HarmEstimate harm = share_of(*joint, traffic_share(name));
        // Its own test must leave room for a part of its share. Its memory may be on other
        // channels.
        if (it.confirmed() || harm.value < kHarmless ||
            (it.harm ? it.harm->high < harm.value / 4 : !activity(name).measured))
            continue;
        std::map<Cause, double> causes = causes_of(trials_.together, joint->value, {name});
        for (auto& [cause, value] : causes) value *= traffic_share(name);
        confirm_as_partner(it, harm, std::move(causes));
    }
    if (open || std::ranges::any_of(trials_.suspects, &Trial::confirmed)) return;
    for (Trial& it : trials_.suspects) {
        if (it.outcome != TestOutcome::kCleared) continue;
        it.outcome = TestOutcome::kInconclusive;
        it.obstacle = TestObstacle::kOnlyTogether;
    }
}

// The victim's stalls are its misses times their latency. So a neighbour that raises one of the two
// does little while the others are paused, and much beside one that raises the other. What the
// culprits do not explain therefore goes to those who surely do a little harm alone. One that was
// tested only in a group must also have much of the traffic.
void JointHarm::confirm_by_remainder() {
    const std::optional<HarmEstimate> all = harm_of_stalls();
    if (!all || all->measure > Measure::kSpeed ||
        std::ranges::none_of(trials_.suspects, &Trial::confirmed))
        return;
    double traffic = 0;
    for (const Trial& it : trials_.suspects) traffic += activity(it.monitor).traffic;
    std::vector<Trial*> slight;
    double alone = 0;
    for (Trial& it : trials_.suspects) {
        if (it.confirmed() || it.probable() || !it.harm || it.harm->measure > Measure::kSpeed ||
            it.harm->low <= 0 || it.harm->value < kHarmless / 2 ||
            (!it.alone && activity(it.monitor).traffic <= kMinorShare * traffic))
            continue;
        slight.push_back(&it);
        alone += it.duty * it.harm->value;
    }
    const double remainder = remainder_of(*all);
    for (Trial* it : slight) {
        const double own = it->harm.value_or(HarmEstimate()).value;
        if (Ratio{remainder * own, alone}.value() < kBorderline) continue;
        const double part = remainder * own * it->duty / alone;
        const Cause cause = it->alone ? largest_cause(causes_of(*it->alone, own, {it->monitor}))
                                      : Cause::kBandwidth;
        confirm_as_partner(*it, share_of(*all, part / all->value), {{cause, part}});
    }
}

// Returns how hard a suspect presses on a resource, as a share of the one that presses hardest.
double JointHarm::pressure_of(const std::string& name, Cause cause) const {
    const auto pressure = [&](const std::string& monitor) {
        if (cause == Cause::kSmt) return shared_core_with(trials_.together.with(), monitor);
        const Activity it = activity(monitor);
        if (!it.measured) return 0.0;
        if (cause == Cause::kCache) return it.evicting;
        return cause == Cause::kBandwidth ? it.traffic : 0;
    };
    double most = 0;
    for (const Trial& it : trials_.suspects) most = std::max(most, pressure(it.monitor));
    return Ratio{pressure(name), most}.value();
}

// Harm that surely comes from the suspects, and from none of those who were decided, is that of the
// others. It is shared out as watching would do it, so they are accused but not confirmed.
void JointHarm::accuse_by_elimination() {
    const std::optional<HarmEstimate> all = harm_of_stalls();
    if (!all) return;
    const double remainder = remainder_of(*all);
    if (remainder < kHarmful) return;
    const std::map<Cause, double> causes = causes_of(trials_.together, all->value, held_);
    std::vector<Trial*> accused;
    double sum = 0;
    for (Trial& it : trials_.suspects) {
        // As far as its own test went, it must point to harm too.
        if (!is_unfinished(it) ||
            (it.harm && (it.harm->high < kHarmful || it.harm->value < kHarmless / 2)))
            continue;
        for (const auto& [cause, harm] : causes) {
            const double pressure = pressure_of(it.monitor, cause);
            if (harm < kHarmless || pressure < kMinorShare) continue;
            it.causes[cause] = harm * pressure;
            sum += harm * pressure;
        }
        if (it.probable()) accused.push_back(&it);
    }
    for (Trial* it : accused) {
        double part = 0;
        for (auto& [cause, harm] : it->causes) {
            harm *= remainder / sum;
            part += harm;
        }
        it->harm = share_of(*all, part / all->value);
    }
}

// The scheduler says exactly behind whom the victim waited between the pauses, as in a watch.
void JointHarm::accuse_by_waits() {
    const IntervalStats& running = trials_.together.with();
    if (running.delays.total(Delay::kQuota).seconds > kHarmless * running.busy) return;
    for (Trial& it : trials_.suspects) {
        const auto loss = running.delays.losses.find({Delay::kNeighbour, it.monitor});
        if (!is_unfinished(it) || loss == running.delays.losses.end()) continue;
        const double waits = Ratio{loss->second.lasting, running.busy}.value();
        if (waits <= kHarmless) continue;
        it.harm = {Measure::kWait, waits, 0, waited_behind(running, it.monitor)};
        it.causes = {{Cause::kCpu, waits}};
    }
}

// Without a measure of speed, what extra misses cost is only a guess, and may be twice as much.
// Beside a proven culprit, that is enough to accuse a suspect that surely causes some.
void JointHarm::accuse_by_misses() {
    if (std::ranges::none_of(trials_.suspects, &Trial::confirmed)) return;
    for (Trial& it : trials_.suspects)
        if (it.obstacle == TestObstacle::kNoSpeed && it.harm &&
            it.harm->measure == Measure::kMoreTraffic && it.harm->low > 0 &&
            kClearFactor * it.harm->value > kBorderline)
            it.causes = {{Cause::kCache, it.harm->value}};
}

void JointHarm::finish() {
    describe_own_tests();
    accuse_by_waits();
    accuse_by_misses();
    // Harm is shared out by traffic only if no neighbour on the victim's core may have done it.
    if (std::ranges::none_of(trials_.suspects, [&](const Trial& it) {
            return !it.confirmed() &&
                   shared_core_with(trials_.together.with(), it.monitor) > kHarmful;
        })) {
        confirm_jointly();
        confirm_by_remainder();
    }
    accuse_by_elimination();
}

}  // namespace rdt
