// Limits beside usage: a class's cap, and the machine's capacity.
#include <filesystem>

#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using testing::HasSubstr;

using Limits = VmTest;

TEST_F(Limits, ACapStandsBesideTheTrafficAndItsChangeIsAnEvent) {
    Workload web({.cpus = {0}});
    const Group gold = Group::create_control("gold");
    gold.add(web.pid());
    web.start();
    RdtTrace trace({"stat", "-j", "-I", "100", "-p", "web=" + web.id()});
    EXPECT_TRUE(trace.wait_for_new_sample("web")["mb_cap"].is_null());
    gold.write("schemata", "MB:0=30");
    EXPECT_THAT(trace.wait_for_event("limit-changed")["detail"].text(), HasSubstr("MB=30"));
    EXPECT_EQ(trace.wait_for_new_sample("web")["mb_cap"]["percent"], 30);
}

TEST_F(Limits, SlowTheWholeMachineHasItsShareOnceDoctorHasMeasured) {
    const auto table = [] { return shell("rdt-trace stat -a --duration 100ms"); };
    EXPECT_THAT(table(), testing::Not(HasSubstr("OF CAPACITY")));
    EXPECT_THAT(run({"rdt-trace", "doctor", "--measure-capacity"}).out,
                testing::ContainsRegex("capacity.*[1-9].* MiB/s"));
    EXPECT_THAT(table(), HasSubstr("OF CAPACITY"));
    EXPECT_TRUE(std::filesystem::remove("/var/lib/rdt-trace/capacity"));
}

}  // namespace
}  // namespace rdt::vm
