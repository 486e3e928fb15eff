// --comm: every process of a name.
#include "vm/support/figures.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using Comm = VmTest;

TEST_F(Comm, RunningProcessesAreExactAndOneThatCameAndWentUnseenIsBounded) {
    const std::string twin = shell(
        "ln -sf $(command -v rdt-workload) $TMPDIR/a-rather-long-process-name; echo $TMPDIR/a-r*");
    Workload web({.threads = 2, .cpus = {0, 2}, .spawn = Spawn::kProcesses});
    RdtTrace trace({"stat", "-j", "--comm", "web=rdt-workload", "--comm",
                    "a-rather-long-process-name", "--comm", "a-rather"});
    trace.wait_for_header();
    web.run(20);
    const Ledger truth = web.stop();

    const WorkloadCommand job({.cpus = {1}, .steps = 20});
    Args command = job.command();
    command[0] = twin;
    trace.signal(SIGSTOP);
    EXPECT_EQ(run(command).status, 0);
    trace.signal(SIGCONT);

    const Report report = trace.stop();
    EXPECT_EQ(report.summary("web")["kind"].text(), "comm");
    expect_exact(report.summary("web"), truth);
    expect_bounds(report.summary("a-rather-long-process-name"), job.ledger());
    EXPECT_GT(report.summary("a-rather-long-process-name")["enabled_ns"].number(), 0U);
    EXPECT_EQ(report.summary("a-rather")["enabled_ns"].number(), 0U);
}

}  // namespace
}  // namespace rdt::vm
