#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rdt {

enum class Grade : uint8_t { kOk, kWarn, kFail };

constexpr auto names_of(Grade /*tag*/) {
    return std::to_array<std::string_view>({"ok", "warn", "fail"});
}

// One line of `doctor`.
struct Check {
    std::string name;
    Grade verdict = Grade::kOk;
    std::string finding;
    std::string remedy;
    std::string expected;     // in the self-test, where the finding is what was observed
    bool impersonal = false;  // its text can name no host, user, path, task or group
};

// As `doctor` prints it, with the last newline.
std::string format_check(const Check& check);

inline bool ready(const std::vector<Check>& checks) {
    return std::ranges::count(checks, Grade::kFail, &Check::verdict) == 0;
}

}  // namespace rdt
