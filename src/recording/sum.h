// Adds up one monitor's samples to a summary.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "records/records.h"

namespace rdt {

// `times` is sorted by CPU.
void add_cpu_time(std::vector<CpuTime>& times, const CpuTime& time);

class SampleSum {
public:
    // Samples come in the order of time.
    void add(const Sample& sample);
    // Adds a time whose samples are missing. After that, no figure has an upper bound.
    void add_gap(uint64_t start_ns, uint64_t end_ns);

    [[nodiscard]] bool empty() const { return !begun_; }
    [[nodiscard]] Sample summary(const MonitorInfo& monitor, const Events& events) const;

private:
    // The last reading, the mean and the peak of occupancy.
    class Level {
    public:
        void add(const std::optional<Occupancy>& reading, uint64_t duration_ns);
        [[nodiscard]] std::optional<Occupancy> summary() const;
        // A level that was 0 for as long as this one was known.
        [[nodiscard]] Level emptied() const;

    private:
        std::optional<Occupancy> last_;
        std::optional<uint64_t> peak_;
        long double byte_ns_ = 0;
        long double ns_ = 0;
    };

    void extend(uint64_t start_ns, uint64_t end_ns);
    void mark_gaps(Usage& usage, const Events& events) const;

    Sample sum_;
    Level level_;
    std::map<int, std::pair<DomainUsage, Level>> domains_;
    bool begun_ = false;
    bool lacks_waits_ = false;  // One of the samples had none, so their sum would be too small.
    bool has_gap_ = false;
    bool ends_in_gap_ = false;
};

}  // namespace rdt
