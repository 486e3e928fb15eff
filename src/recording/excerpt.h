// Turns part of a run into a whole one, with summaries and an End: a time range of a recording, or
// as much as was written before a crash.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "records/records.h"

namespace rdt {

// Since the start of the run. An interval belongs to it if its middle does.
struct TimeRange {
    uint64_t from_ns = 0;
    uint64_t to_ns = UINT64_MAX;
    bool operator==(const TimeRange&) const = default;
};

class Excerpt {
public:
    explicit Excerpt(TimeRange range) : range_(range) {}

    // Whether the record belongs to the excerpt. Give it every record in order.
    bool keep(const Record& record);

    // What the kept records lack to be a whole run.
    Records finish();

    [[nodiscard]] bool has_intervals() const { return span_.has_value(); }

    // How long the recorded run is, as far as it has been seen.
    [[nodiscard]] uint64_t length_ns() const { return latest_ns_ - start_ns_; }

private:
    // Occupancy over time.
    class Level {
    public:
        void add(const std::optional<Occupancy>& reading, uint64_t duration_ns);
        [[nodiscard]] std::optional<Occupancy> summary() const;

    private:
        std::optional<Occupancy> last_;
        std::optional<uint64_t> peak_;
        long double byte_ns_ = 0;
        long double ns_ = 0;
    };
    struct Sum {
        size_t order = 0;
        Sample sample;
        Level level;
        std::map<int, std::pair<DomainUsage, Level>> domains;
    };

    [[nodiscard]] bool whole() const { return range_ == TimeRange{}; }
    [[nodiscard]] bool covers(uint64_t time_ns) const;
    [[nodiscard]] bool covers_middle(uint64_t start_ns, uint64_t end_ns) const;
    bool keep(const Sample& sample);
    void extend(uint64_t start_ns, uint64_t end_ns);

    TimeRange range_;
    uint64_t start_ns_ = 0;
    uint64_t latest_ns_ = 0;
    std::map<std::string, Sum> sums_;
    size_t monitors_seen_ = 0;
    std::optional<Tick> span_;        // of the kept intervals, with the last one's RMIDs and cost
    std::optional<Tick> unfinished_;  // an interval with samples but no Tick
    bool ended_ = false;
};

}  // namespace rdt
