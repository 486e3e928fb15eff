// Targets that fork, exec or exit while rdt-trace attaches, and odd places to run it from.
#include "vm/support/figures.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using Attaching = VmTest;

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

TEST_F(Attaching, InAPidNamespaceIsRefusedByName) {
    const Report report =
        RdtTrace({"stat", "--", "true"}, {.wrapper = {"unshare", "-pf", "--mount-proc"}}).finish();
    EXPECT_EQ(report.status, 125);
    EXPECT_THAT(report.err, testing::HasSubstr("pid namespace"));
}

}  // namespace
}  // namespace rdt::vm
