#include "engine/roster.h"

#include <algorithm>

#include "base/clock.h"

namespace rdt {

Priority Monitor::priority() const {
    const Events& events = run->request.events;
    if (info.pinned) return Priority::kPinned;
    return events.total || events.local || events.remote ? Priority::kShares : Priority::kKeeps;
}

Monitor& Roster::add(Monitor monitor) {
    if (free_.empty()) {
        free_.push_back(static_cast<MonitorId>(by_id_.size()));
        by_id_.emplace_back();
    }
    const MonitorId id = monitor.id = free_.back();
    free_.pop_back();
    // "(other)" stays last.
    std::vector<MonitorId>& order = monitor.run->monitors;
    order.insert(order.end() - (!order.empty() && (*this)[order.back()].remainder ? 1 : 0), id);
    by_id_[id] = std::make_unique<Monitor>(std::move(monitor));
    return *all_.emplace_back(by_id_[id].get());
}

void Roster::remove(const Monitors& monitors) {
    const auto gone = [&](MonitorId id) { return std::ranges::binary_search(monitors, id); };
    for (auto& [id, run] : runs) std::erase_if(run.monitors, gone);
    std::erase_if(all_, [&](const Monitor* monitor) { return gone(monitor->id); });
    for (const MonitorId id : monitors) {
        by_id_[id].reset();
        free_.push_back(id);
    }
}

bool Roster::any_unstarted() const {
    return std::ranges::any_of(all_, [](const Monitor* monitor) { return monitor->start_ns == 0; });
}

std::string Roster::names(std::span<const MonitorId> monitors) const {
    std::string names;
    for (const MonitorId id : monitors) names += (names.empty() ? "" : "+") + (*this)[id].info.name;
    return names;
}

void Roster::tell(std::span<const MonitorId> monitors, Event event) const {
    if (event.time_ns == 0) event.time_ns = now_ns();
    for (const MonitorId id : monitors) {
        event.monitor = (*this)[id].info.name;
        (*this)[id].run->outbox.emplace_back(event);
    }
}

void Roster::tell_all(Event event) {
    event.time_ns = now_ns();
    for (auto& [id, run] : runs) run.outbox.emplace_back(event);
}

}  // namespace rdt
