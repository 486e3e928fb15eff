// Experiments that are killed or stopped, on the real freezer and resctrl.
#include "base/text.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using testing::HasSubstr;

constexpr std::chrono::seconds kPromptly{2};

using SlowUndo = VmTest;

struct Pods {
    Pods() {
        Cgroup("pods/web").add(web.pid());
        Cgroup("pods/hog").add(hog.pid());
        web.start();
        hog.start();
    }
    Workload web{{.cpus = {0}}};
    Workload hog{{.cpus = {1}, .local_lines = 100'000}};
};

bool frozen() { return must(read_file(Cgroup("pods/hog").path() + "/cgroup.freeze")) == "1"; }

Args confirming() {
    return {"why",        "pods/web", "--for-each-cgroup", "pods/*", "--confirm",
            "--duration", "1.5s",     "--pause",           "1500"};
}

int guardian_of(const Process& command) {
    return std::stoi(shell(fmt::format("pgrep -x -P {} rdt-guardian", command.pid())));
}

// A killed engine's groups wait for the next one.
void clean_up() { shell("rdt-trace stat -C 0 --duration 1ms"); }

TEST_F(SlowUndo, TheGuardianThawsAfterAKillAndDuringAStop) {
    const Pods pods;
    for (const int number : {SIGKILL, SIGSTOP}) {
        RdtTrace why(confirming());
        why.wait_while_running("a pause", frozen);
        const int guardian = guardian_of(why);
        why.signal(number);
        wait_until("the thaw", [] { return !frozen(); }, kPromptly);
        why.stop(SIGKILL);
        wait_until("the guardian to end", [&] {
            return read_file(fmt::format("/proc/{}/cmdline", guardian)).value_or("").empty();
        });
    }
    clean_up();
}

TEST_F(SlowUndo, IfBothDieDoctorTellsAndTheNextStartUndoes) {
    const Pods pods;
    RdtTrace why(confirming());
    why.wait_while_running("the plan",
                           [&] { return why.err().find("will freeze") != std::string::npos; });
    const int guardian = guardian_of(why);
    why.wait_while_running("a pause", frozen);
    why.signal(SIGSTOP);
    ::kill(guardian, SIGKILL);
    why.stop(SIGKILL);
    wait_until("doctor to tell",
               [] { return run({"rdt-trace", "doctor"}).out.find("froze") != std::string::npos; });
    ASSERT_TRUE(frozen());
    EXPECT_THAT(run({"rdt-trace", "stat", "-C", "0", "--duration", "1ms"}).err, HasSubstr("undid"));
    EXPECT_FALSE(frozen());
}

TEST_F(SlowUndo, AKilledSizeLeavesTheClassesAsTheAdministratorWants) {
    const Pods pods;
    const Group gold = Group::create_control("gold");
    gold.add(pods.web.pid());
    const std::string usual = Group().read("schemata");
    RdtTrace size({"size", "pods/web"});
    size.wait_while_running(
        "narrower masks",
        [&] { return Group().read("schemata") != usual && gold.read("schemata") != usual; },
        std::chrono::minutes{2});
    size.signal(SIGSTOP);
    gold.write("schemata", "L3:0=18");
    size.stop(SIGKILL);
    wait_until("the class to go", [] { return !Group("rdt-size").exists(); }, kPromptly);
    EXPECT_EQ(Group().read("schemata"), usual);
    EXPECT_THAT(gold.read("schemata"), testing::ContainsRegex("L3:0=0*18;"));
    EXPECT_EQ(Group::of_thread(pods.web.pid()), gold);
    clean_up();
}

}  // namespace
}  // namespace rdt::vm
