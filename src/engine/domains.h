// Every L3 domain that has been online, and which CPUs are online now.
#pragma once

#include <vector>

#include "base/result.h"
#include "machine/linux/topology.h"
#include "model/interval.h"
#include "records/records.h"

namespace rdt {

class Domains {
public:
    // Returns what changed, as events.
    std::vector<Event> update(const Topology& topology);

    [[nodiscard]] const std::vector<DomainInfo>& all() const { return domains_; }
    [[nodiscard]] size_t size() const { return domains_.size(); }
    [[nodiscard]] const std::vector<int>& online() const { return online_; }
    [[nodiscard]] bool is_online(int cpu) const;
    // Nothing for a CPU that has never been online.
    [[nodiscard]] std::optional<DomainId> of_cpu(int cpu) const;

private:
    std::vector<DomainInfo> domains_;
    std::vector<int> online_;
    std::vector<int> online_l3_;
    std::vector<std::optional<DomainId>> of_cpu_;
};

}  // namespace rdt
