#include "records/figure.h"

#include <algorithm>

namespace rdt {

Figure operator+(const Figure& a, const Figure& b) {
    Figure sum{.low = a.low + b.low, .reason = std::max(a.reason, b.reason)};
    if (a.high && b.high) sum.high = *a.high + *b.high;
    const uint64_t value = a.value.value_or(a.low) + b.value.value_or(b.low);
    // A part that was not measured must not turn into a zero.
    if ((!a.value && !b.value) || ((!a.value || !b.value) && value == 0)) return sum;
    sum.value = value;
    if (a.quality == Quality::kExact && b.quality == Quality::kExact)
        sum.quality = Quality::kExact;
    else if (value == sum.low &&
             (a.quality == Quality::kLowerBound || b.quality == Quality::kLowerBound))
        sum.quality = Quality::kLowerBound;
    else if (a.quality == Quality::kEstimated || b.quality == Quality::kEstimated)
        sum.quality = Quality::kEstimated;
    else
        sum.quality = Quality::kLowerBound;
    return sum;
}

}  // namespace rdt
