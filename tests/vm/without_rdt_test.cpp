// What the commands do on a machine whose resctrl is absent, cannot monitor or cannot be mounted.
#include "vm/serving.h"
#include "vm/support/command_line.h"

namespace rdt::vm {
namespace {

using WithoutRdtOnNoRdt = VmTest;
using WithoutRdtOnAllocationOnly = VmTest;
using SlowWithoutRdt = VmTest;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string scrape() { return shell("busybox wget -qO- http://127.0.0.1:9910/metrics"); }

void expect_stat_to_do_without(const std::string& cause, const Launch& launch = {}) {
    const Report report = RdtTrace({"stat", "-j", "--", "true"}, launch).finish();
    EXPECT_EQ(report.status, 0) << report.err;
    EXPECT_THAT(report.err, Not(HasSubstr("rdt-trace: ")));  // Its JSON goes there.
    EXPECT_THAT(report.of_type("header").at(0)["no_counters_because"].text(), HasSubstr(cause));
    EXPECT_EQ(report.summary("command")["mbm_total_bytes"]["reason"], "no-counters");
    EXPECT_GT(report.summary("command")["enabled_ns"].number(), 0);
}

void expect_what_needs_rdt_to_fail(const std::string& cause) {
    expect_refusal({"stat", "-e", "llc_occupancy", "--", "true"}, 125, cause);
    expect_refusal({"stat", "--format", "pqos-csv", "--", "true"}, 125, cause);
    expect_refusal({"size", "init", "-p", "init=1", "--dry-run"}, 125, cause);
    const Outcome pqos = run({"rdt-trace", "pqos", "-m", "all:0", "-t", "1"});
    EXPECT_EQ(pqos.status, 125);
    EXPECT_THAT(pqos.err, HasSubstr(cause));
}

TEST_F(WithoutRdtOnNoRdt, CommandsRunAndSayWhatIsNotMeasured) {
    const std::string line = "not measured: this machine offers no RDT";
    expect_stat_to_do_without("this machine offers no RDT");
    EXPECT_THAT(shell("rdt-trace stat -o - true"), HasSubstr(line));

    const std::string file = scratch_path("run");
    const Outcome recorded =
        run({"rdt-trace", "record", "-o", file, "-I", "50", "--duration", "300ms", "-p", "init=1"});
    EXPECT_EQ(recorded.status, 0);
    EXPECT_THAT(recorded.err, HasSubstr(line));
    EXPECT_THAT(shell("rdt-trace report --victim init " + file), HasSubstr(line));
    const Outcome repeated = run({"rdt-trace", "record", "-r", "2", "-o", file + "2", "true"});
    EXPECT_THAT(repeated.err, HasSubstr(line));
    EXPECT_EQ(repeated.err.find(line), repeated.err.rfind(line));
    expect_what_needs_rdt_to_fail("no RDT");
}

TEST_F(WithoutRdtOnNoRdt, WhyNamesTheHogAndWritesItsPage) {
    Workload web({.cpus = {1}, .sleep_us = 0});
    Workload hog({.threads = 3, .cpus = {1}, .sleep_us = 0});
    Cgroup("system.slice/web.service").add(web.pid());
    Cgroup("system.slice/hog.service").add(hog.pid());
    web.start();
    hog.start();
    const std::string page = scratch_path("page");
    const Report report =
        RdtTrace({"why", "web", "-j", "--duration", "3s", "--html", page}).finish();
    const Json verdict = report.of_type("verdict").at(0);
    EXPECT_EQ(verdict["cause"], "cpu") << verdict;
    EXPECT_EQ(verdict["suspects"][0]["monitor"], "hog.service") << verdict;
    EXPECT_THAT(must(read_file(page)), ContainsRegex("hog.service.*<svg.*</html>"));
}

TEST_F(WithoutRdtOnNoRdt, TheServerExportsWaitsAndItsClientsDoWithoutToo) {
    Workload web({.cpus = {1}, .sleep_us = 0});
    Workload hog({.cpus = {1}, .sleep_us = 0});
    Serving server({"--allow-users", "--listen", "127.0.0.1:9910", "-I", "100", "-p",
                    "web=" + web.id(), "-p", "hog=" + hog.id()});
    web.start();
    hog.start();
    wait_until("a wait behind the hog", [] {
        return scrape().find(
                   R"(rdt_wait_seconds_total{monitor="web",cause="neighbour",by="hog")") !=
               std::string::npos;
    });
    EXPECT_THAT(scrape(), ContainsRegex("\nrdt_counters_missing.message=\"this machine offers no"));
    EXPECT_THAT(scrape(), Not(ContainsRegex("rdt_(not_ready|mbm_|llc_occ|rmids)")));

    expect_stat_to_do_without("this machine offers no RDT", {.uid = 1001});
    expect_what_needs_rdt_to_fail("rdt-trace serve has started without it");
    const Json doctor = Json::parse(run({"rdt-trace", "doctor", "-j"}, {.uid = 1001}).out);
    EXPECT_TRUE(doctor["ready"].boolean() && doctor["works"]["scheduler"].boolean()) << doctor;
    EXPECT_FALSE(doctor["works"]["rdt"].boolean());
}

TEST_F(WithoutRdtOnAllocationOnly, AResctrlThatCannotMonitorIsDoneWithout) {
    expect_stat_to_do_without("cannot monitor");
    expect_what_needs_rdt_to_fail("cannot monitor");
}

TEST_F(SlowWithoutRdt, AResctrlThatCannotBeMountedIsDoneWithout) {
    // resctrl stays mounted in the first namespace, and can be mounted only once.
    const Launch hidden{
        .wrapper = {"unshare", "-m", "sh", "-c", "umount /sys/fs/resctrl && exec \"$@\"", "sh"}};
    expect_stat_to_do_without("cannot mount resctrl", hidden);
    expect_refusal({"stat", "-e", "llc", "--", "true"}, 125, "another mount namespace", hidden);
    EXPECT_THAT(run({"rdt-trace", "doctor"}, hidden).out,
                ContainsRegex("warn +mount .*Ready, without RDT"));
}

}  // namespace
}  // namespace rdt::vm
