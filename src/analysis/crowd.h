// Finds out whether a victim waits mostly behind many neighbours that are each of little account.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/finding.h"

namespace rdt {

// Shares are of all the victim's waiting behind neighbours.
struct Crowd {
    double share = 0;
    // What the names of most of them have before their last slash, if anything.
    std::string parent;
};

std::optional<Crowd> crowd_in(const Finding& finding);

double share_behind(const Finding& finding, const std::vector<std::string>& neighbours);

}  // namespace rdt
