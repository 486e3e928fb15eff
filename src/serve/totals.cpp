#include "serve/totals.h"

#include <algorithm>

#include "records/names.h"
#include "serve/cgroup_labels.h"

namespace rdt {
namespace {

void add_monitor(Totals& totals, const MonitorInfo& monitor) {
    if (monitor.kind == TargetKind::kCgroup)
        totals.monitors[monitor.name].labels = cgroup_labels(monitor.target);
}

void add_bytes(ByteTotals& totals, const std::optional<Figure>& figure, uint64_t span_ns) {
    const bool counted =
        figure && figure->reason != Reason::kUnsupported && figure->reason != Reason::kNoCounters;
    totals.latest = counted ? figure : std::nullopt;
    if (!counted) return;
    const uint64_t value = figure->value.value_or(figure->low);
    totals.value += value;
    totals.low += figure->low;
    totals.high += figure->high.value_or(value);
    if (!figure->value || !figure->high) totals.gap_ns += span_ns;
}

void add_sample(MonitorTotals& monitor, const Sample& sample) {
    // A domain that is missing from the sample must not go on showing its last figures.
    for (auto& [l3, totals] : monitor.domains) {
        totals.total.latest.reset();
        totals.local.latest.reset();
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
            monitors.erase(sample->monitor);
        else
            add_sample(monitors[sample->monitor], *sample);
    } else if (const auto* event = std::get_if<Event>(&record)) {
        ++events[std::string(name_of(event->kind))];
        if (event->added) add_monitor(*this, *event->added);
    } else if (const auto* latest = std::get_if<Tick>(&record)) {
        tick = *latest;
        ++intervals;
    }
}

}  // namespace rdt
