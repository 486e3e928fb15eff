// On which CPUs, and in which classes, a monitor's tasks ran. A task of the default class runs in
// the class of its CPU, so only the ledger can tell.
#include "engine/steps.h"

namespace rdt {
namespace {

// A monitor of CPUs has the class of each of them, in that CPU's L3, whatever runs there.
void note_classes_of_cpus(State& state) {
    for (size_t id = 0; id < state.cpus.size(); id++) {
        const Cpu& cpu = state.cpus[id];
        const Group* group = state.groups.at(cpu.group);
        if (!cpu.online || !cpu.domain || group == nullptr) continue;
        for (const MonitorId monitor_id : state.membership.of_cpu[id]) {
            Monitor& monitor = state.monitor(monitor_id);
            if (monitor.start_ns == 0) continue;
            for (Locations* locations : {&monitor.locations, &monitor.all_locations})
                locations->classes.emplace(*cpu.domain, state.groups.at(group->control)->name());
        }
    }
}

}  // namespace

void note_locations(State& state, const Interval& interval) {
    note_classes_of_cpus(state);
    for (const Slice& slice : interval.slices) {
        const Cell* cell = state.membership.cell(slice.cell);
        if (cell == nullptr || cell->of_cpus || slice.ns == 0) continue;
        // A class has no name if no scan of resctrl has found it yet.
        const auto known = state.class_names.find(slice.closid);
        const std::pair<DomainId, std::string> place(
            slice.domain, known == state.class_names.end() ? "?" : known->second);
        for (const MonitorId id : cell->monitors) {
            Monitor& monitor = state.monitor(id);
            if (monitor.start_ns == 0) continue;
            for (Locations* locations : {&monitor.locations, &monitor.all_locations}) {
                if (monitor.by_task_id() || monitor.by_name()) locations->cpus.insert(slice.cpu);
                locations->classes.insert(place);
            }
        }
    }
}

// Also adds the limits of those classes. A sample, unlike a summary, begins the next interval.
void add_locations(const State& state, Monitor& monitor, Sample& sample) {
    const Locations locations =
        sample.summary ? monitor.all_locations : std::exchange(monitor.locations, {});
    if (monitor.by_task_id() || monitor.by_name())
        sample.cpus.emplace(locations.cpus.begin(), locations.cpus.end());
    if (!monitor.counts) return;

    std::set<std::string> classes;
    for (const auto& [domain, name] : locations.classes) classes.insert(name);
    // A monitor that did not run stays in the classes that it last ran in, until it is moved.
    if (classes.empty()) classes = sample.summary ? monitor.all_classes : monitor.last_classes;
    if (classes.empty()) classes = monitor.classes;
    if (!locations.classes.empty()) monitor.last_classes = classes;
    sample.classes = {classes.begin(), classes.end()};
    add_limits(state, monitor, locations, sample);
}

}  // namespace rdt
