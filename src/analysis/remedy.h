// Chooses the settings that would reduce a victim's harm, with their values. Nothing here changes
// the machine; output/remedy_text.h turns a remedy into a command for the user to run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/collector.h"
#include "analysis/finding.h"

namespace rdt {

// Cgroups are given as paths from the root of the hierarchy, and amounts of CPU time in CPUs.

// A weight counts only among siblings. So `cgroup` is the victim or that ancestor of it which is a
// sibling of the culprit, or of one of the culprit's ancestors.
struct RaiseWeight {
    std::string cgroup;
    std::optional<uint32_t> from;
    uint32_t to = 0;
    bool of_ancestor = false;
    bool needs_controller = false;  // The cpu controller may be off for this cgroup.
    bool operator==(const RaiseWeight&) const = default;
};

// Raises the quota that throttles the victim, or puts one on a culprit.
struct SetQuota {
    std::string cgroup;
    double cpus = 0;
    uint64_t period_ns = 0;
    std::optional<std::string> culprit;
    bool needs_controller = false;
    bool on_v1 = false;
    bool operator==(const SetQuota&) const = default;
};

// The kubelet owns a pod's cgroups, so the change is made through the Kubernetes API.
struct ResizePod {
    std::string pod_namespace;
    std::string pod;
    std::optional<std::string> container;
    std::optional<double> request;
    std::optional<double> limit;
    bool operator==(const ResizePod&) const = default;
};

// A task that no monitor covers is given as a monitor of kind kComm.
struct MoveCulprit {
    MonitorInfo culprit;
    std::vector<int> cpus;
    bool operator==(const MoveCulprit&) const = default;
};

using Remedy = std::variant<RaiseWeight, SetQuota, ResizePod, MoveCulprit>;

// Returns nothing where no setting is sure to help.
std::vector<Remedy> remedies_for(const Collector& collector, const Finding& finding,
                                 const Verdict& verdict);

// What a pod that is a culprit asked Kubernetes for, and what it used, in CPUs.
struct PodShare {
    std::string monitor;
    double request = 0;  // This is 0 if it has none.
    double used = 0;
    bool exceeded = false;
};

// Covers the culprits of waiting that are whole pods, and whose CPU weight is known.
std::vector<PodShare> pod_shares(const Collector& collector, const Finding& finding);

}  // namespace rdt
