#include "serve/metrics.h"

#include <utility>

#include "base/clock.h"
#include "base/result.h"

namespace rdt {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
public:
    // As Prometheus names things: a counter ends in "_total", and time is in seconds.
    void add(const std::string& name, std::string_view help, const Labels& labels,
             std::optional<uint64_t> value) {
        if (!value) return;
        const bool counter = name.ends_with("_total");
        prometheus::MetricFamily& family = by_name_[name];
        if (family.metric.empty())
            family = {"rdt_" + name, std::string(help),
                      counter ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge};
        prometheus::ClientMetric& metric = family.metric.emplace_back();
        metric.label = labels;
        const double unit = name.ends_with("_seconds_total") ? kSecond : 1;
        (counter ? metric.counter.value : metric.gauge.value) = static_cast<double>(*value) / unit;
    }

    std::vector<prometheus::MetricFamily> take() {
        std::vector<prometheus::MetricFamily> all;
        all.reserve(by_name_.size());
        for (auto& [name, family] : by_name_) all.push_back(std::move(family));
        return all;
    }

private:
    std::map<std::string, prometheus::MetricFamily> by_name_;
};

Labels domain_labels(Labels labels, int l3, int package) {
    labels.push_back({"l3", std::to_string(l3)});
    labels.push_back({"package", std::to_string(package)});
    return labels;
}

void add_bytes(Families& out, const std::string& event, std::string_view help, const Labels& labels,
               const ByteTotals& bytes) {
    if (!bytes.latest.counted) return;
    if (bytes.latest.value) {
        out.add(event + "_bytes_total", help, labels, bytes.value);
        out.add(event + "_low_bytes_total", "Lower bound of the bytes.", labels, bytes.low);
    }
    if (bytes.latest.high)
        out.add(event + "_high_bytes_total",
                "Upper bound of the bytes, over any range without gap seconds.", labels,
                bytes.high);
    out.add(event + "_gap_seconds_total", "Wall time with no value or no upper bound.", labels,
            bytes.gap_ns);
}

void add_domain(Families& out, const Labels& labels, const DomainTotals& domain) {
    out.add("enabled_seconds_total", "CPU time that the monitor wanted counted.", labels,
            domain.enabled_ns);
    out.add("running_seconds_total", "CPU time counted under the monitor's own RMIDs.", labels,
            domain.running_ns);
    out.add("borrowed_seconds_total", "CPU time counted under another readable RMID.", labels,
            domain.borrowed_ns);
    out.add("conflict_seconds_total", "CPU time during which another monitor held a wanted CPU.",
            labels, domain.conflict_ns);
    add_bytes(out, "mbm_total", "Memory traffic: exact, or an estimate.", labels, domain.total);
    add_bytes(out, "mbm_local", "Traffic to local memory: exact, or an estimate.", labels,
              domain.local);
    if (!domain.occupancy || (!domain.occupancy->value && !domain.occupancy->high)) return;
    out.add("llc_occupancy_bytes", "L3 lines filled since the monitor began, and still resident.",
            labels, domain.occupancy->value);
    out.add("llc_occupancy_low_bytes", "Lower bound of the occupancy.", labels,
            domain.occupancy->low);
    out.add("llc_occupancy_high_bytes", "Upper bound of the occupancy.", labels,
            domain.occupancy->high);
}

void add_machine(Families& out, const Totals& totals) {
    for (const DomainInfo& domain : totals.domains)
        if (domain.size_bytes != 0)
            out.add("l3_size_bytes", "Size of the L3 cache.",
                    domain_labels({}, domain.l3, domain.package), domain.size_bytes);
    for (const auto& [kind, count] : totals.events)
        out.add("events_total", "Events, by kind.", {{"kind", kind}}, count);
    out.add("intervals_total", "Intervals sampled.", {}, totals.intervals);
    out.add("self_dropped_monitors_total", "Ended monitors whose series had to go early.", {},
            totals.dropped_early);
    if (!totals.tick) return;
    if (totals.counters) {
        out.add("rmids", "RMIDs in the machine.", {}, totals.rmids);
        out.add("rmids_used", "RMIDs held by any group.", {}, totals.tick->rmids_used);
        out.add("rmids_owned", "RMIDs held by this server.", {}, totals.tick->rmids_owned);
    }
    const Cost& cost = totals.tick->cost;
    out.add("self_cpu_seconds_total", "CPU time used by the engine.", {}, cost.cpu_ns);
    out.add("self_reads_total", "Reads of resctrl counters.", {}, cost.reads);
    out.add("self_lost_records_total", "Records lost to a full BPF ring or map.", {},
            cost.lost_records);
    out.add("self_missed_ticks_total", "Intervals that were merged with the next.", {},
            cost.missed_ticks);
}

}  // namespace

std::vector<prometheus::MetricFamily> metrics_of(const Totals& totals) {
    Families out;
    add_machine(out, totals);
    for (const auto& [name, monitor] : totals.monitors) {
        Labels labels{{"monitor", name}};
        for (const auto& [label, value] : monitor.labels) labels.push_back({label, value});
        for (const auto& [l3, domain] : monitor.domains)
            add_domain(out, domain_labels(labels, l3, domain.package), domain);
    }
    return out.take();
}

}  // namespace rdt
