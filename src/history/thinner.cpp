#include "history/thinner.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "history/file.h"

namespace rdt {

bool ends_step(const Header& header, const Tick& tick, uint64_t step_ns) {
    const uint64_t ahead_ns = clock_offset(header) + (header.interval_ns / 2);
    return (tick.start_ns + ahead_ns) / step_ns != (tick.end_ns + ahead_ns) / step_ns;
}

size_t Thinner::HashOfOwner::operator()(const Owner& owner) const {
    size_t hash = 0;
    for (const std::string& name : owner.names) hash += std::hash<std::string>()(name);
    return hash;
}

void Thinner::add(const Records& interval) {
    for (const Record& record : interval) {
        if (const auto* sample = std::get_if<Sample>(&record)) {
            add_sample(*sample);
        } else if (const auto* owners = std::get_if<Owners>(&record)) {
            add_owners(*owners);
        } else if (const auto* tick = std::get_if<Tick>(&record)) {
            const uint64_t start_ns = tick_.value_or(*tick).start_ns;
            tick_ = *tick;
            tick_->start_ns = start_ns;
            tick_->interval_ns.reset();
        } else if (const auto* event = std::get_if<Event>(&record)) {
            if (event->kind != EventKind::kParked && event->kind != EventKind::kResumed)
                out_.push_back(record);
        }
    }
}

void Thinner::add_sample(const Sample& sample) {
    if (sample.summary) {
        if (const auto ended = places_.extract(sample.monitor)) end_sum(sums_[ended.mapped()]);
        out_.emplace_back(sample);
        return;
    }
    const auto [place, added] = places_.try_emplace(sample.monitor, sums_.size());
    if (added) sums_.push_back({{sample.monitor, sample.kind}});
    sums_[place->second].sum.add(sample);
}

void Thinner::add_owners(const Owners& owners) {
    for (const Owners::Share& share : owners.shares)
        add_cpu_time(held_[share.owner], {share.cpu, share.busy_ns});
}

void Thinner::end_sum(MonitorSum& it) {
    if (it.sum.empty()) return;
    Sample sample = std::exchange(it.sum, {}).summary(it.monitor, events_);
    sample.summary = false;
    out_.emplace_back(std::move(sample));
}

Records Thinner::take() {
    if (!tick_) return {};
    out_.reserve(out_.size() + places_.size() + 2);
    for (MonitorSum& it : sums_) end_sum(it);
    sums_.clear();
    places_.clear();
    Owners owners{tick_->start_ns, tick_->end_ns};
    for (const auto& [owner, times] : std::exchange(held_, {}))
        for (const CpuTime& time : times) owners.shares.push_back({time.cpu, owner, time.busy_ns});
    std::ranges::sort(owners.shares, [](const Owners::Share& a, const Owners::Share& b) {
        return std::tie(a.cpu, b.busy_ns, a.owner) < std::tie(b.cpu, a.busy_ns, b.owner);
    });
    if (!owners.shares.empty()) out_.emplace_back(std::move(owners));
    out_.emplace_back(*std::exchange(tick_, std::nullopt));
    return std::exchange(out_, {});
}

}  // namespace rdt
