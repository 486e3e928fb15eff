// Puts back the L3s that a server's own samples leave out, so that no output has to know of that.
//
// A monitor has never run in such an L3 since the server started, so it has no time and no traffic
// there. It may have cache lines from before, which only the bound on its whole occupancy allows
// for.
#pragma once

#include <span>
#include <string_view>

#include "records/records.h"

namespace rdt {

// This line follows the header of a recording whose samples may leave out L3s.
constexpr std::string_view kAbridgedLine = R"({"type":"abridged"})";

void restore_unused_l3s(Sample& sample, std::span<const DomainInfo> l3s);

}  // namespace rdt
