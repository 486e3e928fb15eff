// Ratios of a sample's core counters; none unless both counters have values.
#pragma once

#include <optional>
#include <string>

#include "records/records.h"

namespace rdt {

inline std::optional<double> core_ratio(const Sample& sample, const std::string& counted,
                                        const std::string& per, double scale) {
    const auto above = sample.core.find(counted);
    const auto below = sample.core.find(per);
    if (above == sample.core.end() || below == sample.core.end()) return {};
    const auto& dividend = above->second.value;
    const uint64_t divisor = below->second.value.value_or(0);
    if (!dividend || divisor == 0) return {};
    return scale * static_cast<double>(*dividend) / static_cast<double>(divisor);
}

inline std::optional<double> instructions_per_cycle(const Sample& sample) {
    return core_ratio(sample, "instructions", "cycles", 1);
}

inline std::optional<double> misses_per_kilo_instruction(const Sample& sample) {
    return core_ratio(sample, "cache-misses", "instructions", 1000);
}

}  // namespace rdt
