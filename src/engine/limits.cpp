// What the classes may use: their cache masks and their caps on bandwidth. They are only read.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.h"
#include "engine/steps.h"

namespace rdt {
namespace {

// The most that any of a sample's classes may use in one L3. If the monitor ran there, only the
// classes that it ran in count. Returns nothing if the limits of one of them are not known.
std::optional<Allowance> allowance_in(const State& state, const Locations& locations,
                                      const Sample& sample, DomainId domain) {
    const auto first = locations.classes.lower_bound({domain, ""});
    const bool ran = first != locations.classes.end() && first->first == domain;
    std::optional<Allowance> most;
    for (const std::string& name : sample.classes) {
        if (ran && !locations.classes.contains({domain, name})) continue;
        const auto limits = state.allowed.find(name);
        const int l3 = sample.domains[domain].l3;
        if (limits == state.allowed.end() || !limits->second.contains(l3)) return std::nullopt;
        const Allowance& it = limits->second.at(l3);
        if (!most) most = {it.share, it.cap};
        most->share = std::max(most->share, it.share);
        most->cap = most->cap && it.cap ? std::max(most->cap, it.cap) : std::nullopt;
    }
    return most;
}

// Under sub-NUMA clustering, a task fills only its own node's part of each way.
double share_of_nodes(const State& state, const Monitor& monitor, const Domain& domain) {
    if (state.features.nodes_per_l3 <= 1) return 1;
    uint64_t nodes = 0;
    for (const int cpu : domain.cpus) nodes |= node_bit(state.cpus[cpu]);
    const int used = std::popcount(nodes & monitor.nodes);
    return used == 0 ? 1 : std::min(1.0, static_cast<double>(used) / state.features.nodes_per_l3);
}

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

void follow_limits(State& state, Resctrl& resctrl) {
    auto before = std::exchange(state.allowed, {});
    for (const Group* group : state.groups.all()) {
        if (!group->is_control()) continue;
        const std::string name = group->name();
        for (const auto& [l3, now] : state.allowed[name] = resctrl.allowed(*group)) {
            const std::string& old = before[name][l3].text;
            if (old.empty() || old == now.text) continue;
            tell_all(state, {.kind = EventKind::kLimitChanged,
                             .detail = fmt::format("class {} went from {} to {} on L3 {}",
                                                   printable(name), old, now.text, l3),
                             .holder = printable(name)});
        }
    }
}

void add_limits(const State& state, const Monitor& monitor, const Locations& locations,
                Sample& sample) {
    double bytes = 0;
    bool known = state.mount.has_value();
    for (DomainId id = 0; id < sample.domains.size(); id++) {
        DomainUsage& usage = sample.domains[id];
        const std::optional<Allowance> allowance = allowance_in(state, locations, sample, id);
        if (allowance) usage.cap = allowance->cap;
        if (usage.enabled_ns == 0 && (!usage.occupancy || usage.occupancy->value.value_or(0) == 0))
            continue;
        const Domain& domain = state.domains[id];
        // resctrl shows no limits for an L3 that is offline, and such an L3 holds nothing.
        known = known && (allowance || !domain.online);
        if (allowance)
            bytes += allowance->share * share_of_nodes(state, monitor, domain) *
                     static_cast<double>(domain.size_bytes);
    }
    if (known && bytes > 0) sample.allowed_bytes = static_cast<uint64_t>(bytes);
    sample.cap = overall_cap(sample);
}

}  // namespace rdt
