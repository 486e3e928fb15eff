// `doctor --self-test` passes on every machine that follows its manual, and on no other.
#include <sys/utsname.h>

#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using SlowSelfTest = VmTest;
using SelfTestOnCache = VmTest;
using SelfTestOnFewRmids = VmTest;
using SelfTestOnOccupancyOnly = VmTest;
using SelfTestOnPseudoLock = VmTest;
using SelfTestOnSnc = VmTest;
using SelfTestOnAmd = VmTest;
using SelfTestOnAbmc = VmTest;
using SelfTestOnLarge = VmTest;
using SelfTestOnBroken = VmTest;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Outcome self_test(const Launch& launch = {}) {
    return Process({"rdt-trace", "doctor", "--self-test"}, launch).finish(4 * kDeadline);
}

std::string expect_to_pass(const Launch& launch = {}) {
    const Outcome outcome = self_test(launch);
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, Not(HasSubstr("attach the report")));
    EXPECT_THAT(outcome.out, ContainsRegex("ok +occupancy +reading left [^\n]*; expected "));
    return outcome.out;
}

TEST_F(SlowSelfTest, PassesInsideAClassAndReportsNothingPersonal) {
    const Group secret = Group::create_control("secret");
    const std::string out = expect_to_pass({.before_exec = [&] { secret.add(0); }});
    EXPECT_THAT(out, ContainsRegex("ok +self-test +a monitor counted 128 MiB"));

    const size_t start = out.find("/run/scratch/rdt-trace-self-test-");
    const std::string path = out.substr(start, out.find(' ', start) - start);
    const std::string report = must(read_file(path));
    EXPECT_THAT(report, ContainsRegex("family 6 model 143.*multiple of 81920; expected 81920"));
    utsname system{};
    uname(&system);
    for (const char* word : {"secret", "/", "root", static_cast<const char*>(system.nodename)})
        EXPECT_THAT(report, Not(HasSubstr(word)));
}

TEST_F(SelfTestOnCache, Passes) { expect_to_pass(); }
TEST_F(SelfTestOnFewRmids, Passes) { expect_to_pass(); }
TEST_F(SelfTestOnOccupancyOnly, Passes) { expect_to_pass(); }
TEST_F(SelfTestOnPseudoLock, Passes) { expect_to_pass(); }
TEST_F(SelfTestOnAbmc, Passes) { expect_to_pass(); }
TEST_F(SelfTestOnLarge, Passes) { expect_to_pass(); }

TEST_F(SelfTestOnSnc, PassesInOneNodesPartOfTheCache) {
    EXPECT_THAT(expect_to_pass(), HasSubstr("16.0 MiB in the L3; expected above 0, and up to one"));
}

TEST_F(SelfTestOnAmd, PassesWithUnavailableCountersAndWriteBacksInTotalAlone) {
    EXPECT_THAT(expect_to_pass(), ContainsRegex("a group read no number.*local counted 0 B of"));
}

TEST_F(SelfTestOnBroken, FailsThoughDoctorAloneSeesNothing) {
    EXPECT_EQ(run({"rdt-trace", "doctor"}).status, 0);
    const Outcome outcome = self_test();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, ContainsRegex("fail +traffic [^\n]* 256 MiB [^\n]*expected 128 MiB"));
    EXPECT_THAT(outcome.out, ContainsRegex("fail +occupancy .*fail +self-test "));
}

}  // namespace
}  // namespace rdt::vm
