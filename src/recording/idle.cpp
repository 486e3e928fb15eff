#include "recording/idle.h"

#include <algorithm>
#include <utility>

#include "records/json.h"

namespace rdt {
namespace {

bool is_idle(const Sample& sample) {
    return !sample.summary && sample.enabled_ns == 0 && sample.wait_ns.value_or(0) == 0;
}

}  // namespace

void IdleOmitter::write(const Records& interval, const Write& write_line) {
    const Tick& tick = std::get<Tick>(interval.back());
    interval_++;
    for (const Record& record : interval) {
        const auto* sample = std::get_if<Sample>(&record);
        if (&record != &interval.back() && (sample == nullptr || !omit(*sample, tick, write_line)))
            write_line(to_json(record));
    }
    // If a monitor has no sample at all, the line would make one up for it.
    const bool all_sampled = std::ranges::all_of(
        monitors_, [&](const auto& it) { return it.second.sampled_in == interval_; });
    bool any_omitted = false;
    for (auto& [name, idle] : monitors_) {
        if (!std::exchange(idle.omitted, false)) continue;
        any_omitted = true;
        if (!all_sampled) write_line(to_json(idle.sample));
    }
    if (any_omitted && all_sampled) write_line(kIdleLine);
    write_line(to_json(interval.back()));
}

bool IdleOmitter::omit(const Sample& sample, const Tick& tick, const Write& write_line) {
    const auto found = monitors_.find(sample.monitor);
    if (found == monitors_.end()) {
        if (is_idle(sample)) monitors_[sample.monitor] = {sample, interval_};
        return false;
    }
    Idle& idle = found->second;
    // A reader restores a sample only if it is the monitor's one record in the interval.
    const bool first = std::exchange(idle.sampled_in, interval_) != interval_;
    if (std::exchange(idle.omitted, false)) write_line(to_json(idle.sample));
    if (sample.summary) monitors_.erase(found);
    if (!is_idle(sample)) return false;
    idle.sample.start_ns = tick.start_ns;
    idle.sample.end_ns = tick.end_ns;
    idle.omitted = first && idle.sample == sample;
    if (!idle.omitted) idle.sample = sample;
    return idle.omitted;
}

void IdleRestorer::note(const Record& record) {
    if (std::holds_alternative<Header>(record)) monitors_.clear();
    if (std::holds_alternative<Tick>(record)) interval_++;
    const auto* sample = std::get_if<Sample>(&record);
    if (sample == nullptr) return;
    if (sample->summary)
        monitors_.erase(sample->monitor);
    else if (is_idle(*sample))
        monitors_[sample->monitor] = {*sample, interval_};
    else if (const auto found = monitors_.find(sample->monitor); found != monitors_.end())
        found->second.sampled_in = interval_;
}

Records IdleRestorer::omitted_before(const Tick& tick) const {
    Records samples;
    samples.reserve(monitors_.size());
    for (const auto& [name, idle] : monitors_) {
        if (idle.sampled_in == interval_) continue;
        auto& sample = std::get<Sample>(samples.emplace_back(idle.sample));
        sample.start_ns = tick.start_ns;
        sample.end_ns = tick.end_ns;
    }
    return samples;
}

}  // namespace rdt
