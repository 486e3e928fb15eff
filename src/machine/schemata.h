// The text of a control group's `schemata` file, and the limits that it stands for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "records/records.h"

namespace rdt {

// By resource, such as "L3" or "MB", and by domain: the value as it is written.
using Schemata = std::map<std::string, std::map<int, std::string>>;

// The values of a line like "L3:0=ff;1=f0", by domain.
inline std::map<int, std::string> by_domain(std::string_view line) {
    std::map<int, std::string> values;
    for (const std::string_view item : split(line.substr(line.find(':') + 1), ";")) {
        const size_t equals = item.find('=');
        if (const auto id = parse_number(trim(item.substr(0, equals))))
            values[static_cast<int>(*id)] = trim(item.substr(equals + 1));
    }
    return values;
}

inline Schemata parse_schemata(std::string_view text) {
    Schemata schemata;
    for (const std::string_view line : split(text, "\n"))
        schemata[std::string(trim(line.substr(0, line.find(':'))))] = by_domain(line);
    return schemata;
}

// What a class may use in one L3 domain.
struct Allowance {
    double share = 0;  // of the cache; 0 without cache allocation
    std::optional<Cap> cap;
    std::string text;  // "L3=ff MB=50"
    bool operator==(const Allowance&) const = default;
};

}  // namespace rdt
