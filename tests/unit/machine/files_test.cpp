#include <gmock/gmock.h>

#include "base/path.h"
#include "base/text.h"
#include "machine/linux/lease.h"
#include "machine/linux/mounts.h"
#include "machine/linux/system_info.h"
#include "machine/linux/topology.h"
#include "unit/machine/fake_tree.h"

namespace rdt {
namespace {

TEST_F(FakeTree, AProcessorsNameGetsTheLowestBaseFrequencyThatTheKernelKnows) {
    EXPECT_EQ(with_base_frequency("CPU", root), "CPU");
    put("cpu0/acpi_cppc/nominal_freq", "2450");
    EXPECT_EQ(with_base_frequency("CPU", root), "CPU @ 2.45GHz");
    put("cpufreq/policy0/base_frequency", "2700000");
    put("cpufreq/policy1/base_frequency", "2100000");
    EXPECT_EQ(with_base_frequency("CPU", root), "CPU @ 2.10GHz");
    EXPECT_EQ(with_base_frequency("CPU @ 2.30GHz", root), "CPU @ 2.30GHz");
}

TEST_F(FakeTree, L3IdsNeedNotBeContiguous) {
    put("online", "0-31");
    put("info/L3_MON/mon_features", "llc_occupancy");
    put("info/L3_MON/num_rmids", "256");
    const auto l3_of = [](int pair) { return pair < 8 ? pair : pair + 8; };
    for (int cpu = 0; cpu < 32; cpu++) {
        const std::string folder = fmt::format("cpu{}/", cpu);
        const int pair = cpu % 16;
        put(folder + "topology/physical_package_id", std::to_string(pair / 8));
        put(folder + "cache/index0/level", "2");
        put(folder + "cache/index1/level", "3");
        put(folder + "cache/index1/id", std::to_string(l3_of(pair)));
        put(folder + "cache/index1/size", "32768K");
        put(folder + "cache/index1/shared_cpu_list", format_cpu_list({pair, pair + 16}));
        put(folder + "topology/thread_siblings_list", format_cpu_list({pair, pair + 16}));
        put(fmt::format("mon_data/mon_L3_{:02}/llc_occupancy", l3_of(pair)), "0");
    }
    const auto topology = read_topology(root);
    ASSERT_TRUE(topology) << topology.error().message;
    ASSERT_EQ(topology->domains.size(), 16U);
    EXPECT_EQ(topology->domains[7], (DomainInfo{7, 0, {7, 23}, 32 << 20}));
    EXPECT_EQ(topology->domains[8], (DomainInfo{16, 1, {8, 24}, 32 << 20}));
    ASSERT_EQ(topology->cores.size(), 16U);
    EXPECT_EQ(topology->cores[7], (std::vector{7, 23}));
    const auto domains = ResctrlFs::at(root)->domains().value();
    EXPECT_EQ(domains.size(), 16U);
    for (const DomainInfo& domain : topology->domains) EXPECT_TRUE(domains.contains(domain.l3));
}

TEST(Glob, BracesAreTextAsTheyAreForPinAndVictim) {
    EXPECT_TRUE(matches_glob("pods/{a,b}", "pods/{a,b}"));
    EXPECT_FALSE(matches_glob("pods/{a,b}", "pods/a"));
    EXPECT_FALSE(matches_glob("pods/*", "pods/a/b"));
}

TEST(PathWithin, TakesPathsAsPeopleTypeThem) {
    for (const char* typed : {"a/b", "/a/b/", " a//b\r\n", "./a/c/../b", "/sys/fs/cgroup/a/b/"})
        EXPECT_EQ(path_within("/sys/fs/cgroup", typed), "a/b") << typed;
    for (const char* typed : {"/", ".", "/sys/fs/cgroup"})
        EXPECT_EQ(path_within("/sys/fs/cgroup", typed), "") << typed;
    EXPECT_EQ(path_within("/sys/fs/cgroup", "a/../.."), std::nullopt);
}

TEST(SlotName, IsOnlyWhatAnEngineWouldHaveMade) {
    const SlotName made{new_engine_name(), 3, 77};
    const SlotName parsed = SlotName::parse("gold/mon_groups/" + made.text()).value_or(SlotName());
    EXPECT_EQ(parsed.engine, made.engine);
    EXPECT_EQ(parsed.origin, 77U);
    for (const char* path : {"rdt-trace-1-000001-1", "mon_groups/rdt-trace-notes",
                             "mon_groups/rdt-trace-my-own-1", "mon_groups/rdt-trace-1-000001-1-x"})
        EXPECT_FALSE(SlotName::parse(path)) << path;
}

}  // namespace
}  // namespace rdt
