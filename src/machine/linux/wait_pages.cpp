#include "machine/linux/wait_pages.h"

#include <atomic>
#include <utility>

namespace rdt {

static_assert(sizeof(wait_entry) == 128, "an entry fills two cache lines");

WaitCharges WaitPages::take_ended(std::span<const ledger_cpu> cpus) {
    WaitCharges charges;
    for (size_t cpu = 0; cpu < cpus.size(); cpu++) empty(cpu, cpus[cpu].page ^ 1, charges);
    return charges;
}

WaitCharges WaitPages::take_open() {
    WaitCharges charges;
    empty(cpus_.size() - 1, 0, charges);
    return charges;
}

void WaitPages::empty(size_t writer, uint32_t side, WaitCharges& charges) {
    const size_t size = entries_.size() / cpus_.size() / 2;
    const auto used =
        entries_.subspan(((writer * 2) + side) * size, std::exchange(cpus_[writer].used[side], 0));
    if (!used.empty()) charges.pages.emplace_back(used);
    charges.lost += std::atomic_ref(cpus_[writer].lost).load();
}

std::optional<CpuQuota> describe_quota(
    const wait_holder& quota, uint64_t root_id,
    const std::function<std::optional<wait_task_group>(uint64_t address)>& describe) {
    constexpr uint64_t kNoQuota = UINT64_MAX;  // The kernel's RUNTIME_INF.
    const auto [address, cgroup_id] = quota.name;
    std::optional<wait_task_group> group = address == 0 ? std::nullopt : describe(address);
    if (!group || group->cgroup_id != cgroup_id || group->quota_ns == kNoQuota) return std::nullopt;
    CpuQuota found{.quota_ns = group->quota_ns, .period_ns = group->period_ns};
    if (group->hierarchy != 0) found.on_v1 = true;
    for (int depth = 0; depth < LEDGER_MAX_CGROUP_DEPTH; depth++) {
        if (!group) return std::nullopt;
        // Each hierarchy numbers its own cgroups, and `root_id` is of cgroup v2.
        if (group->parent == 0 || (!found.on_v1 && group->cgroup_id == root_id)) break;
        found.cgroup = group->name + (found.cgroup.empty() ? "" : "/" + found.cgroup);
        group = describe(group->parent);
    }
    // The groups above a live one are alive too, so if it still is, their names were all sound.
    group = describe(address);
    return group && group->cgroup_id == cgroup_id ? std::optional(found) : std::nullopt;
}

}  // namespace rdt
