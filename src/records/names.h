// What the enumerations of records are called in every output. Released names never change.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "records/figure.h"
#include "records/request.h"

namespace rdt {

// Each list is in the order of its enumeration.
constexpr auto names_of(Quality /*tag*/) {
    return std::to_array<std::string_view>({"exact", "estimated", "lower_bound", "unavailable"});
}
static_assert(names_of(Quality{}).size() == static_cast<size_t>(Quality::kUnavailable) + 1);

constexpr auto names_of(TargetKind /*tag*/) {
    return std::to_array<std::string_view>(
        {"command", "process", "thread", "cgroup", "cpu", "system", "resctrl-group"});
}
static_assert(names_of(TargetKind{}).size() == static_cast<size_t>(TargetKind::kResctrlGroup) + 1);

constexpr auto names_of(Reason /*tag*/) {
    return std::to_array<std::string_view>({
        "",
        "read-skew",
        "residue",
        "multiplexed",
        "shared",
        "untagged",
        "displaced",
        "foreign-group",
        "parked",
        "late-attach",
        "rotated",
        "untracked",
        "group-removed",
        "domain-offline",
        "counter-fell",
        "counter-jumped",
        "counter-unavailable",
        "counter-unassigned",
        "counter-error",
        "records-lost",
        "msr-write",
        "unmounted",
        "no-pmu",
        "unsupported",
        "no-counters",
    });
}
static_assert(names_of(Reason{}).size() == static_cast<size_t>(Reason::kNoCounters) + 1);

template <class Enum>
constexpr std::string_view name_of(Enum value) {
    return names_of(value).at(static_cast<size_t>(value));
}

}  // namespace rdt
