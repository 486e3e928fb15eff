// What the classes may use: their cache masks and their caps on bandwidth. They are only read.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "engine/steps.h"

namespace rdt {
namespace {

// The loosest cap of `classes` in one domain, unless one of them has none.
std::optional<Cap> cap_in(const State& state, const std::vector<std::string>& classes, int l3) {
    std::optional<Cap> loosest;
    for (const std::string& name : classes) {
        const auto limits = state.allowed.find(name);
        if (limits == state.allowed.end() || !limits->second.contains(l3)) return {};
        const std::optional<Cap>& cap = limits->second.at(l3).cap;
        if (!cap) return {};
        loosest = std::max(loosest, cap);
    }
    return loosest;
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

// Each domain enforces its own cap, so caps in bytes add up.
void add_caps(const State& state, Sample& sample) {
    Cap whole;
    bool capped = sample.busy_ns > 0;
    for (DomainUsage& usage : sample.domains) {
        usage.cap = cap_in(state, sample.classes, usage.l3);
        if (usage.busy_ns == 0) continue;
        capped = capped && usage.cap;
        if (!usage.cap) continue;
        whole.percent = std::max(whole.percent, usage.cap->percent);
        if (usage.cap->bytes_per_second)
            whole.bytes_per_second =
                whole.bytes_per_second.value_or(0) + *usage.cap->bytes_per_second;
    }
    if (capped && whole != Cap{}) sample.cap = whole;
}

}  // namespace rdt
