// On which CPUs, and in which resctrl classes, one monitor has run.
#pragma once

#include <array>
#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>
#include <boost/container/small_vector.hpp>
#include <string>
#include <utility>

#include "model/interval.h"
#include "records/records.h"

namespace rdt {

// The engine keeps times by CPU in blocks: CPUs 0 to 15, 16 to 31, and so on. Larger blocks would
// mean fewer lookups, and more memory for a monitor that runs on few CPUs.
constexpr int kCpusPerBlock = 16;
using BlockTimes = std::array<uint64_t, kCpusPerBlock>;

using ClassNames = boost::container::small_flat_set<std::string, 1>;

struct Locations {
    boost::container::flat_set<int> cpus;
    // By block. This is kept only if the run asked for CPU times.
    boost::container::flat_map<int, BlockTimes> busy_ns;
    // The classes that it ran in, by domain.
    boost::container::flat_set<std::pair<DomainId, std::string>> classes;
    // The classes to report. A monitor that did not run has those that it was last seen in.
    ClassNames class_names;

    [[nodiscard]] std::vector<CpuTime> cpu_times() const;
};

class LocationLog {
public:
    // These three come from the ledger. A task of the default class runs in the class of its CPU,
    // so nothing else can tell where it ran.
    void note_cpu(int cpu);
    void note_cpu_times(int block, const BlockTimes& times);
    void note_class(DomainId domain, const std::string& name);

    // The classes that the monitor's members were in at the last scan of tasks.
    [[nodiscard]] const ClassNames& member_classes() const { return member_classes_; }
    void set_member_classes(const ClassNames& names);
    // A monitor of a resctrl group has only ever the class that the group is in now.
    void set_class_of_group(const std::string& name);

    void forget_runs() { interval_ = life_ = {}; }
    // The result holds until begin_interval().
    const Locations& end_interval() { return name_classes(interval_, last_run_in_); }
    void begin_interval();
    const Locations& summarize() { return name_classes(life_, all_member_classes_); }

private:
    const Locations& name_classes(Locations& locations, const ClassNames& if_idle);

    Locations interval_;
    Locations life_;
    ClassNames member_classes_;
    ClassNames all_member_classes_;  // From every scan so far.
    ClassNames last_run_in_;         // This is emptied when the members change class.
};

}  // namespace rdt
