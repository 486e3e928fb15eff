// Chooses the masks that give some services ways of their own. The steps of the experiment and the
// final plan both come from here, so both keep these rules:
//
//  - Every new mask is contiguous and has at least the hardware's minimum of ways.
//  - No class with members shares a service's own ways.
//  - Other classes only lose ways. Each keeps at least half, unless `max_ways` allows more, and it
//    keeps a way that devices do not write to.
//  - Another service's partition, an exclusive class and a pseudo-locked one keep all their ways.
//  - Every other value of a schemata stays as it was.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "records/sizing.h"

namespace rdt {

constexpr int kMostWays = 32;  // The kernel keeps a mask in 32 bits.

// What one service is to get. The maps are by L3, and each L3 is in at most one of them.
struct Grant {
    SizedService service;
    std::map<int, int> own_ways;
    // It is confined to this many ways. The rest of the machine still uses them.
    std::map<int, int> confined_ways;
};

struct Masks {
    // The whole schemata for each grant's class: that of its origin, with its new masks and caps.
    std::vector<Schemata> granted;
    // The existing classes that give ways up. A class that a service is alone in is not among them.
    std::vector<PlannedClass> narrowed;
};

// Returns the ways that a class may fill in an L3 with code or data, or 0 if it has none there.
uint64_t mask_in(const Schemata& schemata, int l3);

// Returns the name for a class that is made for this monitor. Kubernetes and goresctrl accept it.
std::string class_name_for(const std::string& monitor);

// Returns the class that is the service's to change, or null. That is its origin if it is alone
// there, or else an empty class that was made for it before.
const ResctrlClass* own_class(const CacheLayout& layout, const SizedService& service);

// Returns nothing if the rules leave no room.
std::optional<Masks> lay_out(const CacheLayout& layout, std::span<const Grant> grants,
                             std::optional<int> max_ways);

// Returns the most ways that lay_out() can give this service by itself, or 0 if there is no room.
int most_ways(const CacheLayout& layout, const SizedService& service, int l3,
              std::optional<int> max_ways);

}  // namespace rdt
