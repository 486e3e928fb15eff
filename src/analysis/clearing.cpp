#include "analysis/clearing.h"

#include <algorithm>

#include "analysis/suspects.h"

namespace rdt {
namespace {

bool went_quiet(const NullResult& it, const std::string& name) {
    const Header& header = it.history.collector().header();
    const Activity released = activity_of(header, it.contrast.with(), name);
    // A fellow victim moves less while a hog is paused, so its traffic is taken from between
    // pauses.
    const Activity running = activity_of(header, it.running, name);
    const auto fell_from = [&](const IntervalStats& stats) {
        const Activity usual = activity_of(header, stats, name);
        return kClearFactor * released.cpus < usual.cpus ||
               (running.measured && usual.measured &&
                kClearFactor * running.traffic < usual.traffic);
    };
    const bool accused = std::ranges::any_of(it.finding.culprits, [&](const Culprit& culprit) {
        return culprit.suspect.monitor == name;
    });
    return fell_from(it.usual) || (accused && fell_from(it.finding.during));
}

// A neighbour evicts no more lines than it fills.
bool may_evict(const NullResult& it, const IntervalStats& stats, const std::string& name) {
    const double evicting = activity_of(it.history.collector().header(), stats, name).evicting;
    return it.contrast.cost_of_traffic(Ratio{evicting, stats.cpus().value()}.value()) > kHarmless;
}

bool still_misses(const Contrast& contrast) {
    return contrast.cost_of_traffic(contrast.without().traffic.value()) > kHarmless;
}

// A hog that runs through the pauses leaves no lines for another hog to evict.
bool is_masked(const NullResult& it) {
    const IntervalStats& paused = it.contrast.without();
    return still_misses(it.contrast) && std::ranges::any_of(it.suspects, [&](const Trial& other) {
               return other.outcome != TestOutcome::kCleared &&
                      may_evict(it, paused, other.monitor);
           });
}

// A core is no freer for the pause of one sibling if another takes its place.
bool is_replaced_on_core(const NullResult& it, const std::string& name) {
    const IntervalStats& with = it.contrast.with();
    const double shared = shared_core_with(with, name);
    const double freed = with.sibling.value() - it.contrast.without().sibling.value();
    return shared > kHarmful && kClearFactor * freed < shared;
}

// Without a probe or a PMU, harm shows only as a change in traffic. A sibling changes too little of
// that, more misses can cancel out slower ones, and a miss may cost twice what is typical.
bool needs_speed(const NullResult& it, const std::string& name) {
    const IntervalStats& with = it.contrast.with();
    const IntervalStats& without = it.contrast.without();
    if (with.probe.known() || with.ipc.known()) return false;
    const bool evicted = kClearFactor * with.occupancy.value() < without.occupancy.value();
    const double more = it.contrast.cost_of_traffic(with.traffic.value() - without.traffic.value());
    if (kClearFactor * more > kHarmful && may_evict(it, with, name)) return true;
    return !with.traffic.known() || shared_core_with(with, name) > kHarmful ||
           (evicted && still_misses(it.contrast) && may_evict(it, with, name));
}

}  // namespace

std::optional<HarmEstimate> lack_of_harm(const Contrast& contrast, double tails) {
    std::vector<HarmEstimate> all = contrast.estimates(tails, kLeastRounds);
    // Slow memory costs no more than a few times what the victim's misses cost anyway.
    if (contrast.cost_of_traffic(contrast.without().traffic.value()) < kHarmless)
        std::erase_if(all,
                      [](const HarmEstimate& it) { return it.measure == Measure::kLessTraffic; });
    if (all.empty() ||
        std::ranges::any_of(all, [](const HarmEstimate& it) { return it.value > kBorderline; }))
        return std::nullopt;
    // A probe and the victim's speed each see all harm. The other measures do so only together.
    const Measure best = all.front().measure;
    const bool sees_all = best == Measure::kProbe || best == Measure::kSpeed;
    // A PMU gives no speed while the victim has run in too few windows.
    if (!sees_all && (contrast.with().ipc.known() || contrast.without().ipc.known()))
        return std::nullopt;
    const HarmEstimate& most =
        sees_all ? all.front() : *std::ranges::max_element(all, {}, &HarmEstimate::high);
    return most.high < kHarmful ? std::optional(most) : std::nullopt;
}

std::optional<TestObstacle> obstacle_to_clearing(const NullResult& result,
                                                 const std::string& name) {
    const auto held_its_cpus = [&](const Culprit& it) {
        return it.suspect.monitor == name && it.cause == Cause::kCpu;
    };
    if (went_quiet(result, name)) return TestObstacle::kWentQuiet;
    // Waits are exact, and one of many hogs may find an idle CPU while the others are paused.
    if (std::ranges::any_of(result.finding.culprits, held_its_cpus))
        return TestObstacle::kWaitedBehind;
    if (needs_speed(result, name)) return TestObstacle::kNoSpeed;
    if (is_replaced_on_core(result, name)) return TestObstacle::kMasked;
    if (!may_evict(result, result.contrast.with(), name)) return std::nullopt;
    if (!result.recovered) return TestObstacle::kPauseTooShort;
    if (is_masked(result)) return TestObstacle::kMasked;
    return std::nullopt;
}

}  // namespace rdt
