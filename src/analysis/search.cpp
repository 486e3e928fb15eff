#include "analysis/search.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/clearing.h"
#include "analysis/joint_harm.h"
#include "base/ensure.h"
#include "records/quantities.h"

namespace rdt {
namespace {

// A suspect that has gone quiet gets this long to come back. More would catch a rarer burst, while
// the other suspects go on being paused.
constexpr double kPatienceSeconds = 15;
// Pauses go on until the slowdown is known to within so much either way, or half that share of
// itself. Half the margin takes four times as many.
constexpr double kPrecision = 0.04;
// Up to so many suspects that stand out from their group, by having at least the inverse of this of
// the first one's weight, are tested singly at once. That saves the rounds of bisection, but each
// makes the rounds longer.
constexpr size_t kMostSingled = 4;

// Slowdowns multiply, so a slight one makes more points on top of a large one. This returns how
// many times more. It has a limit, because a few points mean little beside several hundred.
double on_top_of(const Contrast& together, Measure measure) {
    const auto all = together.estimate(measure, kReportedTails, 1);
    return 1 + std::clamp(all.value_or(HarmEstimate()).value, 0.0, 2.0);
}

// Returns how many times more the victim misses the cache while all the suspects run.
double rise_in_misses(const Contrast& together) {
    return Ratio{together.with().misses.value(), together.without().misses.value()}.value();
}

// A client gives the victim its work, so with it the victim gets half as much again done, or more.
bool brings_work(const Contrast& contrast, Measure measure) {
    const auto work = [&](const IntervalStats& it) {
        if (it.ipc.known()) return it.ipc.top / it.seconds;
        return measure == Measure::kLessTraffic ? it.traffic.top / it.seconds : 0;
    };
    return measure != Measure::kProbe && 2 * work(contrast.with()) > 3 * work(contrast.without());
}

// A suspect can make the victim wait only by holding its CPUs, or by slowing its work. A change in
// other waits, such as a quota's, is chance, so the proof has to stand without it.
bool rests_on_other_waits(const Contrast& contrast, const HarmEstimate& proof,
                          const std::string& name) {
    if (waited_behind(contrast.with(), name) > kHarmless || proof.measure > Measure::kWait)
        return false;
    const double waits =
        contrast.estimate(Measure::kWait, kReportedTails).value_or(HarmEstimate()).value;
    return (1 + proof.value) / (1 + waits) < 1 + kHarmless;
}

}  // namespace

Search::Search(const History& history, const Finding& finding, std::vector<RankedSuspect> suspects)
    : history_(history),
      finding_(finding),
      suspects_(std::move(suspects)),
      usual_(history.whole()),
      recovery_(history.cache_bytes()),
      trials_{.together = Contrast(history.cache_bytes())} {
    for (const RankedSuspect& it : suspects_) {
        held_.push_back(it.monitor);
        trials_.suspects.push_back({it.monitor});
    }
    open(held_);
}

void Search::admit(const RankedSuspect& suspect) {
    ensure(!knows(suspect.monitor), "a suspect is admitted once");
    suspects_.push_back(suspect);
    held_.push_back(suspect.monitor);
    trials_.suspects.push_back({suspect.monitor});
    open({suspect.monitor});
}

bool Search::knows(const std::string& name) const {
    return std::ranges::count(suspects_, name, &RankedSuspect::monitor) > 0;
}

std::vector<Monitors> Search::groups() const {
    std::vector<Monitors> all;
    std::ranges::transform(groups_, std::back_inserter(all), &Group::names);
    return all;
}

size_t Search::undecided() const {
    size_t count = 0;
    for (const Group& group : groups_) count += group.names.size();
    return count;
}

bool Search::wants_rounds() const {
    if (!groups_.empty()) return true;
    if (held_.empty() || std::ranges::none_of(trials_.suspects, &Trial::confirmed)) return false;
    // An interval from few rounds is often narrow by chance, and would end the pauses too early.
    const std::optional<HarmEstimate> it = slowdown_in(trials_.together);
    if (!it) return trials_.together.with().ipc.known() && recovery_.windows() < kLeastRounds;
    return recovery_.windows() < 3 * kLeastRounds ||
           (it->high - it->low) / 2 > kPrecision * std::max(1.0, it->value / 2);
}

bool Search::hints_at_harm() const {
    return std::ranges::any_of(trials_.together.estimates(kReportedTails),
                               [](const HarmEstimate& it) { return it.value > kHarmless; });
}

std::pair<Monitors, Monitors> Search::bisect(const Monitors& names) const {
    ensure(names.size() > 1, "only a group is split");
    double half = 0;
    for (const std::string& name : names) half += weight(name) / 2;
    size_t cut = 1;
    for (double sum = weight(names[0]); cut < names.size() / 2; cut++) {
        sum += weight(names[cut]);
        if (sum > half) break;
    }
    const auto middle = names.begin() + static_cast<std::ptrdiff_t>(cut);
    return {{names.begin(), middle}, {middle, names.end()}};
}

double Search::weight(const std::string& name) const {
    return std::ranges::find(suspects_, name, &RankedSuspect::monitor)->weight;
}

void Search::split(const Monitors& names) {
    const auto rest = std::ranges::find_if(names, [&](const std::string& it) {
        return kMostSingled * weight(it) < weight(names.front());
    });
    if (std::cmp_greater(rest - names.begin(), kMostSingled)) {
        auto [first, second] = bisect(names);
        open(std::move(first));
        open(std::move(second));
        return;
    }
    for (auto it = names.begin(); it != rest; ++it) open({*it});
    open({rest, names.end()});
}

void Search::open(Monitors names) {
    const Contrast empty(history_.cache_bytes());
    if (!names.empty()) groups_.push_back({std::move(names), empty, empty});
}

// What was measured of a group says nothing about what is left of it.
void Search::leave_group(const std::string& name) {
    const auto group = std::ranges::find_if(
        groups_, [&](const Group& it) { return std::ranges::count(it.names, name) > 0; });
    if (group == groups_.end()) return;
    Monitors rest = std::move(group->names);
    std::erase(rest, name);
    groups_.erase(group);
    open(std::move(rest));
}

void Search::give_up(const std::string& name, TestObstacle obstacle, const std::string& refusal) {
    leave_group(name);
    std::erase(held_, name);
    Trial& it = trials_.of(name);
    if (it.confirmed() || it.outcome == TestOutcome::kCleared) return;
    it.obstacle = obstacle;
    it.refusal = refusal;
}

void Search::note_paused(const Monitors& names) {
    trials_.pauses++;
    for (const std::string& name : names)
        if (Trial& it = trials_.of(name); it.outcome == TestOutcome::kUntested)
            it.outcome = TestOutcome::kInconclusive;
}

void Search::restart() {
    recovery_ = Recovery(history_.cache_bytes());
    trials_.together = Contrast(history_.cache_bytes());
    for (Group& group : std::exchange(groups_, {})) open(std::move(group.names));
}

bool Search::needs_longer_pauses(const PauseRound& next) const {
    if (recovery_.windows() + 1 >= kLeastRounds) return false;
    Recovery recovery = recovery_;
    recovery.add(next.paused);
    Contrast together = trials_.together;
    together.add(next.running, next.paused.measured);
    if (!together.with().traffic.known() && !together.with().probe.known()) return false;
    if (together.misses_are_its_own()) return false;
    // Longer pauses make the slowdown more exact, but leave time for fewer rounds. Without
    // occupancy the refill is a worst case, which few victims come near.
    const double hidden = together.cost_of_traffic(recovery.most_refill());
    return hidden * on_top_of(together, Measure::kSpeed) >
           (next.paused.growth ? kPrecision / 2 : kHarmless);
}

void Search::add(const PauseRound& round) {
    ensure(round.released.size() == groups_.size(), "a round has a pause for each group");
    const IntervalStats& paused = round.paused.measured;
    usual_.add(round.running);
    recovery_.add(round.paused);
    trials_.together.add(round.running, paused);
    for (size_t i = 0; i < groups_.size(); i++) {
        Group& group = groups_[i];
        const std::optional<IntervalStats>& released = round.released[i];
        if (is_at_work(group.names, round.running))
            group.quiet_in_a_row = 0;
        else if (group.quiet_in_a_row++ == 0)
            group.quiet_since_ns = round.running.start_ns;
        if (group.names.size() < held_.size() && !released) continue;
        const IntervalStats& window = released ? *released : round.running;
        group.every_round.add(window, paused);
        if (!is_at_work(group.names, window)) continue;
        group.contrast.add(window, paused);
        group.running.add(round.running);
    }
    decide_groups(kRepeatedTails);
    release_cleared();
}

// A suspect that works in bursts shows its harm only during one. The likelier members of a group
// count for more. The limit is low, because a suspect also gets less of a CPU while the victim
// runs there, and to leave out those windows would bias the result.
bool Search::is_at_work(const Monitors& names, const IntervalStats& window) const {
    const Header& header = history_.collector().header();
    Ratio share;
    for (const std::string& name : names)
        if (const double usual = activity_of(header, usual_, name).cpus; usual > 0)
            share.add(
                {weight(name) * activity_of(header, window, name).cpus / usual, weight(name)});
    return !share.known() || share.value() >= 1 / (kClearFactor * kClearFactor);
}

// The scheduler says exactly behind whom the victim waits. So once the pauses have shown that it
// waits less without them all, they need not be released one by one.
void Search::confirm_by_waits(double tails) {
    const Contrast& together = trials_.together;
    const std::optional<HarmEstimate> sure = together.estimate(Measure::kWait, tails, kLeastRounds);
    const std::optional<HarmEstimate> waits = together.estimate(Measure::kWait, kReportedTails);
    if (!sure || !waits || sure->low <= 0) return;
    double all = 0;
    for (const std::string& name : held_) all += waited_behind(together.with(), name);
    for (const std::string& name : held_) {
        const double behind = waited_behind(together.with(), name);
        const double share = behind / std::max(all, waits->value);
        const HarmEstimate harm = share_of(*waits, share);
        if (trials_.of(name).confirmed() || harm.value <= kBorderline) continue;
        leave_group(name);
        trials_.of(name) = {name, TestOutcome::kConfirmed,    {}, {},
                            harm, {{Cause::kCpu, harm.value}}};
    }
}

void Search::decide_groups(double tails) {
    for (Group& group : std::exchange(groups_, {}))
        if (!decide(group, tails)) groups_.push_back(std::move(group));
    confirm_by_waits(tails);
    // A group that has had many rounds is hard to decide, and must not keep the others waiting.
    std::ranges::stable_sort(groups_, {}, [&](const Group& it) {
        return std::pair(it.contrast.rounds() / (2 * kLeastRounds), -weight(it.names.front()));
    });
}

bool Search::decide(const Group& group, double tails) {
    const Contrast& contrast = group.contrast;
    const bool single = group.names.size() == 1;
    if (group.quiet_in_a_row >= kLeastRounds && give_up_on_quiet(group)) return true;
    bool slight = false;
    if (const std::optional<HarmEstimate> harm = lack_of_harm(contrast, tails)) {
        slight = harm->low > 0;
        double factor = on_top_of(trials_.together, harm->measure);
        // Slow memory costs a victim more once another suspect has evicted it.
        if (contrast.may_load_memory() && contrast.misses_are_its_own() &&
            contrast.estimate(harm->measure, kReportedTails).value_or(*harm).low > 0) {
            factor = std::max(factor, rise_in_misses(trials_.together));
            slight = true;
        }
        // What surely does a little harm alone may do much more beside a culprit.
        const double limit = slight && factor > 1 + kMinorShare ? kHarmless : kBorderline;
        if (harm->value * factor < limit) return clear(group, *harm);
        if (slight && single) {
            Trial& it = trials_.of(group.names.front());
            const bool is_guess = harm->measure == Measure::kMoreTraffic;
            it.obstacle = is_guess ? TestObstacle::kNoSpeed : TestObstacle::kSlight;
            it.harm = harm;
            if (!is_guess) it.alone = contrast;
            return true;
        }
    }
    if (single) return decide_single(group, tails);
    // The first rounds may yet be forgotten for their length, so they are kept short.
    if (tails == kSingleTails || recovery_.windows() + 1 < kLeastRounds) return false;
    const std::vector<HarmEstimate> all = contrast.estimates(kHintTails, 1);
    const bool large =
        std::ranges::any_of(all, [](const HarmEstimate& it) { return it.value > 2 * kHarmful; });
    // A group that stays open for long may have a borderline sum, whose parts are easier to decide.
    const bool borderline =
        contrast.rounds() >= 4 * kLeastRounds &&
        std::ranges::any_of(all, [](const HarmEstimate& it) { return it.low > kHarmless / 2; });
    if (!slight && !large && !borderline && !proof_in(all)) return false;
    split(group.names);
    return true;
}

bool Search::decide_single(const Group& group, double tails) {
    const Contrast& contrast = group.contrast;
    const std::string& name = group.names.front();
    const bool last = tails == kSingleTails;
    const std::vector<HarmEstimate> all = contrast.estimates(tails, kLeastRounds);
    const std::optional<HarmEstimate> proof = proof_in(all, last ? kHarmless / 2 : kHarmless);
    if (group.quiet_in_a_row == 0 && contrast.rounds() >= kLeastRounds)
        trials_.of(name).obstacle.reset();
    if (!proof || rests_on_other_waits(contrast, *proof, name)) return false;
    // A bursty victim may do more in a few windows by chance, so this leaves the suspect open.
    if (brings_work(contrast, proof->measure)) {
        trials_.of(name).obstacle = TestObstacle::kVictimStopsToo;
        return false;
    }
    // Harm that comes only in rare bursts does not make a culprit. Nor does harm that the pauses of
    // all suspects do not show, which is a matter of chance.
    const auto is_harm = [](const HarmEstimate& it) { return it.value > kHarmless && it.low > 0; };
    if (std::ranges::none_of(group.every_round.estimates(kHintTails), is_harm) ||
        std::ranges::none_of(trials_.together.estimates(kHintTails),
                             [](const HarmEstimate& it) { return it.low > 0; }))
        return false;
    HarmEstimate harm = contrast.estimate(proof->measure, kReportedTails).value_or(*proof);
    if (const auto best = slowdown_in(contrast); best && best->value > kBorderline) harm = *best;
    trials_.of(name) = {
        .monitor = name, .outcome = TestOutcome::kConfirmed, .harm = harm, .alone = contrast};
    return true;
}

// One quiet suspect must not keep the others of its group from being tested.
bool Search::give_up_on_quiet(const Group& group) {
    if (group.names.size() > 1) {
        split(group.names);
        return true;
    }
    trials_.of(group.names.front()).obstacle = TestObstacle::kWentQuiet;
    return seconds_between(group.quiet_since_ns, usual_.end_ns) > kPatienceSeconds;
}

// A victim that has got rid of most of the misses that it can has had time to show a loss of cache.
bool Search::has_recovered() const {
    const Contrast& together = trials_.together;
    const std::optional<double> likely = recovery_.likely_refill(together.with());
    const double gone = together.with().traffic.value() - together.without().traffic.value();
    return together.misses_are_its_own() || (likely && *likely < gone) ||
           together.cost_of_traffic(recovery_.most_refill()) < kHarmless;
}

bool Search::clear(const Group& group, const HarmEstimate& harm) {
    const NullResult result{history_, finding_,         group.contrast, group.running,
                            usual_,   trials_.suspects, has_recovered()};
    // Without a measure of speed, one member's extra misses can cancel out another's slower ones.
    const auto hides_others = [&](const std::string& name) {
        return obstacle_to_clearing(result, name) == TestObstacle::kNoSpeed;
    };
    if (group.names.size() > 1 && group.contrast.with().traffic.known() &&
        std::ranges::any_of(group.names, hides_others)) {
        split(group.names);
        return true;
    }
    Monitors quiet;
    for (const std::string& name : group.names) {
        const std::optional<TestObstacle> obstacle = obstacle_to_clearing(result, name);
        Trial& it = trials_.of(name);
        it.obstacle = obstacle;
        it.harm = harm;
        if (!obstacle) it.outcome = TestOutcome::kCleared;
        if (obstacle == TestObstacle::kWentQuiet) quiet.push_back(name);
    }
    if (quiet.size() == group.names.size())
        return seconds_between(group.running.start_ns, group.running.end_ns) > kPatienceSeconds;
    open(std::move(quiet));
    return true;
}

// Those who may have a part in a joint harm stay paused, so that the others are still tested alone.
void Search::release_cleared() {
    const auto is_cleared = [&](const std::string& it) {
        return trials_.outcome_of(it) == TestOutcome::kCleared;
    };
    if (std::ranges::none_of(held_, is_cleared)) return;
    const Monitors partners = JointHarm(history_, held_, trials_).partners();
    std::erase_if(held_, [&](const std::string& it) {
        return is_cleared(it) && std::ranges::count(partners, it) == 0;
    });
}

// When time runs out, a large harm may be likely without being proved.
void Search::note_if_probable(const Group& group) {
    const std::optional<HarmEstimate> harm =
        proof_in(group.contrast.estimates(kHintTails, kLeastRounds), kHarmful);
    Trial& it = trials_.of(group.names.front());
    if (!harm || it.obstacle == TestObstacle::kVictimStopsToo ||
        rests_on_other_waits(group.contrast, *harm, it.monitor) ||
        !proof_in(trials_.together.estimates(kSingleTails, kLeastRounds), kHarmful))
        return;
    it.harm = group.contrast.estimate(harm->measure, kReportedTails);
    it.alone = group.contrast;
}

Trials Search::finish() {
    decide_groups(kSingleTails);
    for (const Group& group : groups_) {
        const std::vector<HarmEstimate> all =
            group.contrast.estimates(kReportedTails, kLeastRounds);
        const auto most = std::ranges::max_element(all, {}, &HarmEstimate::high);
        for (const std::string& name : group.names) {
            Trial& it = trials_.of(name);
            if (most != all.end()) it.harm = *most;
            if (group.names.size() == 1) note_if_probable(group);
            if (!it.obstacle)
                it.obstacle = all.empty() ? TestObstacle::kTooLittleData : TestObstacle::kTooNoisy;
        }
    }
    JointHarm(history_, held_, trials_).finish();
    trials_.cut_short = std::ranges::any_of(groups_, [&](const Group& group) {
        return std::ranges::any_of(group.names, [&](const std::string& it) {
            return trials_.outcome_of(it) != TestOutcome::kConfirmed;
        });
    });
    const std::optional<HarmEstimate> all =
        proof_in(trials_.together.estimates(kSingleTails, kLeastRounds));
    trials_.harmful =
        (all && all->low > kHarmful) || std::ranges::any_of(trials_.suspects, &Trial::confirmed);
    const Contrast& together = trials_.together;
    trials_.most_refill = together.misses_are_its_own() ? 0 : recovery_.most_refill();
    trials_.likely_refill =
        std::min(trials_.most_refill, recovery_.likely_refill(together.with()).value_or(0));
    trials_.recovered = together.cost_of_traffic(trials_.most_refill) < kHarmless;
    return trials_;
}

}  // namespace rdt
