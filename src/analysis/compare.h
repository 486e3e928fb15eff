// Compares the runs of two recordings, as before and after a change.
//
// Two things can make a difference between the means doubtful: runs vary from one to the next, and
// a figure may be known only within bounds. A difference counts only if it exceeds both together.
// The lower end of its confidence interval comes from Welch's t-test between the lower bounds of
// the later runs and the upper bounds of the earlier ones, and the upper end from the opposite
// pair. For exact figures that is the ordinary Welch interval.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "output/comparison.h"
#include "records/records.h"

namespace rdt {

// Collects each monitor's metrics from the summaries of one recording, run by run.
class RunSeries {
public:
    // One metric in one run.
    struct Reading {
        std::optional<double> value;
        double low = 0;
        std::optional<double> high;
        Quality quality = Quality::kUnavailable;
    };
    using Metrics = std::map<Metric, std::vector<Reading>>;

    // A monitor that ends and comes back within a run has several summaries, which are added up.
    // Fails once there are more than kMaxMonitors names.
    Result<> add_summary(const Sample& summary);
    // `cut_off` says that the run's end is missing, so that its sums are only lower bounds.
    void end_run(bool cut_off);

    [[nodiscard]] size_t runs() const { return runs_; }
    [[nodiscard]] const std::map<std::string, Metrics>& monitors() const { return monitors_; }

private:
    // A monitor's sums in the current run.
    struct Sums {
        std::optional<Figure> elapsed_ns;
        std::optional<Figure> busy_ns;
        std::optional<Figure> wait_ns;
        std::optional<Figure> total;
        std::optional<Figure> local;
        std::optional<Figure> occupancy;  // the last one, and not a sum
    };

    size_t runs_ = 0;
    std::map<std::string, Sums> current_;
    std::map<std::string, Metrics> monitors_;
};

Comparison compare_runs(const RunSeries& before, const RunSeries& after, std::string earlier_name);

}  // namespace rdt
