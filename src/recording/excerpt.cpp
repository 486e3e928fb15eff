#include "recording/excerpt.h"

#include <algorithm>
#include <utility>

#include "output/format.h"

namespace rdt {
namespace {

void extend(std::optional<Tick>& span, uint64_t start_ns, uint64_t end_ns) {
    if (!span) span = Tick{.start_ns = start_ns};
    span->start_ns = std::min(span->start_ns, start_ns);
    span->end_ns = std::max(span->end_ns, end_ns);
}

// A monitor must be announced before its first sample.
void announce(std::optional<Event>& added, Records& out) {
    if (added) out.emplace_back(std::move(*added));
    added.reset();
}

}  // namespace

uint64_t Excerpt::offset_of(uint64_t time_ns) const {
    return std::max(time_ns, header_.time_ns) - header_.time_ns;
}

bool Excerpt::covers(uint64_t time_ns) const {
    return offset_of(time_ns) >= range_.from_ns && offset_of(time_ns) <= range_.to_ns;
}

bool Excerpt::covers_interval(uint64_t start_ns, uint64_t end_ns) const {
    return range_.has_interval(offset_of(start_ns), offset_of(std::max(start_ns, end_ns)));
}

Excerpt::Life& Excerpt::begin_life(const MonitorInfo& info, uint64_t start_ns) {
    return lives_[info.name] = {.info = info, .order = lives_begun_++, .next_ns = start_ns};
}

// A monitor's samples follow each other without a break, so any time between them had samples
// which the file lacks. They matter if one of them may have had its middle in the range.
void Excerpt::add_gap(Life& life, uint64_t start_ns, uint64_t end_ns) const {
    const uint64_t from = offset_of(start_ns);
    const uint64_t to = offset_of(end_ns);
    if (to <= from || header_.interval_ns == 0) return;
    const uint64_t half_ns = std::min(header_.interval_ns, to - from) / 2;
    if (to - half_ns < range_.from_ns || from + half_ns > range_.to_ns) return;
    life.sum.add_gap(header_.time_ns + std::max(from, range_.from_ns),
                     header_.time_ns + std::min(to, range_.to_ns));
}

void Excerpt::summarize(Life& life, uint64_t end_ns, Records& out) const {
    if (life.sum.empty()) return;
    Sample summary = life.sum.summary(life.info, header_.events);
    // A process's samples can go on after it last ran, which must not dilute its rates.
    if (end_ns > summary.start_ns) summary.end_ns = std::min(summary.end_ns, end_ns);
    summary.cost = span_.value_or(Tick{}).cost;
    announce(life.announcement, out);
    out.emplace_back(std::move(summary));
}

bool Excerpt::keep(const Header& header) {
    header_ = header;
    latest_ns_ = header.time_ns;
    for (const MonitorInfo& monitor : header.monitors) begin_life(monitor, header.time_ns);
    return true;
}

bool Excerpt::keep(const Tick& tick) {
    if (tick.start_ns < latest_ns_ && tick.end_ns <= latest_ns_) return false;
    latest_ns_ = std::max(latest_ns_, tick.end_ns);
    if (!unfinished_ && !covers_interval(tick.start_ns, tick.end_ns)) return false;
    const uint64_t start_ns = span_.value_or(tick).start_ns;
    span_ = tick;
    span_->start_ns = std::min(start_ns, tick.start_ns);
    span_->interval_ns.reset();
    unfinished_.reset();
    return true;
}

bool Excerpt::keep(const Event& event) {
    if (event.added && !lives_.contains(event.added->name)) {
        Life& life = begin_life(*event.added, event.time_ns);
        if (!covers(event.time_ns)) life.announcement = event;
    }
    return covers(event.time_ns);
}

bool Excerpt::keep_sample(const Sample& sample, Records& out) {
    const auto found = lives_.find(sample.monitor);
    const bool alive = found != lives_.end();
    const bool repeated =
        alive ? found->second.first_ns &&
                    (sample.start_ns < found->second.next_ns || sample.end_ns < sample.start_ns)
              : sample.start_ns < latest_ns_ && sample.end_ns <= latest_ns_;
    if (repeated) {
        ++repeats_;
        return false;
    }
    // Nothing announces (other), which is there from the start.
    Life& life = alive ? found->second : begin_life({sample.monitor, sample.kind}, header_.time_ns);
    if (!life.first_ns) life.first_ns = std::min(life.next_ns, sample.start_ns);
    add_gap(life, life.next_ns, sample.start_ns);
    life.next_ns = sample.end_ns;
    if (!covers_interval(sample.start_ns, sample.end_ns)) return false;
    extend(span_, sample.start_ns, sample.end_ns);
    extend(unfinished_, sample.start_ns, sample.end_ns);
    life.sum.add(sample);
    announce(life.announcement, out);
    return true;
}

bool Excerpt::keep_summary(const Sample& summary, Records& out) {
    auto ended = lives_.extract(summary.monitor);
    if (whole() || !ended) return whole();
    Life& life = ended.mapped();
    // A cgroup is older than its announcement, so only now is it known where its samples begin.
    if (life.first_ns) add_gap(life, summary.start_ns, *life.first_ns);
    add_gap(life, life.first_ns ? life.next_ns : summary.start_ns, summary.end_ns);
    summarize(life, summary.end_ns, out);
    return false;
}

void Excerpt::add(Record record, Records& out) {
    const bool kept = std::visit(
        Overloaded{
            [&](const Header& it) { return keep(it); },
            [&](const Sample& it) {
                return it.summary ? keep_summary(it, out) : keep_sample(it, out);
            },
            [&](const Tick& it) { return keep(it); },
            [&](const End&) { return ended_ = whole(); },
            [&](const Conflict& it) { return covers_interval(it.start_ns, it.end_ns) || whole(); },
            [&](const Event& it) { return keep(it); },
            [&](const Switch& it) { return covers(it.time_ns); },
            [&](const Owners& it) { return covers_interval(it.start_ns, it.end_ns); },
            [&](const Verdict&) { return whole(); },
            [&](const Curve&) { return whole(); },
            [&](const CachePlan&) { return whole(); },
        },
        std::as_const(record));
    if (kept) out.push_back(std::move(record));
}

void Excerpt::finish(Records& out) {
    if (ended_) return;
    const Tick span = span_.value_or(Tick{.start_ns = header_.time_ns, .end_ns = header_.time_ns});
    if (unfinished_)
        out.emplace_back(Tick{unfinished_->start_ns, unfinished_->end_ns, span.rmids_used,
                              span.rmids_owned, span.cost});

    std::map<size_t, Life*> in_order;
    for (auto& [name, life] : lives_) in_order[life.order] = &life;
    for (const auto& [order, life] : in_order) {
        add_gap(*life, life->next_ns, latest_ns_);
        summarize(*life, UINT64_MAX, out);
    }
    out.emplace_back(End{span});
}

}  // namespace rdt
