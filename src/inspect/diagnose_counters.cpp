// The checks of what the counters mean on this machine.
#include <fmt/format.h>

#include "inspect/diagnose.h"
#include "machine/linux/hardware.h"

namespace rdt {
namespace {

using enum Grade;

Check check_sub_numa(const Facts& facts, const ResctrlFeatures& features) {
    if (!features.sub_numa_misread)
        return {"sub-numa", kOk,
                fmt::format("each L3 is {} NUMA nodes, and the kernel knows; a task fills only its "
                            "node's part of a mask",
                            features.nodes_per_l3)};
    return {"sub-numa", kFail,
            fmt::format("each L3 is {} NUMA nodes, and this kernel misreads such counters, so "
                        "every figure will be null",
                        features.nodes_per_l3),
            facts.processor.is_skylake_server()
                ? "turn SNC off in the firmware; no kernel supports it on this processor"
                : "boot Linux 6.11 or later, as recent as the processor, or turn SNC off in the "
                  "firmware"};
}

Check redefined(const std::string& event, const std::set<uint32_t>& kinds, uint32_t usual,
                bool assignable) {
    return {"event-config", kWarn,
            fmt::format("{} counts the kinds of traffic {:#x}, not {:#x}, so it and remote will be "
                        "null",
                        event, fmt::join(kinds, " and "), usual),
            assignable ? fmt::format("write {} to info/L3_MON/event_configs/{}/event_filter",
                                     event_filter(usual), event)
                       : fmt::format("for each L3, write ID={:#x} to info/L3_MON/{}_config", usual,
                                     event)};
}

std::string meaning_of_remote(const Facts& facts, const ResctrlFeatures& features) {
    if (!features.remote_is_difference)
        return fmt::format(
            "total counts write-backs and local does not, so their difference is only an upper "
            "bound, and REMOTE is null{}",
            facts.numa_nodes == 1 ? "; with one NUMA node, no memory is remote" : "");
    if (facts.numa_nodes == 1)
        return "there is one NUMA node, so REMOTE should be near 0, unless the firmware "
               "interleaves "
               "the memory of several packages";
    return fmt::format("total minus local is the traffic to other NUMA nodes{}",
                       features.nodes_per_l3 > 1 ? ", which may share the package" : "");
}

}  // namespace

std::vector<Check> diagnose_counters(const Facts& facts) {
    const ResctrlFeatures& features = facts.resctrl ? facts.resctrl->features : facts.foreseen;
    std::vector<Check> checks{
        {"unit", kOk, fmt::format("counters move in steps of {} bytes", features.unit_bytes)}};
    if (features.nodes_per_l3 > 1) checks.push_back(check_sub_numa(facts, features));
    if (facts.resctrl && features.total_redefined)
        checks.push_back(redefined("mbm_total_bytes", facts.resctrl->total_kinds, kUsualTotalKinds,
                                   features.assignable));
    if (facts.resctrl && features.local_redefined)
        checks.push_back(redefined("mbm_local_bytes", facts.resctrl->local_kinds, kUsualLocalKinds,
                                   features.assignable));
    if (features.total && features.local && !features.total_redefined &&
        !features.local_redefined && !features.sub_numa_misread)
        checks.push_back({"remote", kOk, meaning_of_remote(facts, features)});
    for (Check& check : checks) check.impersonal = true;
    return checks;
}

}  // namespace rdt
