// Two monitors that want one CPU, and targets in another tool's group.
#include "vm/support/figures.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using Borrowing = VmTest;
using LedgerOnNoRdt = VmTest;
using testing::ElementsAre;

TEST_F(Borrowing, TaskOnAMonitoredCpuIsAConflictAndBothAreExact) {
    Workload web({.cpus = {2}, .name = "nginx"});
    Workload local({.cpus = {2}, .local_lines = 13});
    RdtTrace trace({"stat", "-j", "-p", "web=" + web.id(), "-C", "core2=2", "-C", "quiet=1"});
    trace.wait_for_header();
    web.run(200);
    local.run(20);
    const Report report = trace.stop();

    expect_exact(report.summary("web"), web.ledger());
    const Json core = report.summary("core2");
    expect_exact(core, web.ledger() + local.ledger());
    EXPECT_LT(core["running_ns"].number(), core["enabled_ns"].number());
    EXPECT_EQ(core["running_ns"].number() + core["borrowed_ns"].number(),
              core["enabled_ns"].number());

    uint64_t switches = 0;
    uint64_t lost_ns = 0;
    for (const Json& conflict : report.of_type("conflict")) {
        EXPECT_EQ(conflict["cpu"], 2U);
        EXPECT_EQ(conflict["wanted_by"], "core2");
        EXPECT_EQ(conflict["held_by"], "web");
        EXPECT_EQ(conflict["tid"], static_cast<uint64_t>(web.pid()));
        EXPECT_EQ(conflict["comm"], "nginx");
        EXPECT_EQ(conflict["cause"], "task-over-cpu");
        EXPECT_THAT(web.ledger().rmids(), ElementsAre(conflict["rmid"].number()));
        switches += conflict["switches"].number();
        lost_ns += conflict["lost_ns"].number();
    }
    EXPECT_GE(switches, 150U);
    EXPECT_LT(report.of_type("conflict").size(), switches / 10);
    EXPECT_EQ(lost_ns, core["borrowed_ns"].number());
}

TEST_F(Borrowing, MigrantIsExactAndTheCpuItVisitedIsEstimated) {
    Workload stays({.cpus = {0}, .sleep_us = 0});
    Workload migrant({.cpus = {0}, .local_lines = 400, .sleep_us = 0});
    RdtTrace trace({"stat", "-j", "-p", "stays=" + stays.id(), "-p", "migrant=" + migrant.id(),
                    "-C", "core1=1"});
    trace.wait_for_header();
    stays.start();
    migrant.start();
    for (const int cpu : {0, 1, 0}) {
        migrant.pin({cpu});
        migrant.advance(cpu == 1 ? 10000 : 1500);
    }
    stays.pause();
    migrant.pause();
    const Report report = trace.stop();

    expect_exact(report.summary("stays"), stays.ledger());
    expect_exact(report.summary("migrant"), migrant.ledger());
    const Json total = report.summary("core1")["mbm_total_bytes"];
    EXPECT_THAT(total, Estimates(migrant.ledger().on_cpu(1).total(), 0.2));
    EXPECT_EQ(total["quality"], "estimated");
    EXPECT_EQ(total["reason"], "displaced");
    print_error("error of the CPU's estimate", error_of(total, migrant.ledger().on_cpu(1).total()));
}

TEST_F(Borrowing, PinnedCpuWinsOverOurOwnTasks) {
    Workload web({.cpus = {2}});
    RdtTrace trace({"stat", "-j", "-p", "web=" + web.id(), "-C", "core2=2", "--pin", "core2"});
    trace.wait_for_header();
    web.start();
    trace.wait_for_event("parked", "web");
    trace.wait_for("the CPU to win",
                   [](const Json& record) { return record["cause"] == "cpu-over-task"; });
    web.pause();
    trace.wait_for_event("resumed", "web");
    const Report report = trace.stop();

    expect_exact(report.summary("core2"), web.ledger());
    expect_bounds(report.summary("web"), web.ledger());
}

TEST_F(Borrowing, TargetInAForeignGroupIsReadThroughIt) {
    const Group theirs = Group::create_monitor("theirs");
    Workload web({.cpus = {0}});
    Workload stranger({.cpus = {1}});
    theirs.add(web.pid());
    for (const bool shared : {false, true}) {
        if (shared) theirs.add(stranger.pid());
        const Ledger before = web.ledger();
        RdtTrace trace({"stat", "-j", "-p", "web=" + web.id()});
        EXPECT_EQ(trace.wait_for_event("displaced", "web")["holder"], "resctrl:mon_groups/theirs");
        if (shared) stranger.start();
        web.run(50);
        stranger.pause();
        EXPECT_EQ(Group::of_thread(web.pid()), theirs);
        const Json summary = trace.stop().summary("web");
        expect_bounds(summary, web.ledger() - before);
        EXPECT_EQ(summary["mbm_total_bytes"]["quality"], shared ? "estimated" : "exact");
        EXPECT_EQ(summary["borrowed_ns"], summary["enabled_ns"]);
    }
}

TEST_F(Borrowing, StealTakesTasksAndCpusAndPutsThemBack) {
    const Group theirs = Group::create_monitor("theirs");
    Workload web({.threads = 2, .cpus = {0}});
    Workload stranger({.cpus = {1}});
    Workload local({.cpus = {3}});
    theirs.add(web.tids());
    theirs.add(stranger.pid());
    theirs.set_cpus("2-3");
    RdtTrace trace({"stat", "-j", "--steal", "-p", "web=" + web.id(), "-C", "core3=3"});
    trace.wait_for_event("stolen");
    EXPECT_EQ(theirs.cpus(), "2");
    for (Workload* workload : {&web, &stranger, &local}) workload->run(30);
    const Report report = trace.stop();

    expect_exact(report.summary("web"), web.ledger());
    expect_exact(report.summary("core3"), local.ledger());
    for (const int tid : web.tids()) EXPECT_EQ(Group::of_thread(tid), theirs);
    EXPECT_EQ(theirs.cpus(), "2-3");
}

TEST_F(Borrowing, HidingATaskFromAForeignCpuMonitorIsLogged) {
    Group::create_monitor("theirs").set_cpus("1");
    Workload web({.cpus = {1}});
    RdtTrace trace({"stat", "-j", "-p", "web=" + web.id()});
    trace.wait_for_header();
    web.run(10);
    const Json conflict = trace.stop().of_type("conflict").at(0);
    EXPECT_EQ(conflict["cause"], "task-over-foreign-cpu");
    EXPECT_EQ(conflict["wanted_by"], "resctrl:mon_groups/theirs");
}

TEST_F(Borrowing, SwitchesNameEachChangeOfOwner) {
    Workload web({.cpus = {2}});
    RdtTrace trace({"trace", "-j", "--switches", "-p", "web=" + web.id(), "-C", "core2=2"});
    trace.wait_for_header();
    web.run(50);
    std::vector<std::string> owners;
    for (const Json& change : trace.stop().of_type("switch")) {
        EXPECT_EQ(change["cpu"], 2U);
        owners.push_back(change["owner"].text());
    }
    EXPECT_GE(owners.size(), 80U);
    EXPECT_THAT(owners, testing::Each(testing::AnyOf("web", "core2")));
    EXPECT_EQ(std::ranges::adjacent_find(owners), owners.end());
}

TEST_F(LedgerOnNoRdt, LogsConflictsWithoutCounters) {
    Workload web({.cpus = {2}});
    RdtTrace trace(
        {"stat", "-j", "--no-counters", "-p", "web=" + web.id(), "-C", "core2=2", "-C", "quiet=1"});
    trace.wait_for_header();
    web.run(50);
    const Report report = trace.stop();

    uint64_t lost_ns = 0;
    for (const Json& conflict : report.of_type("conflict")) {
        EXPECT_EQ(conflict["wanted_by"], "core2");
        EXPECT_EQ(conflict["tid"], static_cast<uint64_t>(web.pid()));
        lost_ns += conflict["lost_ns"].number();
    }
    EXPECT_GT(lost_ns, 0U);
    EXPECT_EQ(report.summary("web")["enabled_ns"], lost_ns);
    EXPECT_EQ(report.summary("core2")["conflict_ns"], lost_ns);
    EXPECT_TRUE(report.summary("web")["mbm_total_bytes"]["value"].is_null());
    EXPECT_EQ(report.summary("web")["mbm_total_bytes"]["reason"], "no-counters");
}

}  // namespace
}  // namespace rdt::vm
