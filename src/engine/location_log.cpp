#include "engine/location_log.h"

#include <algorithm>

namespace rdt {

std::vector<CpuTime> Locations::cpu_times() const {
    size_t count = 0;
    for (const auto& [block, times] : busy_ns) count += times.size() - std::ranges::count(times, 0);
    std::vector<CpuTime> all;
    all.reserve(count);
    for (const auto& [block, times] : busy_ns)
        for (int cpu = 0; cpu < kCpusPerBlock; cpu++)
            if (times[cpu] > 0) all.push_back({(block * kCpusPerBlock) + cpu, times[cpu]});
    return all;
}

void LocationLog::note_cpu(int cpu) {
    if (interval_.cpus.insert(cpu).second) life_.cpus.insert(cpu);
}

void LocationLog::note_cpu_times(int block, const BlockTimes& times) {
    for (Locations* locations : {&interval_, &life_}) {
        BlockTimes& sums = locations->busy_ns[block];
        for (int cpu = 0; cpu < kCpusPerBlock; cpu++) sums[cpu] += times[cpu];
    }
}

void LocationLog::note_class(DomainId domain, const std::string& name) {
    const std::pair place(domain, name);
    if (interval_.classes.insert(place).second) life_.classes.insert(place);
}

void LocationLog::set_member_classes(const ClassNames& names) {
    member_classes_ = names;
    all_member_classes_.insert(names.begin(), names.end());
    last_run_in_.clear();
}

void LocationLog::set_class_of_group(const std::string& name) {
    all_member_classes_ = member_classes_ = {name};
}

// This keeps the memory, which the next interval is likely to need again.
void LocationLog::begin_interval() {
    interval_.cpus.clear();
    interval_.busy_ns.clear();
    interval_.classes.clear();
}

const Locations& LocationLog::name_classes(Locations& locations, const ClassNames& if_idle) {
    locations.class_names.clear();
    for (const auto& [domain, name] : locations.classes) locations.class_names.insert(name);
    if (locations.class_names.empty())
        locations.class_names = if_idle.empty() ? member_classes_ : if_idle;
    else if (last_run_in_ != locations.class_names)
        last_run_in_ = locations.class_names;
    return locations;
}

}  // namespace rdt
