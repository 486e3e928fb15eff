#include "serve/totals.h"

#include <algorithm>

#include "records/names.h"
#include "serve/cgroup_labels.h"

namespace rdt {
namespace {

// The expiry of a monitor that ended since the last tick. Its time starts at the next one, however
// late the engine is.
constexpr uint64_t kNotYet = UINT64_MAX;

MonitorTotals& live_monitor(Totals& totals, const std::string& name) {
    MonitorTotals& monitor = totals.monitors[name];
    if (monitor.expires_ns) totals.ended.erase({*monitor.expires_ns, name});
    monitor.expires_ns.reset();
    return monitor;
}

void forget_oldest(Totals& totals) {
    totals.monitors.erase(totals.ended.begin()->second);
    totals.ended.erase(totals.ended.begin());
}

bool unused(const DomainTotals& domain) {
    const auto none = [](const ByteTotals& it) { return it.high == 0 && it.gap_ns == 0; };
    return domain.enabled_ns == 0 && none(domain.total) && none(domain.local);
}

void end_monitor(Totals& totals, const std::string& name) {
    MonitorTotals& monitor = live_monitor(totals, name);
    // A short-lived cgroup runs in few of a large machine's domains.
    std::erase_if(monitor.domains, [](const auto& it) { return unused(it.second); });
    for (auto& [l3, domain] : monitor.domains) {
        domain.total.latest = domain.total.ever;
        domain.local.latest = domain.local.ever;
        domain.occupancy.reset();
    }
    monitor.expires_ns = kNotYet;
    totals.ended.emplace(kNotYet, name);
    if (totals.ended.size() <= Totals::kMaxEnded) return;
    forget_oldest(totals);
    ++totals.dropped_early;
}

void expire(Totals& totals, uint64_t now_ns) {
    auto& ended = totals.ended;
    while (!ended.empty() && ended.rbegin()->first == kNotYet) {
        auto node = ended.extract(std::prev(ended.end()));
        auto& [expires_ns, name] = node.value();
        totals.monitors.at(name).expires_ns = expires_ns = now_ns + Totals::kLingerNs;
        ended.insert(std::move(node));
    }
    while (!ended.empty() && ended.begin()->first <= now_ns) forget_oldest(totals);
}

void add_monitor(Totals& totals, const MonitorInfo& monitor) {
    if (monitor.kind == TargetKind::kCgroup)
        live_monitor(totals, monitor.name).labels = cgroup_labels(monitor.target);
}

void add_bytes(ByteTotals& totals, const std::optional<Figure>& figure, uint64_t span_ns) {
    const bool counted =
        figure && figure->reason != Reason::kUnsupported && figure->reason != Reason::kNoCounters;
    if (!counted) return;
    totals.latest = {true, figure->value.has_value(), figure->high.has_value()};
    totals.ever = {true, totals.ever.value || figure->value || figure->low > 0,
                   totals.ever.high || figure->high};
    const uint64_t value = figure->value.value_or(figure->low);
    totals.value += value;
    totals.low += figure->low;
    totals.high += figure->high.value_or(value);
    if (!figure->value || !figure->high) totals.gap_ns += span_ns;
}

void add_sample(MonitorTotals& monitor, const Sample& sample) {
    // A domain that is missing from the sample must not go on showing its last figures.
    for (auto& [l3, totals] : monitor.domains) {
        totals.total.latest = totals.local.latest = {};
        totals.occupancy.reset();
    }
    for (const DomainUsage& usage : sample.domains) {
        DomainTotals& totals = monitor.domains[usage.l3];
        totals.package = usage.package;
        totals.enabled_ns += usage.enabled_ns;
        totals.running_ns += usage.running_ns;
        totals.borrowed_ns += usage.borrowed_ns;
        totals.conflict_ns += usage.conflict_ns;
        add_bytes(totals.total, usage.total, sample.end_ns - sample.start_ns);
        add_bytes(totals.local, usage.local, sample.end_ns - sample.start_ns);
        totals.occupancy = usage.occupancy;
    }
}

}  // namespace

void Totals::add(const Record& record) {
    if (const auto* header = std::get_if<Header>(&record)) {
        counters = header->counters;
        rmids = header->rmids;
        domains = header->domains;
        for (const MonitorInfo& monitor : header->monitors) add_monitor(*this, monitor);
    } else if (const auto* sample = std::get_if<Sample>(&record)) {
        if (sample->summary)
            end_monitor(*this, sample->monitor);
        else
            add_sample(live_monitor(*this, sample->monitor), *sample);
    } else if (const auto* event = std::get_if<Event>(&record)) {
        ++events[std::string(name_of(event->kind))];
        if (event->added) add_monitor(*this, *event->added);
    } else if (const auto* latest = std::get_if<Tick>(&record)) {
        tick = *latest;
        ++intervals;
        expire(*this, latest->end_ns);
    }
}

}  // namespace rdt
