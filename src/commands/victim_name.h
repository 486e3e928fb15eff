// Finds the monitor of a recording that a user means by a name, or suggests another name.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "records/records.h"

namespace rdt {

using MonitorsByName = std::map<std::string, MonitorInfo>;

// Returns the monitors that `typed` names in the most exact way in which it names any.
std::vector<std::string> monitors_named(const MonitorsByName& monitors, const std::string& typed);

// If no monitor that `typed` names is known yet, it is taken for a cgroup which appears later.
Result<std::string> victim_in(const Header& header, MonitorsByName monitors,
                              const std::string& typed);

// Remembers the names of a recording's monitors, to suggest one in place of a name that it lacks.
class NameHints {
public:
    void observe(const Record& record);
    [[nodiscard]] Result<> added_to(Result<> found, const std::string& victim) const;

private:
    void add(const std::string& name);

    std::set<std::string> names_;
    size_t bytes_ = 0;
};

}  // namespace rdt
