#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rdt {

enum class Verdict : uint8_t { kOk, kWarn, kFail };

constexpr auto names_of(Verdict /*tag*/) {
    return std::to_array<std::string_view>({"ok", "warn", "fail"});
}

// One line of `doctor`.
struct Check {
    std::string name;
    Verdict verdict = Verdict::kOk;
    std::string finding;
    std::string remedy;
};

inline bool ready(const std::vector<Check>& checks) {
    return std::ranges::count(checks, Verdict::kFail, &Check::verdict) == 0;
}

}  // namespace rdt
