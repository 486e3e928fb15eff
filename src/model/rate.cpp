#include "model/rate.h"

#include <cmath>
#include <utility>

namespace rdt {
namespace {

double deviation_of(double per_ns, double usual) {
    return per_ns + usual > 0 ? (per_ns - usual) / (per_ns + usual) : 0;
}

void add_to(FadingMean& mean, const PerCounter<double>& bytes, double ns, double kept) {
    mean.ns = (mean.ns * kept) + ns;
    for (const Counter counter : kBandwidth)
        mean.bytes[counter] = (mean.bytes[counter] * kept) + bytes[counter];
}

}  // namespace

void Persistence::add(double before, double after) {
    constexpr double kKept = 0.999;  // so it rests on the last thousand turns or so
    covariance_ = (kKept * covariance_) + (before * after);
    variance_ = (kKept * variance_) + (before * before);
}

double Persistence::weight() const {
    constexpr double kChance = 0.15;
    constexpr double kFull = 0.5;
    if (variance_ <= 0) return 0;
    return std::clamp(((covariance_ / variance_) - kChance) / (kFull - kChance), 0.0, 1.0);
}

double Rate::recent_weight(const Persistence& persistence) const {
    // The recent rate of a cell that has long waited has faded to nothing.
    if (recent.ns <= 0) return 0;
    return std::clamp(recent.ns / kRecentMemoryNs, persistence.weight(), 1.0);
}

double Rate::expected(Counter counter, const Persistence& persistence) const {
    return std::lerp(usual.per_ns(counter), recent.per_ns(counter), recent_weight(persistence));
}

void Rate::measure(const PerCounter<double>& bytes, double ns, uint64_t now_ns,
                   Persistence& persistence) {
    // Bytes without time came late, and belong to the measurement before.
    const auto age_ns = ns > 0 ? static_cast<double>(now_ns - std::exchange(time_ns, now_ns)) : 0;
    if (known() && age_ns > kRecentMemoryNs)
        persistence.add(deviation, deviation_of(std::ranges::max(bytes) / ns, usual.per_ns()));
    add_to(recent, bytes, ns, std::exp(-age_ns / kRecentMemoryNs));
    add_to(usual, bytes, ns, std::exp(-age_ns / kUsualMemoryNs));
    deviation = deviation_of(recent.per_ns(), usual.per_ns());
    suspect = false;
}

}  // namespace rdt
