// Keeps a run of any length in a bounded number of bins of time. When they run out, adjacent bins
// are merged.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "analysis/delays.h"
#include "records/records.h"

namespace rdt {

// The mean of a figure and of its bounds over some samples.
class Band {
public:
    void add(const std::optional<Figure>& figure, double scale, double seconds);
    void merge(const Band& other);

    [[nodiscard]] bool empty() const { return seconds_ <= 0; }
    [[nodiscard]] std::optional<double> value()
        const;  // This is absent if any sample had no value.
    [[nodiscard]] double low() const { return low_ / seconds_; }
    [[nodiscard]] std::optional<double> high() const;

private:
    double seconds_ = 0;
    double value_ = 0;
    double low_ = 0;
    double high_ = 0;
    bool valued_ = true;
    bool bounded_ = true;
};

class Timeline {
public:
    // More bins show more detail, but make a larger page. A machine with many L3s gets fewer.
    static constexpr uint64_t kMaxBins = 300;
    // Of the monitors that have ended, only the largest are kept. That is many more than a chart
    // shows.
    static constexpr size_t kMaxEndedMonitors = 64;
    static constexpr size_t kMaxOwnersPerBin = 32;

    // Times are in seconds since the run began.
    struct Span {
        double start = 0;
        double end = 0;
        void cover(const Span& other);
    };
    struct MonitorBin : Span {
        Band occupancy;  // MiB
        Band traffic;    // MiB/s
        Band cpus;
        Band waiting;  // A percentage of the time in which it wanted a CPU.
        bool busy = false;
        void merge(const MonitorBin& other);
    };
    struct TimeBin : Span {
        double busy = 0;
        double instructions = 0;
        Delays delays;
        void merge(const TimeBin& other);
    };
    struct CpuBin : Span {
        std::map<Owner, double> busy;  // Seconds, by owner.
        double lost = 0;               // The seconds that monitors lost to conflicts.
        void merge(const CpuBin& other);
    };
    template <class Bin>
    using Bins = std::map<uint64_t, Bin>;

    struct Track {
        bool of_cpus = false;
        Bins<MonitorBin> whole;
        std::map<int, Bins<MonitorBin>> by_l3;  // Only the L3s where it has run or held lines.

        [[nodiscard]] const Bins<MonitorBin>* in(std::optional<int> l3) const;
    };

    explicit Timeline(std::string victim = {}) : victim_(std::move(victim)) {}

    void add(const Record& record);

    // Returns the highest point of a line.
    static double largest(const Bins<MonitorBin>& bins, Band MonitorBin::* band);

    // Returns how many monitors have ended and been dropped from monitors().
    [[nodiscard]] size_t forgotten() const { return forgotten_; }

    [[nodiscard]] const std::map<std::string, Track>& monitors() const { return monitors_; }
    // This is empty unless the victim's samples have waits.
    [[nodiscard]] const Bins<TimeBin>& victims_time() const { return victims_time_; }
    [[nodiscard]] const std::map<int, Bins<CpuBin>>& owners() const { return owners_; }
    [[nodiscard]] const std::map<int, Bins<CpuBin>>& conflicts() const { return conflicts_; }

private:
    template <class Bin>
    void put(Bins<Bin>& bins, uint64_t start_ns, uint64_t end_ns, Bin bin);
    template <class Bin>
    void put_sample(Bins<Bin>& bins, const Sample& sample, Bin bin);
    void add_sample(const Sample& sample);
    void end_monitor(const Sample& summary);
    void add_owners(const Owners& owners);
    void end_interval(const Tick& tick);

    std::string victim_;
    Bins<TimeBin> victims_time_;
    uint64_t start_ns_ = 0;
    std::optional<uint64_t> first_ns_;  // The start of the first bin. An excerpt starts late.
    uint64_t bin_ns_ = 1;
    uint64_t last_interval_ns_ = 0;
    uint64_t max_bins_ = kMaxBins;
    std::map<std::string, Track> monitors_;
    // The monitors that have ended, with their highest traffic, occupancy and CPU use.
    std::map<std::string, std::tuple<double, double, double>> ended_;
    size_t forgotten_ = 0;
    std::map<int, Bins<CpuBin>> owners_;
    bool has_owners_ = false;  // The run has Owners records.
    Owners from_samples_;  // Otherwise, the CPU times of an interval's samples stand in for one.
    std::map<int, Bins<CpuBin>> conflicts_;
};

}  // namespace rdt
