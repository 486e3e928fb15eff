// Divides a run into the times at which a victim was harmed and its baseline, which is the best
// state that it was clearly in. "Clearly" is judged against the noise of the same run.
#pragma once

#include <optional>
#include <vector>

#include "analysis/history.h"

namespace rdt {

// One figure for each of a history's intervals. It is absent where it is not known.
using Series = std::vector<std::optional<double>>;

Series series_of(const History& history, Ratio IntervalStats::* field);
// Turns a figure that falls with harm into one that rises.
Series minus_log(Series figure);

// These cover the whole run, whatever range the question is about.
struct Episode {
    Selection harmed;
    // This leaves out the intervals next to harmed ones, if enough remain. They are partly harmed.
    Selection baseline;
};

// Finds the times at which a figure was higher than in its lowest state by `least_rise` or more.
std::optional<Episode> find_change(const History& history, const Series& figure, double least_rise);

// Finds the moment from which a figure was higher by `least_rise` on average, for `least_seconds`
// or more and until the end of the run. Unlike find_change(), it allows the two states to overlap.
std::optional<Episode> find_step(const History& history, const Series& figure, double least_rise,
                                 double least_seconds);

// Takes the times at which a figure was at most `top` as the baseline, if there are enough of them.
std::optional<Episode> find_lulls(const History& history, const Series& figure, double top);

// Finds the times at which a pressure on the victim was higher by `least_rise` or more, and tests
// whether `response` was higher then too, and began to be when the pressure did. A neighbour's load
// changes far more sharply than its effect does, so this finds much milder harm than find_change().
std::optional<Episode> find_response(const History& history, const Series& pressure,
                                     double least_rise, const Series& response);

// Returns the mean of a figure over some intervals, weighted by the victim's CPU time.
double mean_of(const History& history, const Series& figure, const Selection& chosen);

// By how much the variance of a mean exceeds that of independent values, when each residual
// resembles the one before it. A load that wanders slowly gives fewer facts than it has intervals.
double variance_inflation(const std::vector<double>& residuals);

}  // namespace rdt
