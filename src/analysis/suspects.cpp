#include "analysis/suspects.h"

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/contrast.h"
#include "analysis/pressure.h"

namespace rdt {
namespace {

// A neighbour whose traffic is unknown is taken to move this many times the cache's size in each
// CPU second, which makes a suspect of one that keeps a twentieth of a CPU busy.
constexpr double kGuessedFills = 10;

const DomainInfo* find_domain(const Header& header, int l3) {
    const auto found = std::ranges::find(header.domains, l3, &DomainInfo::l3);
    return found == header.domains.end() ? nullptr : &*found;
}

}  // namespace

Activity activity_of(const Header& header, const IntervalStats& stats, const std::string& name) {
    Activity it;
    for (const auto& [place, use] : stats.neighbours) {
        const DomainInfo* domain =
            place.first == name ? find_domain(header, place.second) : nullptr;
        if (domain == nullptr) continue;
        const double guess = kGuessedFills * static_cast<double>(domain->size_bytes) * use.busy *
                             use.unmeasured / stats.seconds;
        it.cpus += use.busy / stats.seconds;
        const double rate = (use.bytes + guess) / stats.seconds;
        const double share = share_in_memory(header, stats, domain->l3, use.remote.value());
        it.traffic += share * rate;
        if (!use.remote.known()) it.unplaced += (1 - share) * rate;
        if (const auto own = stats.busy_by_l3.find(domain->l3); own != stats.busy_by_l3.end())
            it.evicting += own->second / stats.busy * (use.evicting() + guess) / stats.seconds;
        it.measured = it.measured && use.unmeasured <= 0;
    }
    return it;
}

double shared_core_with(const IntervalStats& stats, const std::string& name) {
    const auto found = stats.siblings.find(name);
    return found == stats.siblings.end() ? 0 : Ratio{found->second, stats.busy}.value();
}

double waited_behind(const IntervalStats& stats, const std::string& name) {
    return Ratio{stats.delays.behind(name), stats.busy}.value();
}

std::vector<RankedSuspect> choose_suspects(const History& history, const Finding& finding,
                                           const IntervalStats& seen, double margin) {
    const Collector& collector = history.collector();
    std::map<std::string, Activity> activities;
    for (const auto& [place, use] : seen.neighbours) activities[place.first];
    for (const auto& [source, loss] : seen.delays.losses)
        if (source.delay == Delay::kNeighbour) activities[source.by];
    double traffic = 0;
    for (auto& [name, it] : activities) {
        it = activity_of(collector.header(), seen, name);
        traffic += it.traffic + it.evicting;
    }

    std::map<std::string, double> weights;
    for (const auto& [name, it] : activities) {
        const double on_its_cores = shared_core_with(seen, name) + waited_behind(seen, name);
        // From another package it can only load the memory, which takes far more than evicting.
        if (on_its_cores >= kHarmless ||
            it.traffic >= margin * kLeastFills * history.cache_bytes() ||
            it.unplaced >= margin * evicting_traffic(history) / kMinorShare)
            weights[name] = on_its_cores + Ratio{it.traffic + it.evicting, traffic}.value();
    }
    for (const Culprit& it : finding.culprits) weights[it.suspect.monitor] += it.suspect.score;
    for (const std::string& name : finding.candidates) weights[name];

    std::vector<RankedSuspect> suspects;
    for (const auto& [name, weight] : weights)
        if (!collector.is_bare_task(name)) suspects.push_back({name, weight});
    std::ranges::stable_sort(suspects, std::greater(), &RankedSuspect::weight);
    return suspects;
}

}  // namespace rdt
