// Describes the machine of a recording that has curves but no plan, as older versions wrote them.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/cache_plan.h"
#include "analysis/masks.h"

namespace rdt {
namespace {

// Servers have at least eight classes, and one of them is the default.
constexpr int kFreeClasses = 7;

double way_bytes(const Curve& curve) {
    for (const Curve::Point& it : curve.points)
        if (it.ways > 0 && it.bytes > 0) return static_cast<double>(it.bytes) / it.ways;
    return 0;
}

// The L3's size gives its ways. Without it, there was at least one more than was tried.
int ways_of(const Header& header, const Curve& curve) {
    double tried = 0;
    for (const Curve::Point& it : curve.points) tried = std::max<double>(tried, it.ways);
    double ways = curve.all_ways ? *curve.all_ways : tried + 1;
    const auto domain = std::ranges::find(header.domains, curve.l3, &DomainInfo::l3);
    if (!curve.all_ways && domain != header.domains.end() && domain->size_bytes > 0 &&
        way_bytes(curve) > 0)
        ways = std::round(static_cast<double>(domain->size_bytes) / way_bytes(curve));
    return static_cast<int>(std::clamp<double>(std::max(ways, tried), 1, kMostWays));
}

CacheLayout layout_of(const Header& header, std::span<const Curve> curves) {
    CacheLayout layout{.l3_resources = {"L3"},
                       .min_ways = kMostWays,
                       .free_classes = kFreeClasses,
                       .assumed = true};
    std::map<int, uint64_t> bytes;  // The size of a way, by L3.
    for (const Curve& curve : curves) {
        layout.ways = std::max(layout.ways, ways_of(header, curve));
        bytes[curve.l3] = static_cast<uint64_t>(std::min(way_bytes(curve), 1e18));
        // The experiment starts from the fewest ways that the hardware allows.
        for (const Curve::Point& it : curve.points)
            layout.min_ways = std::min(layout.min_ways, std::max(it.ways, 1));
        if (curve.schemata.value_or("").starts_with("L3CODE"))
            layout.l3_resources = {"L3CODE", "L3DATA"};
    }
    for (const DomainInfo& it : header.domains)
        bytes.try_emplace(it.l3, it.size_bytes / static_cast<uint64_t>(std::max(layout.ways, 1)));

    ResctrlClass& only = layout.classes.emplace_back(ResctrlClass{.has_tasks = true});
    for (const auto& [l3, way] : bytes) {
        layout.l3s.push_back({.id = l3, .way_bytes = way});
        for (const std::string& resource : layout.l3_resources)
            only.schemata[resource][l3] = fmt::format("{:x}", (uint64_t{1} << layout.ways) - 1);
    }
    return layout;
}

// A monitor that the recording does not describe is taken for the cgroup of that name.
SizedService service_of(const std::string& name, std::span<const MonitorInfo> monitors) {
    const bool is_unit = name.ends_with(".service") && name.find('/') == std::string::npos;
    SizedService service{.monitor = {.name = name,
                                     .kind = TargetKind::kCgroup,
                                     .target = is_unit ? "system.slice/" + name : name}};
    for (const MonitorInfo& it : monitors)
        if (it.name == name) service.monitor = it;
    if (service.monitor.kind == TargetKind::kCgroup) service.cgroups = {service.monitor.target};
    return service;
}

}  // namespace

CachePlan assume_plan(const Header& header, std::span<const MonitorInfo> monitors,
                      std::span<const Curve> curves) {
    CachePlan plan{.layout = layout_of(header, curves)};
    for (const Curve& curve : curves) {
        const auto is_its = [&](const SizedService& it) {
            return it.monitor.name == curve.monitor;
        };
        if (std::ranges::none_of(plan.services, is_its))
            plan.services.push_back(service_of(curve.monitor, monitors));
        plan.limits.max_slowdown = curve.max_slowdown.value_or(plan.limits.max_slowdown);
    }
    return plan;
}

}  // namespace rdt
