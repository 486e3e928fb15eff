#include "engine/class_limits.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.h"

namespace rdt {
namespace {

// Each domain enforces its own cap, so caps in bytes add up.
std::optional<Cap> overall_cap(const Sample& sample) {
    Cap whole;
    for (const DomainUsage& usage : sample.domains) {
        if (usage.busy_ns == 0) continue;
        if (!usage.cap) return std::nullopt;
        whole.percent = std::max(whole.percent, usage.cap->percent);
        if (usage.cap->bytes_per_second)
            whole.bytes_per_second =
                whole.bytes_per_second.value_or(0) + *usage.cap->bytes_per_second;
    }
    return whole == Cap{} ? std::nullopt : std::optional(whole);
}

}  // namespace

void ClassLimits::update() {
    const bool new_class = classes_seen_ != tracker_.classes_seen();
    if (!tracker_.mounted() || (!new_class && time_.now_ns() < updated_ns_ + kSecond)) return;
    classes_seen_ = tracker_.classes_seen();
    updated_ns_ = time_.now_ns();
    auto before = std::exchange(allowed_, {});
    for (const Group* group : groups_.all()) {
        if (!group->is_control()) continue;
        const std::string name = group->name();
        for (const auto& [l3, now] : allowed_[name] = resctrl_.allowed(*group)) {
            const std::string& old = before[name][l3].text;
            if (old.empty() || old == now.text) continue;
            monitors_.notify_all({.kind = EventKind::kLimitChanged,
                                  .detail = fmt::format("class {} went from {} to {} on L3 {}",
                                                        printable(name), old, now.text, l3),
                                  .holder = printable(name)});
        }
    }
}

// The most that any of a sample's classes may use in one L3. If the monitor ran there, only the
// classes that it ran in count. Returns nothing if the limits of one of them are not known.
std::optional<Allowance> ClassLimits::allowance_in(DomainId domain,
                                                   const Locations& locations) const {
    const auto first = locations.classes.lower_bound({domain, ""});
    const bool ran = first != locations.classes.end() && first->first == domain;
    const int l3 = cpus_.domains()[domain].l3;
    std::optional<Allowance> most;
    for (const std::string& name : locations.class_names) {
        if (ran && !locations.classes.contains({domain, name})) continue;
        const auto limits = allowed_.find(name);
        if (limits == allowed_.end() || !limits->second.contains(l3)) return std::nullopt;
        const Allowance& it = limits->second.at(l3);
        if (!most) most = {it.share, it.cap};
        most->share = std::max(most->share, it.share);
        most->mask |= it.mask;
        most->cap = most->cap && it.cap ? std::max(most->cap, it.cap) : std::nullopt;
    }
    return most;
}

// Under sub-NUMA clustering, a task fills only its own node's part of each way.
double ClassLimits::share_of_nodes(const Monitor& monitor, const DomainInfo& domain) const {
    const uint32_t nodes_per_l3 = tracker_.features().nodes_per_l3;
    if (nodes_per_l3 <= 1) return 1;
    uint64_t nodes = 0;
    for (const int cpu : domain.cpus) nodes |= cpus_[cpu].node_bit();
    const int used = std::popcount(nodes & monitor.nodes);
    return used == 0 ? 1 : std::min(1.0, static_cast<double>(used) / nodes_per_l3);
}

void ClassLimits::add_to(Sample& sample, const Monitor& monitor, const Locations& locations) const {
    double bytes = 0;
    bool known = tracker_.mounted();
    const bool wants_masks = monitors_.run(monitor.run).request.cpu_times;
    DomainId id = 0;
    for (DomainUsage& usage : sample.domains) {
        while (cpus_.domains().at(id).l3 != usage.l3) id++;  // An abridged sample leaves some out.
        const std::optional<Allowance> allowance = allowance_in(id, locations);
        if (allowance) usage.cap = allowance->cap;
        if (allowance && allowance->mask != 0 && wants_masks) usage.mask = allowance->mask;
        if (usage.enabled_ns == 0 && (!usage.occupancy || usage.occupancy->value.value_or(0) == 0))
            continue;
        const DomainInfo& domain = cpus_.domains()[id];
        // resctrl shows no limits for an L3 that is offline, and such an L3 holds nothing.
        known = known && (allowance || !cpus_.domain_is_online(id));
        if (allowance)
            bytes += allowance->share * share_of_nodes(monitor, domain) *
                     static_cast<double>(domain.size_bytes);
    }
    if (known && bytes > 0) sample.allowed_bytes = static_cast<uint64_t>(bytes);
    sample.cap = overall_cap(sample);
}

}  // namespace rdt
