// A run beside an earlier one, as before and after a change.
#pragma once

#include <map>

#include "output/format.h"

namespace rdt {

struct Baseline {
    std::string name;                         // printable
    std::map<std::string, Sample> summaries;  // of a monitor with several lives, the longest
};

std::unique_ptr<Format> make_comparison(Baseline before);

// Keeps a summary unless that monitor has a longer one already. Fails past kMaxMonitors.
bool keep_longest(std::map<std::string, Sample>& summaries, const Sample& summary);

}  // namespace rdt
