#include "machine/linux/hardware.h"

#include <fmt/core.h>

#include "base/file.h"
#include "unit/machine/fake_tree.h"

namespace rdt {
namespace {

constexpr ProcessorId kXeon{.intel = true, .unit_bytes = 106'496, .rmids = 416};
constexpr ProcessorId kMilan{.amd = true, .unit_bytes = 64, .rmids = 256};
constexpr ProcessorId kGenoa{
    .amd = true, .unit_bytes = 64, .rmids = 256, .configurable_events = true};

// Four CPUs that share one L3.
struct Hardware : FakeTree {
    void SetUp() override {
        put("resctrl/mon_data/mon_L3_00/llc_occupancy", "0");
        put("cpu/online", "0-3");
        put("cpu/cpu0/topology/physical_package_id", "0");
        put("cpu/cpu0/cache/index0/level", "3");
        put("cpu/cpu0/cache/index0/id", "0");
        put("cpu/cpu0/cache/index0/size", "1024K");
        put("cpu/cpu0/cache/index0/shared_cpu_list", "0-3");
    }
    void set_nodes(const std::vector<std::string>& cpus) const {
        for (size_t node = 0; node < cpus.size(); node++)
            put(fmt::format("node/node{}/cpulist", node), cpus[node]);
    }
    void set(const std::string& file, const std::string& text) const {
        put("resctrl/info/L3_MON/" + file, text);
    }
    [[nodiscard]] ResctrlFeatures read(const ProcessorId& processor,
                                       ResctrlFeatures features = {.rmids = 416}) const {
        read_hardware(open_file(root + "/resctrl", O_PATH)->get(), features, processor, root);
        return features;
    }
};

TEST_F(Hardware, TheUnitIsTheProcessors) {
    const ResctrlFeatures xeon = read(kXeon);
    EXPECT_EQ(xeon.unit_bytes, 106'496);
    EXPECT_FALSE(xeon.counters_on_demand);
    EXPECT_TRUE(xeon.remote_is_difference);
    EXPECT_TRUE(read(kMilan).counters_on_demand);
    EXPECT_EQ(read({}).unit_bytes, 64);
}

TEST_F(Hardware, AKernelThatKnowsSubNumaDividesTheUnitEvenWithANodeOffline) {
    set_nodes({"0-3", "", ""});
    put("resctrl/mon_data/mon_L3_00/mon_sub_L3_00/llc_occupancy", "0");
    const ResctrlFeatures features = read(kXeon, {.rmids = 416 / 3});
    EXPECT_EQ(features.nodes_per_l3, 3);
    EXPECT_EQ(features.unit_bytes, 106'496 / 3);
    EXPECT_FALSE(features.sub_numa_misread);
}

TEST_F(Hardware, AnL3AcrossNodesIsMisreadByAnyOtherKernelOnIntelOnly) {
    set_nodes({"0,2", "1,3"});
    const ResctrlFeatures features = read(kXeon);
    EXPECT_TRUE(features.sub_numa_misread);
    EXPECT_EQ(features.nodes_per_l3, 2);
    EXPECT_EQ(features.unit_bytes, 106'496);
    EXPECT_FALSE(read(kMilan).sub_numa_misread);
    EXPECT_EQ(read(kMilan).nodes_per_l3, 1);
}

TEST_F(Hardware, FakeNodesAndNodesOfMemoryAloneAreNotSubNuma) {
    set_nodes({"0-3", "0-3"});
    EXPECT_FALSE(read(kXeon).sub_numa_misread);
    EXPECT_EQ(count_numa_nodes(root), 1);
    set_nodes({"0-3", "0-3", ""});
    EXPECT_FALSE(read(kXeon).sub_numa_misread);
    EXPECT_EQ(count_numa_nodes(root), 2);
    set_nodes({"0-1", "0-1", "2-3", "2-3"});
    EXPECT_EQ(read(kXeon).nodes_per_l3, 2);
}

TEST_F(Hardware, WriteBacksSpoilTheDifferenceEvenIfTheKernelHidesTheSettings) {
    EXPECT_TRUE(read(kMilan).remote_is_difference);
    EXPECT_FALSE(read(kGenoa).remote_is_difference);
    set("mbm_total_bytes_config", "0=0x7f;1=0x7f");
    set("mbm_local_bytes_config", "0=0x15;1=0x15");
    const ResctrlFeatures features = read(kGenoa);
    EXPECT_FALSE(features.remote_is_difference);
    EXPECT_FALSE(features.total_redefined);
    EXPECT_FALSE(features.local_redefined);
}

TEST_F(Hardware, AnEventIsRedefinedIfItIsInAnyL3) {
    set("mbm_total_bytes_config", "0=0x7f;1=0x33");
    set("mbm_local_bytes_config", "0=0x15;1=0x15");
    EXPECT_TRUE(read(kGenoa).total_redefined);
    EXPECT_FALSE(read(kGenoa).local_redefined);
    set("mbm_local_bytes_config", "0=0x01;1=0x15");
    EXPECT_TRUE(read(kGenoa).local_redefined);
}

TEST_F(Hardware, AssignedCountersFollowTheEventFilter) {
    const std::string local = "local_reads,local_non_temporal_writes,local_reads_slow_memory";
    const std::string total = local +
                              ",remote_reads,remote_non_temporal_writes,remote_reads_slow_memory,"
                              "dirty_victim_writes_all";
    set("event_configs/mbm_total_bytes/event_filter", total);
    set("event_configs/mbm_local_bytes/event_filter", local);
    ResctrlFeatures features = read(kGenoa, {.assignable = true});
    EXPECT_FALSE(features.total_redefined || features.local_redefined);
    EXPECT_FALSE(features.remote_is_difference);

    set("event_configs/mbm_total_bytes/event_filter", total + ",something_new");
    set("event_configs/mbm_local_bytes/event_filter", "");
    features = read(kGenoa, {.assignable = true});
    EXPECT_TRUE(features.total_redefined && features.local_redefined);
}

}  // namespace
}  // namespace rdt
