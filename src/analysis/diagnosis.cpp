#include "analysis/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace rdt {
namespace {

// The factors by which a measure must worsen to count.
constexpr double kMoreTraffic = 1.5;
constexpr double kLessTraffic = 1.25;
constexpr double kLessIpc = 1.15;
constexpr double kMoreWaiting = 1.25;
constexpr double kOtherSize = 1.2;  // for occupancy, masks and CPU time

constexpr int kLeastIntervals = 3;
constexpr double kIdleCpus = 0.001;
constexpr double kExplained = 0.5;      // of the harm, for culprits to be named
constexpr double kFillOfHarm = 0.25;    // lines are evicted only by filling others
constexpr double kFillsToEvict = 4;     // of the cache, before harm must show
constexpr double kFillsPerSecond = 2;   // make a neighbour a heavy one
constexpr double kSteadyWait = 0.5;     // per CPU second, is harm without a baseline
constexpr double kLeastRivalry = 0.1;   // of the victim's CPUs
constexpr double kSteadyRivalry = 0.2;  // of the same, without a baseline
constexpr double kLeastWaitSeconds = 0.25;
constexpr double kFarLonger = 3;
constexpr size_t kMaxCandidates = 6;

bool runs(const Moment& moment) { return moment.busy > kIdleCpus * moment.seconds; }

bool grew(const Ratio& from, const Ratio& to) {
    return from.known() && to.known() && to.value() > kOtherSize * from.value();
}

Ratio cpus_of(const Moment& moment) { return {moment.busy, moment.seconds}; }

int home_of(const Moment& moment) {
    const auto most =
        std::ranges::max_element(moment.busy_by_l3, {}, [](const auto& it) { return it.second; });
    return most == moment.busy_by_l3.end() ? 0 : most->first;
}

// By L3: the share of the victim's time that was spent there or, for memory, in the same package.
using Reach = std::map<int, double>;

Reach reach_of(const History& history, const Moment& moment, bool memory) {
    const std::vector<DomainInfo>& domains = history.witness().header().domains;
    Reach reach;
    for (const auto& [l3, busy] : moment.busy_by_l3) {
        reach[l3] += busy / moment.busy;
        const auto own = std::ranges::find(domains, l3, &DomainInfo::l3);
        for (const DomainInfo& other : domains)
            if (memory && own != domains.end() && other.l3 != l3 && other.package == own->package)
                reach[other.l3] += busy / moment.busy;
    }
    return reach;
}

Pressures traffic_within(const Reach& reach, const Moment& moment) {
    Pressures pressures;
    for (const auto& [place, use] : moment.neighbours) {
        const auto weight = reach.find(place.second);
        if (weight == reach.end()) continue;
        const double seen = moment.seconds - use.blind;
        pressures[place.first] += seen > kLeastRivalry * moment.seconds
                                      ? weight->second * use.bytes / seen
                                      : std::numeric_limits<double>::infinity();
    }
    return pressures;
}

Pressures rivalry(const Moment& moment) {
    Pressures pressures = moment.rivals;
    for (auto& [name, seconds] : pressures) seconds /= moment.seconds;
    return pressures;
}

std::vector<std::string> ranked(const Pressures& pressures, double least) {
    std::vector<std::string> names;
    for (const auto& [name, pressure] : pressures)
        if (pressure >= least) names.push_back(name);
    std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) {
        return std::isinf(pressures.at(name)) ? 0 : pressures.at(name);
    });
    names.resize(std::min(names.size(), kMaxCandidates));
    return names;
}

Moment::Use use_of(const Moment& moment, const std::string& name) {
    const auto found = moment.neighbours.find({name, home_of(moment)});
    return found == moment.neighbours.end() ? Moment::Use{} : found->second;
}

// Whoever loses cache misses more, like the victim. Whoever takes it runs more or holds more.
bool takes_cache(const Episode& episode, const std::string& name) {
    const Moment::Use before = use_of(episode.calm, name);
    const Moment::Use after = use_of(episode.harmed, name);
    return !before.occupancy.known() || !after.occupancy.known() ||
           grew(before.occupancy, after.occupancy) ||
           grew({before.busy, episode.calm.seconds}, {after.busy, episode.harmed.seconds}) ||
           (grew(episode.harmed.occupancy, episode.calm.occupancy) &&
            after.occupancy.value() > before.occupancy.value());
}

class Detective {
public:
    explicit Detective(const History& history) : history_(history) {
        for (const Moment& moment : history.moments())
            if (history.in_range(moment)) whole_.add(moment);
    }

    [[nodiscard]] const Moment& whole() const { return whole_; }

    // A cause with a culprit comes before one without, and a change before a steady state. A brief
    // harm does not hide one that lasts far longer.
    [[nodiscard]] Finding find() const {
        if (std::ranges::count_if(history_.moments(), runs) < kLeastIntervals)
            return plain(std::ssize(history_.moments()) < kLeastIntervals ? Ground::kTooShort
                                                                          : Ground::kIdle);
        if (!runs(whole_)) return plain(Ground::kIdle);
        const auto findings = {waiting(), missing(), slowing(), always_waiting()};
        for (const bool with_culprit : {true, false}) {
            const Finding* best = nullptr;
            for (const std::optional<Finding>& it : findings)
                if (it && it->culprits.empty() != with_culprit &&
                    (best == nullptr || (it->calm > 0 && it->harmed > kFarLonger * best->harmed)))
                    best = &*it;
            if (best != nullptr) return *best;
        }
        return unchanged();
    }

private:
    [[nodiscard]] Finding plain(Ground ground, Cause cause = Cause::kUnknown) const {
        return {.ground = ground, .cause = cause, .watched = whole_.seconds};
    }

    [[nodiscard]] Finding from(const Episode& episode, Ground ground, Cause cause,
                               std::vector<Culprit> culprits = {}) const {
        const Moment& calm = episode.calm;
        const Moment& harmed = episode.harmed;
        const auto shift = [](const Ratio& before, const Ratio& after) {
            return before.known() && after.known()
                       ? std::optional(Shift{before.value(), after.value()})
                       : std::nullopt;
        };
        Finding it = plain(ground, cause);
        it.harm = {harmed.start_ns,
                   harmed.end_ns,
                   home_of(harmed),
                   shift(calm.traffic, harmed.traffic),
                   shift(calm.occupancy, harmed.occupancy),
                   shift(calm.wait, harmed.wait),
                   shift(cpus_of(calm), cpus_of(harmed)),
                   shift(calm.ipc, harmed.ipc)};
        // A late attach counts lines as they are filled again, so a rise may be no rise.
        if (harmed.occupancy.value() > calm.occupancy.value() &&
            harmed.least_occupancy.value() <= calm.most_occupancy.value())
            it.harm.occupancy.reset();
        it.calm = calm.seconds;
        it.harmed = harmed.seconds;
        it.from_start = episode.is_harmed.front();
        // A run's last interval is cut short, and may be too short to tell.
        it.ongoing = episode.is_harmed.back() ||
                     (history_.in_range(history_.moments().back()) &&
                      harmed.end_ns == history_.moments().back().start_ns &&
                      2 * history_.moments().back().seconds < harmed.seconds / harmed.intervals);
        it.culprits = std::move(culprits);
        for (Culprit& culprit : it.culprits) culprit.suspect.l3 = home_of(harmed);
        if (cause == Cause::kUnknown) it.candidates = heavy(harmed, 1 / kFillsPerSecond);
        return it;
    }

    static bool explain(const std::vector<Culprit>& culprits) {
        double score = 0;
        for (const Culprit& it : culprits) score += it.suspect.score;
        return score >= kExplained;
    }

    // Things that only got better, with nobody to thank, are a service that was warming up.
    static bool only_improved(const Episode& episode) {
        return episode.spells.size() == 1 && episode.spells.front().first == 0;
    }

    [[nodiscard]] std::vector<std::string> heavy(const Moment& moment, double fills) const {
        return ranked(traffic_within(reach_of(history_, moment, true), moment),
                      fills * history_.cache_bytes());
    }

    [[nodiscard]] std::optional<Finding> waiting() const {
        // A recording without waiting times still shows who held CPUs that had no time to spare.
        const bool timed = whole_.wait.known();
        const auto episode = find_episode(
            history_,
            [&](const Moment& it) -> std::optional<double> {
                if (!runs(it) || !(timed ? it.wait : it.taken).known()) return std::nullopt;
                return timed ? 1 + it.wait.value() : 1 / std::max(1 - it.taken.value(), kIdleCpus);
            },
            kMoreWaiting);
        if (!episode || (!timed && !grew(cpus_of(episode->harmed), cpus_of(episode->calm))))
            return std::nullopt;
        const Moment& calm = episode->calm;
        const Moment& harmed = episode->harmed;
        // Whoever runs little meets a busy CPU now and then.
        if (timed && harmed.intervals < kLeastIntervals && harmed.wait.top < kLeastWaitSeconds)
            return std::nullopt;
        if (timed && harmed.throttled.value() - calm.throttled.value() >=
                         kExplained * (harmed.wait.value() - calm.wait.value()))
            return from(*episode, Ground::kOwnQuota, Cause::kSelf);
        auto culprits =
            blame(history_, *episode,
                  {.pressures = rivalry,
                   .unlisted = calm.unlisted_seconds / calm.seconds,
                   .plausible = [](auto&, double rise) { return rise >= kLeastRivalry / 2; }});
        if (explain(culprits)) return from(*episode, Ground::kCrowded, Cause::kCpu, culprits);
        if (only_improved(*episode) || !timed) return std::nullopt;
        if (harmed.taken.known() && harmed.taken.value() < calm.taken.value() + kLeastRivalry)
            return from(*episode, Ground::kOwnThreads, Cause::kSelf);
        Finding finding = from(*episode, Ground::kCrowded, Cause::kCpu);
        finding.candidates = ranked(rivalry(harmed), kLeastRivalry);
        return finding;
    }

    // Waiting is harm in itself, so it needs no baseline.
    [[nodiscard]] std::optional<Finding> always_waiting() const {
        if (whole_.wait.value() < kSteadyWait) return std::nullopt;
        Finding it = plain(Ground::kAlwaysCrowded, Cause::kCpu);
        it.harm = {.start_ns = whole_.start_ns,
                   .end_ns = whole_.end_ns,
                   .l3 = home_of(whole_),
                   .wait = Shift{0, whole_.wait.value()}};
        it.harmed = whole_.seconds;
        it.from_start = it.ongoing = true;
        const Pressures rivals = rivalry(whole_);
        double all = 0;
        for (const auto& [name, share] : rivals) all += share;
        const bool quota = whole_.throttled.value() >= kExplained * whole_.wait.value();
        if (quota || (all < kSteadyRivalry && whole_.taken.known())) {
            it.ground = quota ? Ground::kOwnQuota : Ground::kOwnThreads;
            it.cause = Cause::kSelf;
            return it;
        }
        for (const std::string& name : ranked(rivals, kSteadyRivalry * all))
            it.culprits.push_back(
                {{name, rivals.at(name) / all, home_of(whole_), whole_.start_ns, whole_.end_ns},
                 {0, rivals.at(name)}});
        return it;
    }

    [[nodiscard]] std::vector<Culprit> by_traffic(const Episode& episode, bool memory) const {
        const Moment& calm = episode.calm;
        const Moment& harmed = episode.harmed;
        const double cache = history_.cache_bytes();
        const double cpus = cpus_of(harmed).value();
        const double extra = (harmed.traffic.value() - calm.traffic.value()) * cpus;
        const auto plausible = [&](const std::string& name, double rise) {
            if (memory) return rise >= std::max(kFillsToEvict * cache, calm.traffic.value() * cpus);
            // It may be the victim's own rise, seen through another monitor.
            if (history_.witness().may_overlap(name) && rise < kMoreTraffic * extra &&
                !grew(harmed.occupancy, calm.occupancy))
                return false;
            const bool swapped =
                grew(harmed.occupancy, calm.occupancy) &&
                rise * harmed.seconds >= calm.occupancy.value() - harmed.occupancy.value();
            return takes_cache(episode, name) && (rise >= kFillOfHarm * extra || swapped);
        };
        const Reach reach = reach_of(history_, harmed, memory);
        return blame(history_, episode,
                     {.pressures = [&](const Moment& it) { return traffic_within(reach, it); },
                      .unlisted = calm.unlisted_bytes / calm.seconds,
                      .lead = memory ? 0 : kFillsToEvict * cache,
                      .plausible = plausible});
    }

    [[nodiscard]] std::optional<Finding> more_misses(const Episode& episode) const {
        const Moment& calm = episode.calm;
        const Moment& harmed = episode.harmed;
        if (grew(harmed.allowed, calm.allowed))
            return from(episode, Ground::kOwnClass, Cause::kSelf);
        const bool holds_more = grew(calm.most_occupancy, harmed.least_occupancy);
        const auto culprits = holds_more ? std::vector<Culprit>() : by_traffic(episode, false);
        if (explain(culprits)) return from(episode, Ground::kEvicted, Cause::kCache, culprits);
        if (only_improved(episode)) return std::nullopt;
        const bool doubt = grew(harmed.occupancy, calm.occupancy) || !culprits.empty() ||
                           home_of(calm) != home_of(harmed);
        return doubt && !holds_more ? from(episode, Ground::kUnexplained, Cause::kUnknown)
                                    : from(episode, Ground::kOwnWork, Cause::kSelf);
    }

    // The same allowance in every moment, so that a change of CPU time is no change of traffic.
    [[nodiscard]] Badness traffic_to_the(double power) const {
        return [power, slight = history_.slight_traffic(whole_)](const Moment& it) {
            return runs(it) && it.traffic.known()
                       ? std::optional(std::pow(it.traffic.value() + slight, power))
                       : std::nullopt;
        };
    }

    [[nodiscard]] std::optional<Finding> missing() const {
        const auto episode = find_episode(history_, traffic_to_the(1), kMoreTraffic);
        return episode ? more_misses(*episode) : std::nullopt;
    }

    // Slow memory shows as fewer instructions per cycle and, without a PMU, as less traffic.
    [[nodiscard]] std::optional<Finding> slowing() const {
        const bool pmu = whole_.ipc.known();
        const Badness cycles = [](const Moment& it) {
            return runs(it) && it.ipc.known() ? std::optional(1 / it.ipc.value()) : std::nullopt;
        };
        const auto episode = pmu ? find_episode(history_, cycles, kLessIpc)
                                 : find_episode(history_, traffic_to_the(-1), kLessTraffic);
        if (!episode) return std::nullopt;
        const Moment& calm = episode->calm;
        const Moment& harmed = episode->harmed;
        if (pmu && grew({calm.traffic.value(), calm.ipc.value()},
                        {harmed.traffic.value(), harmed.ipc.value()}))
            return more_misses(*episode);
        if (harmed.capped.value() > calm.capped.value() + kExplained)
            return from(*episode, Ground::kOwnClass, Cause::kSelf);
        if (!pmu && grew(harmed.occupancy, calm.occupancy) && only_improved(*episode))
            return std::nullopt;
        if (auto culprits = by_traffic(*episode, true); explain(culprits))
            return from(*episode, Ground::kStarved, Cause::kBandwidth, culprits);
        if (!pmu || only_improved(*episode)) return std::nullopt;
        return from(*episode, Ground::kUnexplained, Cause::kUnknown);
    }

    [[nodiscard]] Finding unchanged() const {
        if (!whole_.traffic.known()) return plain(Ground::kNoTraffic);
        // One that began or ended while the victim stayed the same has shown itself harmless.
        std::vector<std::string> steady = heavy(whole_, kFillsPerSecond);
        const Reach reach = reach_of(history_, whole_, true);
        const Pressures usual = traffic_within(reach, whole_);
        std::map<std::string, int> quiet;
        for (const Moment& moment : history_.moments()) {
            Pressures now = traffic_within(reach, moment);
            for (const std::string& name : steady)
                if (runs(moment) && now[name] < kLeastRivalry * usual.at(name))
                    quiet[name] += moment.intervals;
        }
        std::erase_if(steady,
                      [&](const std::string& name) { return quiet[name] >= kLeastIntervals; });
        if (steady.empty() || whole_.traffic.value() < 2 * history_.slight_traffic(whole_))
            return plain(Ground::kUnchanged, Cause::kNone);
        Finding finding = plain(Ground::kSteadyNeighbours);
        finding.candidates = std::move(steady);
        return finding;
    }

    const History& history_;
    Moment whole_;  // the range
};

}  // namespace

Finding diagnose(const History& history) { return Detective(history).find(); }

std::vector<std::string> worth_pausing(const History& history, const Finding& finding) {
    const Detective detective(history);
    const Moment& whole = detective.whole();
    std::vector<std::string> names;
    const auto add = [&](const std::vector<std::string>& more) {
        for (const std::string& name : more)
            if (std::ranges::count(names, name) == 0) names.push_back(name);
    };
    for (const Culprit& it : finding.culprits) add({it.suspect.monitor});
    add(finding.candidates);
    if (whole.wait.value() >= kLeastRivalry) add(ranked(rivalry(whole), kLeastRivalry));
    add(ranked(traffic_within(reach_of(history, whole, true), whole),
               history.cache_bytes() / kFillsPerSecond));
    names.resize(std::min(names.size(), kMaxCandidates));
    return names;
}

}  // namespace rdt
