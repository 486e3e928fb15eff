// Figures against the workload's own ledger, to the byte, while RMIDs are plenty.
#include "vm/support/figures.h"

#include <bit>

#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using Figures = VmTest;
using Borrowing = VmTest;
using Occupancy = VmTest;
using Attaching = VmTest;
using LedgerOnNoRdt = VmTest;
using testing::ElementsAre;

TEST_F(Figures, CommandWithShortLivedDescendantsIsExactInEveryDomain) {
    const WorkloadCommand job(
        {.cpus = {0, 1, 2, 3}, .steps = 40, .spawn = Spawn::kProcesses, .exit_status = 7});
    const Report report = RdtTrace(Args{"stat", "-j", "-I", "100", "--"} + job.command()).finish();

    EXPECT_EQ(report.status, 7);
    EXPECT_GT(job.ledger().in_domain(0).remote(), 0U);
    EXPECT_GT(job.ledger().in_domain(1).remote(), 0U);
    expect_exact(report.summary("command"), job.ledger());
    uint64_t sampled = 0;
    for (const Json& sample : report.samples("command"))
        sampled += sample["mbm_total_bytes"]["value"].number();
    EXPECT_EQ(sampled, job.ledger().total());
}

TEST_F(Figures, OverlappingTaskMonitorsAreAllExact) {
    const Cgroup pod("pod");
    Workload web({.threads = 3, .cpus = {0, 1, 2}});
    Workload sidecar({.cpus = {3}, .local_lines = 77});
    Cgroup("pod/app").add(web.pid());
    pod.add(sidecar.pid());
    const int thread = web.tids()[2];
    RdtTrace trace({"stat", "-j", "-G", "pod", "-G", "pod/app/", "-p", "web=" + web.id(), "-p",
                    "again=" + web.id(), "-t", "thread=" + std::to_string(thread)});
    trace.wait_for_header();
    web.run(50);
    sidecar.run(50);
    const Report report = trace.stop();

    expect_exact(report.summary("pod"), web.ledger() + sidecar.ledger());
    for (const char* name : {"pod/app", "web", "again"})
        expect_exact(report.summary(name), web.ledger());
    expect_exact(report.summary("thread"), web.ledger().of_thread(thread));
}

TEST_F(Figures, TargetInTwoControlGroupsIsExactAndKeepsItsClasses) {
    const Group gold = Group::create_control("gold");
    Workload web({.threads = 2, .cpus = {0, 2}});
    const std::vector<int> tids = web.tids();
    gold.add(tids[1]);
    web.run(5);
    const Ledger before = web.ledger();

    RdtTrace trace({"stat", "-j", "-p", "web=" + web.id()});
    trace.wait_for_header();
    web.run(50);
    const Json summary = trace.stop().summary("web");
    expect_exact(summary, web.ledger() - before);
    EXPECT_EQ(summary["classes"].dump(), R"(["/","gold"])");

    web.run(5);
    EXPECT_THAT(web.ledger().of_thread(tids[0]).closids(), ElementsAre(0));
    EXPECT_THAT(web.ledger().of_thread(tids[1]).closids(), ElementsAre(testing::Gt(0U)));
    EXPECT_EQ(Group::of_thread(tids[0]), Group());
    EXPECT_EQ(Group::of_thread(tids[1]), gold);
}

TEST_F(Figures, TaskThatNeverSwitchesIsInEveryInterval) {
    Workload spinner({.cpus = {3}, .sleep_us = 0});
    spinner.start();
    RdtTrace trace({"stat", "-j", "-I", "200", "-p", "spin=" + spinner.id()});
    for (int interval = 0; interval < 6; interval++) {
        const Json sample = trace.wait_for(
            "a sample", [](const Json& record) { return record["type"] == "sample"; });
        const uint64_t span = sample["end_ns"].number() - sample["start_ns"].number();
        EXPECT_GT(sample["running_ns"].number(), 0U) << sample;
        EXPECT_EQ(sample["running_ns"], sample["enabled_ns"]) << sample;
        EXPECT_LT(sample["running_ns"].number(), 2 * span) << sample;
        EXPECT_EQ(sample["mbm_total_bytes"]["quality"], "exact") << sample;
    }
}

TEST_F(Figures, SystemGroupsAndEachCpuAreExactWithoutTakingTasks) {
    const Group gold = Group::create_control("gold");
    const Group theirs = Group::create_monitor("theirs", gold);
    Workload plain({.cpus = {0}});
    Workload classed({.cpus = {2}, .local_lines = 31});
    Workload watched({.cpus = {1}, .local_lines = 57});
    gold.add({classed.pid(), watched.pid()});
    theirs.add(watched.pid());
    RdtTrace groups({"stat", "-j", "-a", "--resctrl-group", "gold=gold/", "--resctrl-group",
                     "theirs=" + theirs.path()});
    groups.wait_for_header();
    EXPECT_THAT(Group::slots(), testing::SizeIs(0));
    RdtTrace cpus({"stat", "-j", "-a", "-A"});
    cpus.wait_for_header();
    for (Workload* workload : {&plain, &classed, &watched}) workload->run(30);

    const Report by_group = groups.stop();
    expect_exact(by_group.summary("system"), plain.ledger() + classed.ledger() + watched.ledger());
    expect_exact(by_group.summary("gold"), classed.ledger() + watched.ledger());
    expect_exact(by_group.summary("theirs"), watched.ledger());
    const Report by_cpu = cpus.stop();
    expect_exact(by_cpu.summary("cpu0"), plain.ledger());
    expect_exact(by_cpu.summary("cpu1"), watched.ledger());
    expect_exact(by_cpu.summary("cpu2"), classed.ledger());
    expect_exact(by_cpu.summary("cpu3"), {});
}

TEST_F(Figures, CgroupFollowsTasksThatEnterAndLeave) {
    const Cgroup pod("pod");
    Workload visitor({.threads = 2, .cpus = {1, 2}});
    RdtTrace trace({"stat", "-j", "-I", "100", "-G", "pod"});
    trace.wait_for_header();
    visitor.run(10);
    const Ledger before = visitor.ledger();

    pod.add(visitor.pid());
    wait_until("the visitor is tagged", [&] { return in_slots(visitor); });
    trace.wait_for_new_sample("pod");
    visitor.run(30);
    const Ledger inside = visitor.ledger() - before;
    trace.wait_for_new_sample("pod");

    Cgroup("").add(visitor.pid());
    wait_until("the visitor is let go", [&] { return Group::of_thread(visitor.pid()) == Group(); });
    trace.wait_for_new_sample("pod");
    visitor.run(10);
    expect_exact(trace.stop().summary("pod"), inside);
}

TEST_F(Figures, GlobFollowsCgroupsAsTheyComeAndGo) {
    const Cgroup pods("pods");
    RdtTrace trace({"stat", "-j", "-I", "100", "--for-each-cgroup", "pods/*"});
    trace.wait_for_header();
    const Cgroup web("pods/web");
    trace.wait_for_event("monitor-added", "pods/web");
    Workload server({.cpus = {2}});
    web.add(server.pid());
    wait_until("the server is tagged", [&] { return in_slots(server); });
    trace.wait_for_new_sample("pods/web");
    server.run(20);
    const Ledger truth = server.stop();
    web.remove();
    trace.wait_for_event("monitor-ended", "pods/web");
    wait_until("its slot is freed", [] { return Group::slots().empty(); });
    expect_exact(trace.stop().summary("pods/web"), truth);
}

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

TEST_F(Occupancy, OfACommandIsExact) {
    const WorkloadCommand job({.threads = 2, .cpus = {0, 2}, .steps = 5, .occupancy_lines = 4096});
    const Json summary =
        RdtTrace(Args{"stat", "-j", "--"} + job.command()).finish().summary("command");
    EXPECT_THAT(summary["llc_occupancy_bytes"], IsExactly(job.ledger().occupancy()));
    EXPECT_THAT(domain(summary, 1)["llc_occupancy_bytes"], IsExactly(uint64_t{4096} * 64));
}

TEST_F(Occupancy, AfterALateAttachIsALowerBoundThatIsSampledDuringSleep) {
    const Group gold = Group::create_control("gold");
    gold.write("schemata", "L3:0=3");
    Workload web({.cpus = {0}, .occupancy_lines = 100});
    gold.add(web.pid());
    web.run(1);
    RdtTrace trace({"stat", "-j", "-I", "100", "-e", "llc_occupancy", "-p", "web=" + web.id()});
    trace.wait_for_header();
    const auto level = [&](int32_t lines) {
        web.occupy(lines);
        web.run(2);
        return trace.wait_for_new_sample("web")["llc_occupancy_bytes"];
    };
    EXPECT_TRUE(level(2000)["rising"].boolean());
    EXPECT_EQ(level(-500)["value"], 1500U * 64);
    trace.wait_for("a plateau", [](const Json& record) {
        return record["type"] == "sample" && !record["llc_occupancy_bytes"]["rising"].boolean();
    });

    const Json summary = trace.stop().summary("web");
    const Json last = summary["llc_occupancy_bytes"];
    EXPECT_THAT(last, Bounds(web.ledger().occupancy()));
    EXPECT_EQ(last["quality"], "lower_bound");
    EXPECT_EQ(last["value"], 1500U * 64);
    EXPECT_EQ(last["peak"], 2000U * 64);
    EXPECT_LT(last["mean"].number(), 2000U * 64);
    EXPECT_EQ(summary["allowed_bytes"],
              uint64_t{32 << 20} * 2 /
                  std::popcount(std::stoul(Group("info/L3").read("cbm_mask"), nullptr, 16)));
}

TEST_F(Attaching, DuringStormsOfForksAndThreadsMissesNoChild) {
    for (const Spawn spawn : {Spawn::kProcesses, Spawn::kThreads}) {
        const Cgroup pod("pod");
        Workload storm({.threads = 2, .cpus = {0, 2}, .sleep_us = 0, .spawn = spawn});
        pod.add(storm.pid());
        storm.start();
        RdtTrace trace({"stat", "-j", "-I", "100", "-p", "storm=" + storm.id(), "-G", "pod"});
        trace.wait_for_header();
        storm.advance(10);
        storm.pause();
        const Ledger before = storm.ledger();
        const uint64_t from = trace.wait_for_new_sample("storm")["end_ns"].number();
        storm.run(30);
        const Report report = trace.stop();
        for (const char* name : {"storm", "pod"}) {
            uint64_t counted = 0;
            for (const Json& sample : report.samples(name))
                if (sample["start_ns"].number() >= from)
                    counted += sample["mbm_total_bytes"]["low"].number();
            EXPECT_EQ(counted, (storm.ledger() - before).total()) << name;
        }
    }
}

TEST_F(Attaching, ChildClonedIntoACgroupCountsThere) {
    const Cgroup pod("pod");
    Workload runtime({.cpus = {0, 2}, .spawn = Spawn::kProcesses, .spawn_cgroup = pod.path()});
    RdtTrace trace({"stat", "-j", "-G", "pod", "-p", "runtime=" + runtime.id()});
    trace.wait_for_header();
    runtime.run(30);
    const Report report = trace.stop();
    expect_bounds(report.summary("pod"), runtime.ledger());
    EXPECT_GT(report.summary("pod")["enabled_ns"].number(), 0U);
    expect_exact(report.summary("runtime"), runtime.ledger());
}

TEST_F(Attaching, ThreadThatCallsExecIsFollowed) {
    Workload web({.threads = 3, .cpus = {0, 1, 2}});
    RdtTrace trace({"stat", "-j", "-I", "100", "-p", "web=" + web.id(), "-t",
                    "last=" + std::to_string(web.tids()[2])});
    trace.wait_for_header();
    web.exec_from_last_thread();
    trace.wait_for_new_sample("last");
    web.run(20);
    const Report report = trace.stop();
    expect_exact(report.summary("web"), web.ledger());
    expect_exact(report.summary("last"), web.ledger());
}

TEST_F(Attaching, RunEndsWhenItsTargetsHaveExited) {
    Workload web({.threads = 2});
    RdtTrace trace({"stat", "-j", "-p", "web=" + web.id()});
    trace.wait_for_header();
    web.run(10);
    const Ledger truth = web.stop();
    expect_exact(trace.finish().summary("web"), truth);
}

TEST_F(Attaching, FromACpusetThatHoldsOnlyCpu0) {
    Cgroup("").write("cgroup.subtree_control", "+cpuset");
    const Cgroup jail("jail");
    jail.write("cpuset.cpus", "0");
    Workload local({.cpus = {3}});
    RdtTrace trace({"stat", "-j", "-C", "core3=3"}, {.before_exec = [&] { jail.add(0); }});
    trace.wait_for_header();
    local.run(20);
    expect_exact(trace.stop().summary("core3"), local.ledger());
}

TEST_F(Attaching, ObserverLeavesMonitoredCpusButItsCommandDoesNot) {
    const Outcome outcome = run({"rdt-trace", "stat", "-C", "1-2", "--", "sh", "-c",
                                 "grep -h Cpus_allowed_list /proc/$PPID/status /proc/$$/status"});
    EXPECT_EQ(outcome.out, "Cpus_allowed_list:\t0,3\nCpus_allowed_list:\t0-3\n");
}

TEST_F(Attaching, InAPidNamespaceIsRefusedByName) {
    const Report report =
        RdtTrace({"stat", "--", "true"}, {.wrapper = {"unshare", "-pf", "--mount-proc"}}).finish();
    EXPECT_EQ(report.status, 125);
    EXPECT_THAT(report.err, testing::HasSubstr("pid namespace"));
}

}  // namespace
}  // namespace rdt::vm
