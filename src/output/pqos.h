// The text, CSV and XML layouts of pqos.
#pragma once

#include <map>
#include <optional>

#include "output/format.h"

namespace rdt {

struct PqosLayout {
    enum class Type : uint8_t { kText, kCsv, kXml };
    struct Group {
        std::string label;  // its list, as it was typed
        Events events;
    };

    Type type = Type::kCsv;
    std::string null;       // in place of a figure that has no value
    bool percent = false;   // occupancy, of one L3
    bool by_cache = false;  // the largest occupancy first
    bool terminal = false;  // each interval replaces the last
    // By monitor. One that is not here goes by its target, and has every event of the run.
    std::map<std::string, Group> groups;
};

std::unique_ptr<Format> make_pqos(PqosLayout layout = {});

}  // namespace rdt
