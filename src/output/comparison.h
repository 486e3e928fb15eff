// The result of `report --compare`, and its table and JSON. analysis/compare.h works it out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "records/figure.h"

namespace rdt {

// What is compared for each monitor, in the order of the table's rows.
enum class Metric : uint8_t {
    kElapsed,
    kCpuTime,
    kWait,
    kTotalBytes,
    kLocalBytes,
    kCpus,
    kOccupancy,
    kTotalRate,
    kLocalRate,
    kTotalPerCpuSecond,
    kLocalPerCpuSecond,
};

// One metric over the runs of one recording, in base units: nanoseconds, bytes, or bytes a second.
struct RunStatistics {
    size_t runs = 0;
    std::optional<double> mean;    // absent if any run has no value
    std::optional<double> stddev;  // also absent with a single run
    // The means of the runs' bounds. The true mean of these runs lies between them.
    double low = 0;
    std::optional<double> high;
    Quality quality = Quality::kUnavailable;
};

enum class Difference : uint8_t {
    kHigher,       // by more than the spread of the runs and the bounds together can explain
    kLower,        // likewise
    kWithinNoise,  // the spread of the runs can explain it
    kUnclear,      // the figures' bounds are too wide to tell
    kOneRun,       // a side has a single run, so its spread is unknown
    kMissing,      // a side has no value
};

struct ComparedMetric {
    std::string monitor;
    Metric metric = Metric::kElapsed;
    RunStatistics before;
    RunStatistics after;
    Difference verdict = Difference::kMissing;
    // The 95% confidence interval of after minus before. An end that is unknown is absent.
    std::optional<double> low;
    std::optional<double> high;
};

struct Comparison {
    std::string earlier_name;  // printable
    size_t runs_before = 0;
    size_t runs_after = 0;
    std::vector<ComparedMetric> rows;  // by monitor, and then by metric
};

std::string format_comparison_table(const Comparison& comparison);
// One JSON object to a line, for each row.
std::string format_comparison_json(const Comparison& comparison);

}  // namespace rdt
