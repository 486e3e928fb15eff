#include "analysis/history.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace rdt {
namespace {

constexpr size_t kMaxMoments = 512;
constexpr std::ptrdiff_t kRecent = 16;  // are never merged
constexpr double kSlightShareOfCache = 0.05;
constexpr double kUnknownCacheBytes = 32 << 20;

}  // namespace

void History::observe(const Record& record) {
    std::optional<Moment> moment = witness_.observe(record);
    if (!moment) return;
    if (!moments_.empty()) distances_.push_back(distance(moments_.back(), *moment));
    moments_.push_back(std::move(*moment));
    if (moments_.size() <= kMaxMoments) return;

    const auto nearest = std::min_element(distances_.begin(), distances_.end() - kRecent);
    const std::ptrdiff_t at = nearest - distances_.begin();
    distances_.erase(nearest);
    Moment& merged = moments_[at];
    merged.add(moments_[at + 1]);
    merged.keep_largest();
    moments_.erase(moments_.begin() + at + 1);
    if (at > 0) distances_[at - 1] = distance(moments_[at - 1], merged);
    distances_[at] = distance(merged, moments_[at + 1]);
}

// What merging them would add to the variance. The constant keeps flat stretches of equal length.
double History::distance(const Moment& a, const Moment& b) const {
    if (in_range(a) != in_range(b)) return std::numeric_limits<double>::infinity();
    const auto apart = [](double x, double y) { return std::pow(std::log(x / y), 2); };
    const double slight = slight_traffic(a);
    constexpr double kConstant = 1e-4;
    return (kConstant + apart(a.traffic.value() + slight, b.traffic.value() + slight) +
            apart(1 + a.wait.value() + a.taken.value(), 1 + b.wait.value() + b.taken.value()) +
            apart(1 + a.ipc.value(), 1 + b.ipc.value())) *
           a.seconds * b.seconds / (a.seconds + b.seconds);
}

bool History::in_range(const Moment& moment) const {
    const uint64_t start_ns = witness_.header().time_ns;
    const uint64_t middle_ns = moment.start_ns + ((moment.end_ns - moment.start_ns) / 2);
    const uint64_t offset_ns = std::max(middle_ns, start_ns) - start_ns;
    return offset_ns >= range_.from_ns && offset_ns <= range_.to_ns;
}

double History::cache_bytes() const {
    const std::vector<DomainInfo>& domains = witness_.header().domains;
    const bool known = !domains.empty() && domains.front().size_bytes > 0;
    return known ? static_cast<double>(domains.front().size_bytes) : kUnknownCacheBytes;
}

double History::slight_traffic(const Moment& moment) const {
    const auto step = static_cast<double>(witness_.header().unit_bytes.value_or(0));
    const double steps = moment.busy > 0 ? 2 * step * moment.intervals / moment.busy : 0;
    return std::max(kSlightShareOfCache * cache_bytes(), steps);
}

}  // namespace rdt
