#include "engine/domains.h"

#include <algorithm>

namespace rdt {
namespace {

std::vector<int> only_in(const std::vector<int>& a, const std::vector<int>& b) {
    std::vector<int> difference;
    std::ranges::set_difference(a, b, std::back_inserter(difference));
    return difference;
}

}  // namespace

std::vector<Event> Domains::update(const Topology& topology) {
    std::vector<int> online_l3;
    for (const DomainInfo& found : topology.domains) {
        auto known = std::ranges::find(domains_, found.l3, &DomainInfo::l3);
        if (known == domains_.end()) known = domains_.insert(known, found);
        *known = found;
        online_l3.push_back(found.l3);
        for (const int cpu : found.cpus) {
            of_cpu_.resize(std::max(of_cpu_.size(), static_cast<size_t>(cpu) + 1));
            of_cpu_[cpu] = static_cast<DomainId>(known - domains_.begin());
        }
    }

    std::vector<Event> events;
    for (const int cpu : only_in(online_, topology.online))
        events.push_back({.kind = EventKind::kCpuOffline,
                          .detail = fmt::format("CPU {} went offline", cpu),
                          .cpu = cpu});
    for (const int l3 : only_in(online_l3_, online_l3))
        events.push_back({.kind = EventKind::kDomainOffline,
                          .detail = fmt::format("L3 {} went offline with its last CPU", l3)});
    for (const int l3 : only_in(online_l3, online_l3_))
        events.push_back(
            {.kind = EventKind::kDomainOnline, .detail = fmt::format("L3 {} came online", l3)});
    for (const int cpu : only_in(topology.online, online_))
        events.push_back({.kind = EventKind::kCpuOnline,
                          .detail = fmt::format("CPU {} came online", cpu),
                          .cpu = cpu});
    online_ = topology.online;
    online_l3_ = std::move(online_l3);
    return events;
}

bool Domains::is_online(int cpu) const { return std::ranges::binary_search(online_, cpu); }

std::optional<DomainId> Domains::of_cpu(int cpu) const {
    return static_cast<size_t>(cpu) < of_cpu_.size() ? of_cpu_[cpu] : std::nullopt;
}

}  // namespace rdt
