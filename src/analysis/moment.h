// A stretch of time as a victim lived it: its own figures, and what its neighbours did meanwhile.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "records/records.h"

namespace rdt {

// A quotient that can be summed. It is unknown until something is added.
struct Ratio {
    double top = 0;
    double bottom = 0;

    [[nodiscard]] bool known() const { return bottom > 0; }
    [[nodiscard]] double value() const { return known() ? top / bottom : 0; }
    void add(const Ratio& other) {
        top += other.top;
        bottom += other.bottom;
    }
};

struct Moment {
    // One neighbour in one L3.
    struct Use {
        double bytes = 0;
        double busy = 0;   // seconds
        double blind = 0;  // seconds in which its traffic is unknown
        Ratio occupancy;
    };
    using Place = std::pair<std::string, int>;

    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    int intervals = 0;
    double seconds = 0;
    double busy = 0;
    std::map<int, double> busy_by_l3;
    Ratio traffic;  // per CPU second
    Ratio occupancy;
    Ratio least_occupancy;
    Ratio most_occupancy;
    Ratio allowed;    // bytes of cache
    Ratio capped;     // the share of time under a cap on bandwidth
    Ratio wait;       // per CPU second
    Ratio throttled;  // per CPU second
    Ratio ipc;
    Ratio probe;  // seconds per run
    Ratio taken;  // the share of its CPUs that others held while none of it was idle

    std::map<Place, Use> neighbours;
    std::map<std::string, double> rivals;  // seconds for which each held all its CPUs, in effect
    // No neighbour or rival that was left out to save memory came to more than these.
    double unlisted_bytes = 0;
    double unlisted_seconds = 0;

    void add(const Moment& other);
    void keep_largest();
};

// Turns each interval of a run into a Moment. It leaves out the monitors that overlap the victim,
// because their figures include its own.
class Witness {
public:
    explicit Witness(std::string victim) : victim_(std::move(victim)) {}

    // Give it every record in order. An interval's Tick completes a moment.
    std::optional<Moment> observe(const Record& record);

    [[nodiscard]] const std::string& victim() const { return victim_; }
    [[nodiscard]] bool victim_seen() const { return seen_; }
    [[nodiscard]] const Header& header() const { return header_; }
    [[nodiscard]] const MonitorInfo* info(const std::string& monitor) const;
    // Whether one of two cgroup monitors lies in the other.
    [[nodiscard]] bool inside(const std::string& inner, const std::string& outer) const;
    // Without Owners records, a process and the cgroup that it is in cannot be told from strangers.
    [[nodiscard]] bool may_overlap(const std::string& monitor) const;

private:
    std::optional<Moment> end_interval();
    [[nodiscard]] std::vector<std::string> names_in(const std::string& owner) const;
    [[nodiscard]] bool overlaps(const Sample& other) const;
    void add_neighbours(Moment& moment) const;
    void add_rivals(Moment& moment);

    std::string victim_;
    bool seen_ = false;
    bool has_owners_ = false;
    Header header_;
    std::map<std::string, MonitorInfo> monitors_;
    std::set<std::string> overlapping_;
    std::set<std::string> ended_;  // in this interval
    std::map<std::string, Sample> interval_;
    Owners owners_;
};

}  // namespace rdt
