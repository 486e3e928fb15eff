// How far this processor's counters can be taken at their word, which resctrl does not say.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "machine/features.h"

namespace rdt {

// What CPUID says.
struct ProcessorId {
    bool intel = false;
    bool amd = false;  // or Hygon
    // Before the kernel shares them out among sub-NUMA nodes. 0 without L3 monitoring.
    uint32_t unit_bytes = 0;
    uint32_t rmids = 0;
    bool configurable_events = false;  // AMD's BMEC, whether or not the kernel knows of it
};
ProcessorId identify_processor();

// The kinds of traffic that AMD's events count after a reset, as the kernel prints them.
constexpr uint32_t kUsualTotalKinds = 0x7f;
constexpr uint32_t kUsualLocalKinds = 0x15;

// Each distinct setting of a bandwidth event among the L3s. Empty if resctrl shows none.
std::set<uint32_t> event_kinds(int resctrl_root, const std::string& event, bool assignable);
// A setting as event_filter spells it.
std::string event_filter(uint32_t kinds);

// Fake nodes count as the real one that they split, and all nodes without CPUs as one.
uint32_t count_numa_nodes(const std::string& system = "/sys/devices/system");

// Fills in `unit_bytes` and the fields after it. The earlier ones must be set.
void read_hardware(int resctrl_root, ResctrlFeatures& features,
                   const ProcessorId& processor = identify_processor(),
                   const std::string& system = "/sys/devices/system");

}  // namespace rdt
