// The JSON name of every field, once for both directions. Released names never change, and a field
// added to a record must be optional, so that older recordings still open.
//
// `io(name, field)` leaves an empty optional out; `io.nullable` writes it as null; `io.derived` is
// written for convenience and never read.
#pragma once

#include <concepts>
#include <type_traits>

#include "records/ratios.h"
#include "records/records.h"

namespace rdt::json_fields {

// T itself when reading, const T when writing.
template <class Given, class T>
concept Is = std::same_as<std::remove_const_t<Given>, T>;

void figure_fields(auto& io, auto& it) {
    io.nullable("value", it.value);
    io("low", it.low);
    io.nullable("high", it.high);
    io("quality", it.quality);
    io("reason", it.reason);
}

void fields(auto& io, Is<Figure> auto& it) { figure_fields(io, it); }

void fields(auto& io, Is<Occupancy> auto& it) {
    figure_fields(io, it);
    io.nullable("mean", it.mean);
    io.nullable("peak", it.peak);
    io("rising", it.rising);
}

void fields(auto& io, Is<Cap> auto& it) {
    io("percent", it.percent);
    io("bytes_per_second", it.bytes_per_second);
}

void usage_fields(auto& io, auto& it) {
    io("enabled_ns", it.enabled_ns);
    io("running_ns", it.running_ns);
    io("borrowed_ns", it.borrowed_ns);
    io("busy_ns", it.busy_ns);
    io("conflict_ns", it.conflict_ns);
    io("mbm_total_bytes", it.total);
    io("mbm_local_bytes", it.local);
    io("mbm_remote_bytes", it.remote);
    io("llc_occupancy_bytes", it.occupancy);
    io("mb_cap", it.cap);
}

void fields(auto& io, Is<DomainUsage> auto& it) {
    io("l3", it.l3);
    io("package", it.package);
    usage_fields(io, it);
    io("mask", it.mask);
}

void fields(auto& io, Is<CpuTime> auto& it) {
    io("cpu", it.cpu);
    io("busy_ns", it.busy_ns);
}

void fields(auto& io, Is<Cost> auto& it) {
    io("cpu_ns", it.cpu_ns);
    io("reads", it.reads);
    io("lost_records", it.lost_records);
    io("missed_ticks", it.missed_ticks);
}

void fields(auto& io, Is<Suspect> auto& it) {
    io("monitor", it.monitor);
    io("score", it.score);
    io("l3", it.l3);
    io("start_ns", it.start_ns);
    io("end_ns", it.end_ns);
}

void fields(auto& io, Is<CpuQuota> auto& it) {
    io("cgroup", it.cgroup);
    io("quota_ns", it.quota_ns);
    io("period_ns", it.period_ns);
    io("cgroup_v1", it.on_v1);
}

void fields(auto& io, Is<WaitPart> auto& it) {
    io("cause", it.cause);
    io("by", it.by);
    io("ns", it.ns);
    io("cpu_max", it.quota);
}

void fields(auto& io, Is<WaitLengths::Bin> auto& it) {
    io("below_ns", it.below_ns);
    io("count", it.count);
}

void fields(auto& io, Is<WaitLengths> auto& it) {
    io.derived("p99_ns", it.p99_ns());
    io("longest_ns", it.longest_ns);
    io("histogram", it.histogram);
}

void fields(auto& io, Is<Sample> auto& it) {
    io("monitor", it.monitor);
    io("kind", it.kind);
    io("start_ns", it.start_ns);
    io("end_ns", it.end_ns);
    usage_fields(io, it);
    io("classes", it.classes);
    io("allowed_bytes", it.allowed_bytes);
    io("domains", it.domains);
    io("core", it.core);
    if (it.core.contains("instructions")) {
        if (it.core.contains("cycles")) io.derived("ipc", instructions_per_cycle(it));
        if (it.core.contains("cache-misses")) io.derived("mpki", misses_per_kilo_instruction(it));
    }
    io("cost", it.cost);
    io("suspects", it.suspects);
    io("cpus", it.cpus);
    io("cpu_times", it.cpu_times);
    io("wait_ns", it.wait_ns);
    io("waits", it.waits);
    io("throttled_ns", it.throttled_ns);
    io("wait_lengths", it.wait_lengths);
    io("interrupt_ns", it.interrupt_ns);
    io("steal_ns", it.steal_ns);
    io("cpu_weight", it.cpu_weight);
}

void fields(auto& io, Is<Events> auto& it) {
    io("llc_occupancy", it.occupancy);
    io("mbm_total_bytes", it.total);
    io("mbm_local_bytes", it.local);
    io("mbm_remote_bytes", it.remote);
    io("core", it.core);
}

void fields(auto& io, Is<DomainInfo> auto& it) {
    io("l3", it.l3);
    io("package", it.package);
    io("cpus", it.cpus);
    io("size_bytes", it.size_bytes);
}

void fields(auto& io, Is<MonitorInfo> auto& it) {
    io("name", it.name);
    io("kind", it.kind);
    io("target", it.target);
    io("pinned", it.pinned);
    io("namespace", it.pod_namespace);
    io("pod", it.pod);
    io("container", it.container);
}

void fields(auto& io, Is<Origin> auto& it) {
    io("name", it.host);
    io("processor", it.processor);
    io("kernel", it.kernel);
    io("command_line", it.command_line);
}

void fields(auto& io, Is<Header> auto& it) {
    io("version", it.version);
    io("engine", it.engine);
    io("time_ns", it.time_ns);
    io("realtime_ns", it.realtime_ns);
    io("interval_ns", it.interval_ns);
    io("counters", it.counters);
    io("events", it.events);
    io("rmids", it.rmids);
    io("unit_bytes", it.unit_bytes);
    io("domains", it.domains);
    io("monitors", it.monitors);
    io("no_counters_because", it.no_counters_because);
    io("cores", it.cores);
    io("host", it.origin);
    io("capacity_bytes_per_second", it.capacity);
}

template <std::derived_from<Tick> TickOrEnd>
void fields(auto& io, TickOrEnd& it) {
    io("start_ns", it.start_ns);
    io("end_ns", it.end_ns);
    io("rmids_used", it.rmids_used);
    io("rmids_owned", it.rmids_owned);
    io("cost", it.cost);
    io("waiting", it.waiting);
    io("unmatched", it.unmatched);
    io("interval_ns", it.interval_ns);
}

void fields(auto& io, Is<Conflict> auto& it) {
    io("cpu", it.cpu);
    io("wanted_by", it.wanted_by);
    io("held_by", it.held_by);
    io.nullable("rmid", it.rmid);
    io("tid", it.tid);
    io("comm", it.comm);
    io("cause", it.cause);
    io("start_ns", it.start_ns);
    io("end_ns", it.end_ns);
    io("lost_ns", it.lost_ns);
    io("switches", it.switches);
}

void fields(auto& io, Is<Event> auto& it) {
    io("kind", it.kind);
    io("monitor", it.monitor);
    io("time_ns", it.time_ns);
    io("detail", it.detail);
    io("holder", it.holder);
    io("cpu", it.cpu);
    io("added", it.added);
}

// `owner` is the names joined by "+". Where that has a "+" in it, `owner_names` has the list.
void owner_fields(auto& io, const Owner& owner) {
    const std::string text = owner.text();
    io("owner", text);
    if (text.find('+') != std::string::npos) io("owner_names", owner.names);
}

// An older recording has only the text. It is read as one name, which the recording's reader
// splits.
void owner_fields(auto& io, Owner& owner) {
    std::string text;
    std::optional<std::vector<std::string>> names;
    io("owner", text);
    io("owner_names", names);
    if (names)
        owner.names = std::move(*names);
    else if (!text.empty())
        owner.names = {std::move(text)};
}

void fields(auto& io, Is<Switch> auto& it) {
    io("cpu", it.cpu);
    io("time_ns", it.time_ns);
    owner_fields(io, it.owner);
    io.nullable("rmid", it.rmid);
    io("tid", it.tid);
    io("comm", it.comm);
}

void fields(auto& io, Is<Owners::Share> auto& it) {
    io("cpu", it.cpu);
    owner_fields(io, it.owner);
    io("busy_ns", it.busy_ns);
}

void fields(auto& io, Is<Owners> auto& it) {
    io("start_ns", it.start_ns);
    io("end_ns", it.end_ns);
    io("shares", it.shares);
}

void fields(auto& io, Is<Shift> auto& it) {
    io("baseline", it.baseline);
    io("value", it.value);
}

void fields(auto& io, Is<Harm> auto& it) {
    io("start_ns", it.start_ns);
    io("end_ns", it.end_ns);
    io("l3", it.l3);
    io("bytes_per_cpu_second", it.traffic);
    io("llc_occupancy_bytes", it.occupancy);
    io("wait_per_cpu_second", it.wait);
    io("cpus", it.cpus);
    io("ipc", it.ipc);
    io("probe_seconds", it.probe);
    io("mpki", it.misses);
    io("remote_share", it.remote);
    io("sibling_share", it.sibling);
    io("cycles_per_cpu_second", it.clock);
}

void fields(auto& io, Is<Effect> auto& it) {
    io("value", it.value);
    io("low", it.low);
    io("high", it.high);
}

void fields(auto& io, Is<Accused> auto& it) {
    io("monitor", it.monitor);
    io.nullable("confirmed", it.confirmed);
    io("effect", it.effect);
    io("cause", it.cause);
    io("outcome", it.outcome);
}

void fields(auto& io, Is<Slowdown::Part> auto& it) {
    io("cause", it.cause);
    io("by", it.by);
    io("value", it.value);
}

void fields(auto& io, Is<Slowdown> auto& it) {
    io("value", it.value);
    io("low", it.low);
    io.nullable("high", it.high);
    io("parts", it.parts);
}

void fields(auto& io, Is<Verdict> auto& it) {
    io("monitor", it.monitor);
    io("cause", it.cause);
    io("harm", it.harm);
    io("suspects", it.suspects);
    io("candidates", it.candidates);
    io("slowdown", it.slowdown);
    io("cut_short", it.cut_short);
    io("commands", it.commands);
    io("text", it.text);
}

void fields(auto& io, Is<Curve::Point> auto& it) {
    io("ways", it.ways);
    io("bytes", it.bytes);
    io("bytes_per_cpu_second", it.traffic);
    io.nullable("llc_occupancy_bytes", it.occupancy);
    io("ipc", it.ipc);
    io("probe_seconds", it.probe);
    io("settled", it.settled);
    io("bytes_per_cpu_second_error", it.traffic_error);
    io("ipc_error", it.ipc_error);
    io("probe_seconds_error", it.probe_error);
    io("slowdown", it.slowdown);
    io("doubtful", it.doubtful);
}

void fields(auto& io, Is<Curve> auto& it) {
    io("monitor", it.monitor);
    io("l3", it.l3);
    io("points", it.points);
    io.nullable("recommended_ways", it.recommended_ways);
    io.nullable("schemata", it.schemata);
    io("steady", it.steady);
    io("answer", it.answer);
    io("judged_by", it.judged_by);
    io("max_slowdown", it.max_slowdown);
    io("noise", it.noise);
    io("all_ways", it.all_ways);
    io("most_ways", it.most_ways);
    io("repeats", it.repeats);
    io("shared", it.shared);
    io("commands", it.commands);
    io("text", it.text);
}

void fields(auto& io, Is<ResctrlClass> auto& it) {
    io("name", it.name);
    io("mode", it.mode);
    io("schemata", it.schemata);
    io("has_tasks", it.has_tasks);
    io("cpus", it.cpus);
}

void fields(auto& io, Is<BandwidthControl> auto& it) {
    io("unit", it.unit);
    io("minimum", it.minimum);
    io("granularity", it.granularity);
    io("unlimited", it.unlimited);
}

void fields(auto& io, Is<CacheLayout::L3> auto& it) {
    io("l3", it.id);
    io("way_bytes", it.way_bytes);
    io("device_ways", it.device_ways);
    io("nodes", it.nodes);
}

void fields(auto& io, Is<CacheLayout> auto& it) {
    io("resctrl_mount", it.resctrl_mount);
    io("cgroup_mount", it.cgroup_mount);
    io("l3_resources", it.l3_resources);
    io("ways", it.ways);
    io("min_ways", it.min_ways);
    io("free_classes", it.free_classes);
    io("domains", it.l3s);
    io("mb", it.bandwidth);
    io("classes", it.classes);
    io("assumed", it.assumed);
}

void fields(auto& io, Is<SizedService> auto& it) {
    io("monitor", it.monitor);
    io("cgroups", it.cgroups);
    io("class", it.origin);
    io("by_cpus", it.by_cpus);
    io("alone", it.alone);
    io("cpus", it.cpus);
    io("treatment", it.treatment);
    io("caps", it.caps);
}

void fields(auto& io, Is<SizeLimits> auto& it) {
    io("max_slowdown", it.max_slowdown);
    io("max_ways", it.max_ways);
}

void fields(auto& io, Is<PlannedClass> auto& it) {
    io("name", it.name);
    io("role", it.role);
    io("service", it.service);
    io("before", it.before);
    io("schemata", it.schemata);
}

void fields(auto& io, Is<SpeedChange> auto& it) {
    io("monitor", it.monitor);
    io("judged_by", it.judged_by);
    io("value", it.value);
    io("low", it.low);
    io("high", it.high);
    io("bytes_per_cpu_second_before", it.traffic_before);
    io("bytes_per_cpu_second_after", it.traffic_after);
}

void fields(auto& io, Is<PlanTrial> auto& it) {
    io("duration_ns", it.duration_ns);
    io("services", it.services);
    io("neighbours", it.neighbours);
}

void fields(auto& io, Is<CapTrial> auto& it) {
    io("capped", it.capped);
    io("value", it.value);
    io("change", it.change);
}

void fields(auto& io, Is<CachePlan::Shortfall> auto& it) {
    io("monitor", it.monitor);
    io("l3", it.l3);
    io("wanted_ways", it.wanted_ways);
    io("ways", it.ways);
    io("no_class", it.no_class);
}

void fields(auto& io, Is<CachePlan> auto& it) {
    io("machine", it.layout);
    io("services", it.services);
    io("limits", it.limits);
    io("classes", it.classes);
    io("shortfalls", it.shortfalls);
    io("caps_tried", it.caps_tried);
    io("trial", it.trial);
    io("commands", it.commands);
    io("text", it.text);
}

void fields(auto& io, Is<Target> auto& it) {
    io("name", it.name);
    io("kind", it.kind);
    io("ids", it.ids);
    io("path", it.path);
    io("without_descendants", it.without_descendants);
}

void fields(auto& io, Is<Pattern> auto& it) {
    io("kind", it.kind);
    io("glob", it.glob);
}

void fields(auto& io, Is<Request> auto& it) {
    io("targets", it.targets);
    io("patterns", it.patterns);
    io("pins", it.pins);
    io("events", it.events);
    io("interval_ns", it.interval_ns);
    io("max_rmids", it.max_rmids);
    io("steal", it.steal);
    io("counters", it.counters);
    io("counters_optional", it.counters_optional);
    io("core_optional", it.core_optional);
    io("waits", it.waits);
    io("switches", it.switches);
    io("owners", it.owners);
    io("cpu_times", it.cpu_times);
    io("other", it.other);
    io("duration_ns", it.duration_ns);
}

}  // namespace rdt::json_fields
