// Who pushes one monitor out of the cache? Finds the intervals in which its occupancy fell or its
// traffic rose, and ranks the others by their traffic in the same L3 domains at those times.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "records/records.h"

namespace rdt {

class VictimFinder {
public:
    explicit VictimFinder(std::string victim) : victim_(std::move(victim)) {}

    // Give it every record in order. It adds the suspects to the victim's summary.
    void observe(Record& record);

    // Best first. Scores are shares of the blame, so they add up to 1 at most.
    [[nodiscard]] std::vector<Suspect> suspects() const;

    [[nodiscard]] const std::string& victim() const { return victim_; }
    [[nodiscard]] bool victim_seen() const { return seen_; }

private:
    // The victim's usual behaviour in one domain.
    struct Baseline {
        std::optional<double> occupancy;
        std::optional<double> rate;  // bytes per second
        double busy = 0;             // CPUs
    };
    struct Blame {
        double bytes = 0;
        std::map<int, double> by_l3;
        uint64_t start_ns = 0;
        uint64_t end_ns = 0;
    };

    void end_interval();
    void forget_ended();
    double harm(const Sample& victim, const DomainUsage& domain);
    void blame(const Sample& victim, int l3, double harm);
    [[nodiscard]] bool overlaps_victim(const Sample& other) const;

    std::string victim_;
    bool seen_ = false;
    std::map<int, double> cache_bytes_;
    std::map<std::string, MonitorInfo> monitors_;
    std::set<std::string> ended_;  // in this interval
    std::map<std::string, Sample> interval_;
    std::map<int, Baseline> baselines_;
    std::map<std::string, Blame> blame_;
    double all_blame_ = 0;
};

}  // namespace rdt
