#include "output/comparison.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "output/grid.h"
#include "output/units.h"
#include "records/names.h"

namespace rdt {
namespace {

using Json = nlohmann::ordered_json;

struct MetricNames {
    std::string_view json;
    std::string_view title;
    std::string_view unit;
    double scale;  // Converts the base unit to `unit`.
};
// In the order of Metric.
constexpr auto kMetrics = std::to_array<MetricNames>({
    {"elapsed_ns", "elapsed ms", "ms", 1e-6},
    {"busy_ns", "CPU ms", "ms", 1e-6},
    {"wait_ns", "waiting ms", "ms", 1e-6},
    {"wait_p99_ns", "p99 wait ms", "ms", 1e-6},
    {"wait_longest_ns", "longest wait ms", "ms", 1e-6},
    {"mbm_total_bytes", "total MiB", "MiB", 1 / kMiB},
    {"mbm_local_bytes", "local MiB", "MiB", 1 / kMiB},
    {"cpus", "CPUs", "CPUs", 1},
    {"llc_occupancy_bytes", "LLC MiB", "MiB", 1 / kMiB},
    {"mbm_total_bytes_per_second", "MiB/s", "MiB/s", 1 / kMiB},
    {"mbm_local_bytes_per_second", "local MiB/s", "MiB/s", 1 / kMiB},
    {"mbm_total_bytes_per_cpu_second", "MiB/CPU s", "MiB/CPU s", 1 / kMiB},
    {"mbm_local_bytes_per_cpu_second", "local MiB/CPU s", "MiB/CPU s", 1 / kMiB},
});
static_assert(kMetrics.size() == static_cast<size_t>(Metric::kLocalPerCpuSecond) + 1);

// In the order of Difference.
constexpr auto kVerdicts = std::to_array<std::string_view>(
    {"higher", "lower", "within-noise", "unclear", "one-run", "missing"});
static_assert(kVerdicts.size() == static_cast<size_t>(Difference::kMissing) + 1);

const MetricNames& names_for(Metric metric) { return kMetrics.at(static_cast<size_t>(metric)); }
std::string verdict_of(const ComparedMetric& row) {
    return std::string(kVerdicts.at(static_cast<size_t>(row.verdict)));
}

// Two figures whose bounds leave the direction open have no change that could be stated.
std::optional<double> percent_change(const ComparedMetric& row) {
    if (!row.before.mean || !row.after.mean || row.verdict == Difference::kUnclear)
        return std::nullopt;
    if (*row.before.mean == *row.after.mean) return 0;
    if (*row.before.mean == 0) return std::nullopt;
    return 100 * (*row.after.mean - *row.before.mean) / *row.before.mean;
}

std::string mean_cell(const RunStatistics& side, double scale) {
    if (!side.mean || (side.quality == Quality::kLowerBound && *side.mean == 0)) return "-";
    std::string text = format_marked(*side.mean * scale, side.quality);
    if (side.stddev && *side.mean > 0)
        text += fmt::format(" +-{:.1f}%", 100 * *side.stddev / *side.mean);
    return text;
}

std::string change_cell(const ComparedMetric& row) {
    const std::optional<double> percent = percent_change(row);
    if (!percent)
        return row.verdict == Difference::kUnclear || row.verdict == Difference::kMissing
                   ? "-"
                   : "from 0";
    const bool exact =
        row.before.quality == Quality::kExact && row.after.quality == Quality::kExact;
    const int decimals = *percent != 0 && std::abs(*percent) < 10 ? 1 : 0;
    return fmt::format("{}{:+.{}f}%", exact ? "" : "~", *percent, decimals);
}

// The ends are rounded outward, so that the printed interval holds the computed one.
std::string interval_cell(const ComparedMetric& row, const MetricNames& names) {
    const auto end = [&](double value, bool upper) {
        const Round round = upper == (value >= 0) ? Round::kUp : Round::kDown;
        return (value < 0 ? "-" : "+") + format_number(std::abs(value) * names.scale, round);
    };
    if (row.low && row.high)
        return fmt::format("{} to {} {}", end(*row.low, false), end(*row.high, true), names.unit);
    if (row.low) return fmt::format("at least {} {}", end(*row.low, false), names.unit);
    return row.high ? fmt::format("at most {} {}", end(*row.high, true), names.unit) : "";
}

Json nullable(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

Json json_of(const RunStatistics& side) {
    return {{"runs", side.runs}, {"mean", nullable(side.mean)}, {"stddev", nullable(side.stddev)},
            {"low", side.low},   {"high", nullable(side.high)}, {"quality", name_of(side.quality)}};
}

}  // namespace

std::string format_comparison_table(const Comparison& comparison) {
    // The table leaves out a metric that has no value anywhere, as most have none without RDT.
    std::set<Metric> measured;
    for (const ComparedMetric& row : comparison.rows)
        if (row.before.mean || row.after.mean) measured.insert(row.metric);
    Grid grid;
    const std::string* monitor = nullptr;
    for (const ComparedMetric& row : comparison.rows) {
        if (!measured.contains(row.metric)) continue;
        const MetricNames& names = names_for(row.metric);
        const bool first = monitor == nullptr || *monitor != row.monitor;
        monitor = &row.monitor;
        grid.cell("MONITOR", first ? row.monitor : "", Align::kLeft);
        grid.cell("FIGURE", std::string(names.title), Align::kLeft);
        grid.cell("BEFORE", mean_cell(row.before, names.scale));
        grid.cell("AFTER", mean_cell(row.after, names.scale));
        grid.cell("CHANGE", change_cell(row));
        grid.sparse_cell("DIFFERENCE (95% CI)", interval_cell(row, names));
        grid.cell("VERDICT", verdict_of(row), Align::kLeft);
        grid.end_row();
    }
    const auto runs = [](size_t n) { return fmt::format("{} run{}", n, n == 1 ? "" : "s"); };
    return fmt::format(
        "{} compared with {} of {}{}\n\n{}\n{}\n", runs(comparison.runs_after),
        runs(comparison.runs_before), comparison.earlier_name,
        measured.contains(Metric::kOccupancy) ? "; occupancy is at the end" : "", grid.take(),
        comparison.runs_before > 1 && comparison.runs_after > 1
            ? "+- is the standard deviation of the runs. DIFFERENCE is the 95% confidence interval "
              "of AFTER minus\nBEFORE."
            : "One run cannot show whether a difference exceeds the noise; record both with -r 5.");
}

std::string format_comparison_json(const Comparison& comparison) {
    std::string lines;
    for (const ComparedMetric& row : comparison.rows) {
        Json exceeds_noise;  // It stays null unless the runs can answer the question.
        if (row.verdict == Difference::kHigher || row.verdict == Difference::kLower)
            exceeds_noise = true;
        if (row.verdict == Difference::kWithinNoise) exceeds_noise = false;
        const Json line = {
            {"type", "comparison"},
            {"monitor", row.monitor},
            {"figure", names_for(row.metric).json},
            {"before", json_of(row.before)},
            {"after", json_of(row.after)},
            {"change_percent", nullable(percent_change(row))},
            {"difference", {{"low", nullable(row.low)}, {"high", nullable(row.high)}}},
            {"verdict", verdict_of(row)},
            {"exceeds_noise", exceeds_noise}};
        lines += line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    }
    return lines;
}

}  // namespace rdt
