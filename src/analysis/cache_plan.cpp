#include "analysis/cache_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "analysis/masks.h"
#include "analysis/thresholds.h"

namespace rdt {
namespace {

// Traffic must differ by this factor to show that a program which streams also reuses some lines.
// Less would give ways of their own to mere streamers, for the noise in their traffic.
constexpr double kMoreTraffic = 1.5;
// The search keeps this many divisions for each total of ways. More would help only if many
// services start from different classes, and would take longer.
constexpr size_t kDivisionsKept = 16;

// Whether it needs few ways, but has been losing even those to its neighbours. A program that
// streams may also have been slowed by their traffic, so it must have missed more as well.
bool is_crowded_out(const Curve& curve) {
    if (curve.answer != CurveAnswer::kNoGain || !curve.shared) return false;
    const Curve::Point& first = curve.points.front();
    const double margin = std::max(curve.max_slowdown.value_or(0), 2 * curve.noise.value_or(0));
    return curve.shared->slowdown.value_or(0) > first.slowdown.value_or(0) + margin &&
           (!streams(curve) || curve.shared->traffic > kMoreTraffic * first.traffic);
}

// Returns how many ways of its own a curve asks for.
int wanted_ways(const Curve& curve) {
    return is_crowded_out(curve) ? curve.points.front().ways : curve.recommended_ways.value_or(0);
}

// A service while the plan is being made.
struct Candidate {
    Grant grant;
    std::map<int, const Curve*> wants;  // The curves that ask for ways, by L3.
    std::string class_name;
};

// A choice of ways for the first few services of one L3. 0 leaves a service in its class.
struct Division {
    double loss = 0;  // The CPUs' worth of work that the services lose.
    std::vector<int> ways;
    auto operator<=>(const Division&) const = default;
};

class Planner {
public:
    Planner(CachePlan& plan, std::span<const Curve> curves)
        : plan_(plan), layout_(plan.layout), curves_(curves) {}

    void run() {
        for (const SizedService& service : plan_.services) consider(service);
        for (const CacheLayout::L3& l3 : layout_.l3s) divide(l3.id);
        for (Candidate& it : candidates_) keep_idle_ways(it);
        std::erase_if(candidates_, [](const Candidate& it) { return !changes_anything(it.grant); });
        const std::optional<Masks> masks = lay_out(layout_, grants(), plan_.limits.max_ways);
        if (!masks) return;
        for (size_t i = 0; i < candidates_.size(); i++)
            add_class(candidates_[i], masks->granted[i]);
        plan_.classes.insert(plan_.classes.end(), masks->narrowed.begin(), masks->narrowed.end());
    }

private:
    static bool changes_anything(const Grant& it) {
        return !it.own_ways.empty() || !it.confined_ways.empty() || !it.service.caps.empty();
    }

    [[nodiscard]] std::vector<Grant> grants() const {
        std::vector<Grant> all;
        for (const Candidate& it : candidates_)
            if (changes_anything(it.grant)) all.push_back(it.grant);
        return all;
    }

    [[nodiscard]] std::optional<Masks> try_lay_out() const {
        return lay_out(layout_, grants(), plan_.limits.max_ways);
    }

    // Confining a service that has a partition to itself would only leave ways idle.
    void confine(Grant& grant, int l3) const {
        const ResctrlClass* own = own_class(layout_, grant.service);
        if (own != nullptr && grant.service.alone &&
            (mask_in(own->schemata, l3) & ~mask_in(layout_.classes.front().schemata, l3)) != 0)
            return;
        grant.confined_ways[l3] = std::max(layout_.min_ways, 1);
    }

    // The first of several services is the one to protect. If no other asks for ways, confining it
    // helps none of them, and its curve may be flat only because its working set is large.
    [[nodiscard]] bool is_spared(const SizedService& service) const {
        const auto asks = [](const Curve& it) { return wanted_ways(it) > 0; };
        return plan_.services.size() > 1 && &service == &plan_.services.front() &&
               std::ranges::none_of(curves_, asks);
    }

    // Notes what a service asks for, and finds it a class.
    void consider(const SizedService& service) {
        Candidate candidate{.grant = {.service = service}};
        const auto is_its = [&](const Curve& it) { return it.monitor == service.monitor.name; };
        const bool measured = std::ranges::any_of(curves_, is_its);
        for (const Curve& curve : curves_) {
            if (service.treatment == Treatment::kLeave || (measured && !is_its(curve))) continue;
            const bool forced = service.treatment == Treatment::kConfine;
            if (!forced && measured && wanted_ways(curve) > 0)
                candidate.wants[curve.l3] = &curve;
            else if (forced || (measured && streams(curve) && !is_spared(service)))
                confine(candidate.grant, curve.l3);
        }
        if (candidate.wants.empty() && !changes_anything(candidate.grant)) return;
        const bool possible = lay_out(layout_, {&candidate.grant, 1}, std::nullopt).has_value();
        if (const auto name = possible ? take_class(service) : std::nullopt) {
            candidate.class_name = *name;
            candidates_.push_back(std::move(candidate));
            return;
        }
        for (const auto& [l3, curve] : candidate.wants)
            plan_.shortfalls.push_back({curve->monitor, l3, wanted_ways(*curve), 0, possible});
        if (candidate.wants.empty() && possible)
            plan_.shortfalls.push_back({.monitor = service.monitor.name, .no_class = true});
    }

    // An empty class can be borrowed, unless it is the partition of a service that is not running.
    [[nodiscard]] bool can_borrow(const ResctrlClass& it) const {
        const auto overlaps_default = [&](const CacheLayout::L3& l3) {
            return (mask_in(it.schemata, l3.id) &
                    mask_in(layout_.classes.front().schemata, l3.id)) != 0;
        };
        const auto owns_it = [&](const SizedService& service) {
            return own_class(layout_, service) == &it;
        };
        return !it.name.empty() && it.mode == ClassMode::kShareable && !it.has_tasks &&
               it.cpus.empty() && !taken_.contains(it.name) &&
               std::ranges::all_of(layout_.l3s, overlaps_default) &&
               std::ranges::none_of(plan_.services, owns_it);
    }

    std::optional<std::string> take_class(const SizedService& service) {
        const ResctrlClass* own = own_class(layout_, service);
        if (own != nullptr && taken_.insert(own->name).second) return own->name;
        if (made_ < layout_.free_classes) {
            made_++;
            const std::string stem = class_name_for(service.monitor.name);
            std::string name = stem;
            for (int number = 2;
                 std::ranges::count(layout_.classes, name, &ResctrlClass::name) > 0 ||
                 !taken_.insert(name).second;
                 number++)
                name = fmt::format("{}-{}", stem, number);
            return name;
        }
        // People number pqos's classes from the first, so the last is the least likely to be
        // missed.
        for (auto it = layout_.classes.rbegin(); it != layout_.classes.rend(); ++it)
            if (can_borrow(*it)) return *taken_.insert(it->name).first;
        return std::nullopt;
    }

    // Returns the slowdown that each choice of ways would leave a service with. A partition that is
    // too small is worse than none, so one that falls short must at least beat the shared cache.
    [[nodiscard]] std::map<int, double> choices(const Curve& curve) const {
        const double least = curve.points.front().slowdown.value_or(0);
        const double unchanged = curve.shared ? curve.shared->slowdown.value_or(least) : least;
        const int wanted = wanted_ways(curve);
        std::map<int, double> slowdowns;
        for (const Curve::Point& it : curve.points) {
            if (!it.slowdown || it.ways > std::min(wanted, plan_.limits.max_ways.value_or(wanted)))
                continue;
            const bool suffices = it.ways == wanted && curve.answer != CurveAnswer::kWantsMore;
            if (suffices || *it.slowdown < unchanged) slowdowns[it.ways] = *it.slowdown;
        }
        // Ways that suffice are worth having even if no neighbour does any harm today.
        constexpr double kTieBreak = 1e-6;
        slowdowns[0] =
            std::max(unchanged, slowdowns.contains(wanted) ? slowdowns[wanted] + kTieBreak : -1);
        return slowdowns;
    }

    // Solves the knapsack problem for every total of ways, and returns the best divisions first.
    [[nodiscard]] std::set<Division> divisions(const std::vector<Candidate*>& claimants,
                                               int l3) const {
        std::map<int, std::set<Division>> by_total = {{0, {Division{}}}};
        for (const Candidate* claimant : claimants) {
            std::map<int, std::set<Division>> next;
            for (const auto& [ways, slowdown] : choices(*claimant->wants.at(l3))) {
                const double loss =
                    std::max(claimant->grant.service.cpus, 0.0) * (1 - (1 / (1 + slowdown)));
                for (const auto& [total, partial] : by_total) {
                    if (total + ways > layout_.ways) break;
                    std::set<Division>& best = next[total + ways];
                    for (Division division : partial) {
                        division.loss += loss;
                        division.ways.push_back(ways);
                        best.insert(std::move(division));
                        if (best.size() > kDivisionsKept) best.erase(std::prev(best.end()));
                    }
                }
            }
            by_total = std::move(next);
        }
        std::set<Division> all;
        for (auto& [total, best] : by_total) all.merge(best);
        return all;
    }

    // Takes the best division that the rules of lay_out() allow.
    void divide(int l3) {
        std::vector<Candidate*> claimants;
        for (Candidate& it : candidates_)
            if (it.wants.contains(l3)) claimants.push_back(&it);
        for (const Division& division : divisions(claimants, l3)) {
            for (size_t i = 0; i < claimants.size(); i++) {
                claimants[i]->grant.own_ways.erase(l3);
                if (division.ways[i] > 0) claimants[i]->grant.own_ways[l3] = division.ways[i];
            }
            if (try_lay_out()) break;
        }
        for (const Candidate* it : claimants) {
            const Curve& curve = *it->wants.at(l3);
            const int ways = it->grant.own_ways.contains(l3) ? it->grant.own_ways.at(l3) : 0;
            if (ways < wanted_ways(curve))
                plan_.shortfalls.push_back({curve.monitor, l3, wanted_ways(curve), ways});
        }
    }

    // Other classes never gain ways, so what a service gave up of its old partition would lie idle.
    // It keeps as much of that as costs the others nothing.
    void keep_idle_ways(Candidate& candidate) {
        const ResctrlClass* own = own_class(layout_, candidate.grant.service);
        const std::optional<Masks> least = try_lay_out();
        if (own == nullptr || !least) return;
        for (auto& [l3, ways] : candidate.grant.own_ways) {
            const int needed = ways;
            for (ways = std::popcount(mask_in(own->schemata, l3)); ways > needed; ways--)
                if (const auto masks = try_lay_out(); masks && masks->narrowed == least->narrowed)
                    break;
            ways = std::max(ways, needed);
        }
    }

    void add_class(const Candidate& candidate, const Schemata& schemata) {
        const Grant& grant = candidate.grant;
        PlannedClass planned{
            .name = candidate.class_name, .service = grant.service, .schemata = schemata};
        if (grant.own_ways.empty())
            planned.role = grant.confined_ways.empty() ? ClassRole::kCaps : ClassRole::kConfines;
        const auto existing = std::ranges::find(layout_.classes, planned.name, &ResctrlClass::name);
        if (existing != layout_.classes.end()) planned.before = existing->schemata;
        plan_.classes.push_back(std::move(planned));
    }

    CachePlan& plan_;
    const CacheLayout& layout_;
    std::span<const Curve> curves_;
    std::vector<Candidate> candidates_;
    std::set<std::string> taken_;  // The names of the classes that services have been given.
    int made_ = 0;
};

}  // namespace

bool streams(const Curve& curve) {
    if (curve.answer != CurveAnswer::kNoGain) return false;
    const Curve::Point& last = curve.points.back();
    const double l3_bytes =
        static_cast<double>(last.bytes) / last.ways * curve.all_ways.value_or(last.ways);
    return last.traffic > kFillsPerSecond * l3_bytes;
}

std::vector<SpeedChange> meant_to_gain(const CachePlan& plan) {
    std::vector<SpeedChange> changes = plan.trial.value_or(PlanTrial{}).services;
    for (const PlannedClass& it : plan.classes)
        if (it.service && (it.role != ClassRole::kProtects || !it.service->caps.empty()))
            std::erase_if(changes, [&](const SpeedChange& change) {
                return change.monitor == it.service->monitor.name;
            });
    return changes;
}

bool failed_its_trial(const CachePlan& plan) {
    return std::ranges::any_of(meant_to_gain(plan), [&](const SpeedChange& it) {
        return it.high < 0 && it.value < -plan.limits.max_slowdown;
    });
}

void divide_cache(CachePlan& plan, std::span<const Curve> curves) {
    const std::vector<PlannedClass> tried = std::exchange(plan.classes, {});
    plan.shortfalls.clear();
    if (!plan.layout.classes.empty()) Planner(plan, curves).run();
    if (plan.classes != tried) plan.trial.reset();
}

}  // namespace rdt
