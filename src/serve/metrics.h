#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "serve/totals.h"

namespace rdt {

// Every metric that `serve` exports. A figure that is null now has no series.
std::vector<prometheus::MetricFamily> metrics_of(const Totals& totals);

}  // namespace rdt
