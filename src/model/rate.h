// What a cell moves per nanosecond on a CPU, as far as its turns with an RMID have shown.
#pragma once

#include <algorithm>

#include "model/interval.h"

namespace rdt {

// The usual rate forgets over this time. Longer averages more bursts; shorter follows a workload
// that changes for good.
constexpr double kUsualMemoryNs = 30e9;
// The recent rate forgets over this time, so for a cell that takes turns it is the last turn's.
constexpr double kRecentMemoryNs = 0.3e9;

// Bytes and CPU time, in which the past fades. A reading that came early or late moves bytes from
// one bucket to the next, which leaves these sums as they should be.
struct FadingMean {
    PerCounter<double> bytes{};
    double ns = 0;

    [[nodiscard]] double per_ns(Counter counter) const { return ns > 0 ? bytes[counter] / ns : 0; }
    // Only one of the two counters may be in use.
    [[nodiscard]] double per_ns() const { return std::max(per_ns(kTotal), per_ns(kLocal)); }
};

// Whether cells whose last turn differed from their usual rate still differ in the next. It is
// learned across the machine, because one cell has too few turns.
class Persistence {
public:
    // Each deviation is between -1 and 1.
    void add(double before, double after);
    // The weight of a last turn against the usual rate. It leaves 0 once successive deviations
    // correlate by more than chance would, and reaches 1 when they correlate by 0.5.
    [[nodiscard]] double weight() const;

private:
    double covariance_ = 0;
    double variance_ = 0;
};

struct Rate {
    FadingMean recent;
    FadingMean usual;
    double deviation = 0;  // of the recent rate from the usual one
    uint64_t time_ns = 0;  // of the last measurement
    bool suspect = false;  // it shared a bucket that held far more than expected

    [[nodiscard]] bool known() const { return usual.ns > 0; }
    // From 0 to 1. A cell that is measured all the time is best described by its recent rate.
    [[nodiscard]] double recent_weight(const Persistence& persistence) const;
    [[nodiscard]] double expected(Counter counter, const Persistence& persistence) const;

    // Takes in a bucket that the cell had to itself.
    void measure(const PerCounter<double>& bytes, double ns, uint64_t now_ns,
                 Persistence& persistence);
};

}  // namespace rdt
