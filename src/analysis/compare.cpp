#include "analysis/compare.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "analysis/student.h"
#include "analysis/thresholds.h"
#include "base/time.h"

namespace rdt {
namespace {

using Reading = RunSeries::Reading;
using Readings = std::vector<Reading>;

// Counters move in steps, so many figures have narrow bounds. Bounds that together span less than
// this share of the mean do not make a comparison unclear. They still widen its interval.
constexpr double kNarrowBounds = 0.01;

Figure as_lower_bound(const Figure& figure) {
    return figure + Figure::unavailable(Reason::kRecordsLost);
}

Reading reading_of(const Figure& figure, double scale = 1) {
    Reading reading{.low = static_cast<double>(figure.low) * scale, .quality = figure.quality};
    if (figure.value) reading.value = static_cast<double>(*figure.value) * scale;
    if (figure.high) reading.high = static_cast<double>(*figure.high) * scale;
    return reading;
}

// A histogram gives a percentile only to within the width of its bin.
Figure p99_of(const WaitLengths& lengths) {
    const std::optional<uint64_t> most = lengths.p99_ns();
    if (!most) return {};
    constexpr uint64_t kFirstBinNs = 4096;  // The ledger's first bin starts at 0.
    return {*most, *most <= kFirstBinNs ? 0 : *most / 3 * 2, *most, Quality::kEstimated};
}

// Divides by a time. If that time is not known exactly, the result has neither value nor bounds.
Reading per_time(const Figure& amount, const Figure& time_ns, double unit_ns) {
    if (time_ns.quality != Quality::kExact || time_ns.low == 0) return {};
    return reading_of(amount, unit_ns / static_cast<double>(time_ns.low));
}

struct Spread {
    double count = 0;
    double mean = 0;
    double variance = 0;  // The sample variance, which is 0 for a single run.
};

// Returns nothing if there are no runs, or if any of them lacks this field.
template <class Field>
std::optional<Spread> spread_of(const Readings& readings, Field Reading::* field) {
    std::vector<double> values;
    for (const Reading& reading : readings)
        if (const std::optional<double> value = reading.*field) values.push_back(*value);
    if (values.empty() || values.size() != readings.size()) return std::nullopt;
    // Offsets from the first value keep the mean of equal values exact, and their variance 0.
    const double first = values.front();
    for (double& value : values) value -= first;
    const auto count = static_cast<double>(values.size());
    const double offset = std::accumulate(values.begin(), values.end(), 0.0) / count;
    double squares = 0;
    for (const double value : values) squares += std::pow(value - offset, 2);
    return Spread{count, first + offset, count > 1 ? squares / (count - 1) : 0};
}

// Half the width of Welch's confidence interval for the difference of two means. Each side needs
// at least two runs.
double welch_margin(const Spread& a, const Spread& b) {
    const double variance = (a.variance / a.count) + (b.variance / b.count);
    if (variance == 0) return 0;
    const double share_of_a = a.variance / a.count / variance;
    const double freedom = 1 / ((std::pow(share_of_a, 2) / (a.count - 1)) +
                                (std::pow(1 - share_of_a, 2) / (b.count - 1)));
    return student_quantile(kReportedTails, freedom) * std::sqrt(variance);
}

// The lower end of the confidence interval of `minuend` minus `subtrahend`, if it has one.
std::optional<double> least_difference(const Readings& minuend, const Readings& subtrahend) {
    const std::optional<Spread> lows = spread_of(minuend, &Reading::low);
    const std::optional<Spread> highs = spread_of(subtrahend, &Reading::high);
    if (!lows || !highs) return std::nullopt;
    return lows->mean - highs->mean - welch_margin(*lows, *highs);
}

RunStatistics statistics_of(const Readings& readings) {
    RunStatistics statistics{.runs = readings.size()};
    if (const auto lows = spread_of(readings, &Reading::low)) statistics.low = lows->mean;
    if (const auto highs = spread_of(readings, &Reading::high)) statistics.high = highs->mean;
    const std::optional<Spread> values = spread_of(readings, &Reading::value);
    if (!values) return statistics;
    statistics.mean = values->mean;
    if (readings.size() > 1) statistics.stddev = std::sqrt(values->variance);
    // One estimate may be too high, so a mean that includes it is no lower bound.
    statistics.quality = Quality::kExact;
    for (const Quality quality : {Quality::kLowerBound, Quality::kEstimated})
        if (std::ranges::count(readings, quality, &Reading::quality) > 0)
            statistics.quality = quality;
    return statistics;
}

// Fills in the row's interval and verdict.
void judge(ComparedMetric& row, const Readings& earlier, const Readings& later) {
    const RunStatistics& before = row.before;
    const RunStatistics& after = row.after;
    if (!before.mean || !after.mean) return;
    const bool repeated = before.runs > 1 && after.runs > 1;
    if (repeated) {
        row.low = least_difference(later, earlier);
        if (const auto opposite = least_difference(earlier, later)) row.high = 0 - *opposite;
    }
    const bool bounds_apart =
        (before.high && after.low > *before.high) || (after.high && before.low > *after.high);
    const bool bounds_narrow =
        before.high && after.high &&
        (*before.high - before.low) + (*after.high - after.low) <= kNarrowBounds * *before.mean;

    if (row.low && *row.low > 0)
        row.verdict = Difference::kHigher;
    else if (row.high && *row.high < 0)
        row.verdict = Difference::kLower;
    else if (repeated)
        row.verdict = bounds_narrow ? Difference::kWithinNoise : Difference::kUnclear;
    else
        row.verdict = bounds_narrow || bounds_apart ? Difference::kOneRun : Difference::kUnclear;
}

bool is_local(Metric metric) {
    return metric == Metric::kLocalBytes || metric == Metric::kLocalRate ||
           metric == Metric::kLocalPerCpuSecond;
}

// Both sides are copies, in which a metric that only the other side has gets an empty list.
void add_rows(Comparison& comparison, const std::string& monitor, RunSeries::Metrics before,
              RunSeries::Metrics after) {
    // Local traffic is shown only where a side lacks the total, and never stands in for it.
    const auto lacks_total = [](const RunSeries::Metrics& side) {
        return !side.empty() && !side.contains(Metric::kTotalBytes);
    };
    const bool with_local = lacks_total(before) || lacks_total(after);
    for (const auto& [metric, readings] : after) before.try_emplace(metric);
    for (const auto& [metric, earlier] : before) {
        if (is_local(metric) && !with_local) continue;
        const Readings& later = after[metric];
        ComparedMetric row{monitor, metric, statistics_of(earlier), statistics_of(later)};
        judge(row, earlier, later);
        comparison.rows.push_back(std::move(row));
    }
}

}  // namespace

Result<> RunSeries::add_summary(const Sample& summary) {
    if (monitors_.size() >= kMaxMonitors && !monitors_.contains(summary.monitor))
        return fail_usage("it has more than {} monitors; choose some with --monitor", kMaxMonitors);
    monitors_.try_emplace(summary.monitor);

    // Lost records take CPU time and waits with them, though a summary has no bounds for those.
    const auto has_gap = [](const std::optional<Figure>& it) {
        return it && it->reason == Reason::kRecordsLost;
    };
    const bool lost = summary.cost.value_or(Cost{}).lost_records > 0 || has_gap(summary.total) ||
                      has_gap(summary.local);
    const auto counted = [&](uint64_t ns) {
        return lost ? as_lower_bound(Figure::exact(ns)) : Figure::exact(ns);
    };
    const auto add = [](std::optional<Figure>& sum, const std::optional<Figure>& part) {
        if (part) sum = sum ? *sum + *part : *part;
    };
    Sums& sums = current_[summary.monitor];
    add(sums.elapsed_ns,
        Figure::exact(std::max(summary.end_ns, summary.start_ns) - summary.start_ns));
    add(sums.busy_ns, counted(summary.busy_ns));
    if (summary.wait_ns) add(sums.wait_ns, counted(*summary.wait_ns));
    if (summary.wait_lengths) {
        if (!sums.wait_lengths) sums.wait_lengths.emplace();
        sums.wait_lengths->add(*summary.wait_lengths);
    }
    sums.lost_records = sums.lost_records || lost;
    add(sums.total, summary.total);
    add(sums.local, summary.local);
    if (summary.occupancy) sums.occupancy = static_cast<const Figure&>(*summary.occupancy);
    return {};
}

void RunSeries::end_run(bool cut_off) {
    runs_++;
    for (const auto& [name, sums] : current_) {
        Metrics& metrics = monitors_[name];
        const auto add_sum = [&](Metric metric, const std::optional<Figure>& sum) {
            if (sum) metrics[metric].push_back(reading_of(cut_off ? as_lower_bound(*sum) : *sum));
        };
        const auto add_rate = [&](Metric metric, const std::optional<Figure>& amount,
                                  const std::optional<Figure>& time_ns, double unit_ns = kSecond) {
            if (amount && time_ns) metrics[metric].push_back(per_time(*amount, *time_ns, unit_ns));
        };
        add_sum(Metric::kElapsed, sums.elapsed_ns);
        add_sum(Metric::kCpuTime, sums.busy_ns);
        add_sum(Metric::kWait, sums.wait_ns);
        if (const auto& lengths = sums.wait_lengths) {
            const Figure longest = Figure::exact(lengths->longest_ns);
            metrics[Metric::kWaitP99].push_back(reading_of(p99_of(*lengths)));
            add_sum(Metric::kLongestWait, sums.lost_records ? as_lower_bound(longest) : longest);
        }
        add_sum(Metric::kTotalBytes, sums.total);
        add_sum(Metric::kLocalBytes, sums.local);
        add_rate(Metric::kCpus, sums.busy_ns, sums.elapsed_ns, 1);
        add_rate(Metric::kTotalRate, sums.total, sums.elapsed_ns);
        add_rate(Metric::kLocalRate, sums.local, sums.elapsed_ns);
        add_rate(Metric::kTotalPerCpuSecond, sums.total, sums.busy_ns);
        add_rate(Metric::kLocalPerCpuSecond, sums.local, sums.busy_ns);
        if (sums.occupancy) metrics[Metric::kOccupancy].push_back(reading_of(*sums.occupancy));
    }
    current_.clear();
}

Comparison compare_runs(const RunSeries& before, const RunSeries& after, std::string earlier_name) {
    Comparison comparison{std::move(earlier_name), before.runs(), after.runs()};
    std::set<std::string> names;
    for (const RunSeries* side : {&before, &after})
        for (const auto& [name, metrics] : side->monitors()) names.insert(name);
    for (const std::string& name : names) {
        const auto metrics_in = [&](const RunSeries& side) {
            const auto found = side.monitors().find(name);
            return found == side.monitors().end() ? RunSeries::Metrics() : found->second;
        };
        add_rows(comparison, name, metrics_in(before), metrics_in(after));
    }
    return comparison;
}

}  // namespace rdt
