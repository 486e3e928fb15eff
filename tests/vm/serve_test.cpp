
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <optional>

#include "vm/serving.h"

namespace rdt::vm {
namespace {

using SeveralPeople = VmTest;
using Serve = VmTest;
using ServeGuests = VmTest;
using testing::HasSubstr;
using testing::Not;

Json total(const Report& report, std::string_view monitor) {
    return report.summary(monitor)["mbm_total_bytes"];
}

bool has_conflict(const Report& report, int cpu, int tid) {
    return std::ranges::any_of(report.of_type("conflict"), [&](const Json& conflict) {
        return conflict["cpu"] == static_cast<uint64_t>(cpu) &&
               conflict["tid"] == static_cast<uint64_t>(tid);
    });
}

void expect_refusal(const Args& arguments, const Launch& launch, std::string_view cause) {
    const Report report = RdtTrace(arguments, launch).finish();
    EXPECT_EQ(report.status, 125);
    EXPECT_THAT(report.err, HasSubstr(cause));
    EXPECT_TRUE(report.of_type("summary").empty());
}

void one_watches_a_cpu_and_another_a_process_on_it() {
    Workload web({.cpus = {2}});
    Workload other({.cpus = {2}, .local_lines = 300});
    RdtTrace process({"stat", "-j", "-p", "web=" + web.id()});
    process.wait_for_header();
    RdtTrace cpu({"stat", "-j", "-C", "two=2"});
    cpu.wait_for_header();
    other.start();
    web.run(100);
    other.pause();
    const Report of_cpu = cpu.stop();
    const Report of_process = process.stop();
    EXPECT_THAT(total(of_cpu, "two"), IsExactly((web.ledger() + other.ledger()).total()));
    EXPECT_THAT(total(of_process, "web"), IsExactly(web.ledger().total()));
    EXPECT_TRUE(has_conflict(of_cpu, 2, web.pid()));
    EXPECT_TRUE(has_conflict(of_process, 2, web.pid()));
}

TEST_F(SeveralPeople, SeparateEnginesAreBothRightAndBothLogTheConflict) {
    one_watches_a_cpu_and_another_a_process_on_it();
}

TEST_F(SeveralPeople, ClientsOfServeAreBothRightAndBothLogTheConflict) {
    const Serving server;
    one_watches_a_cpu_and_another_a_process_on_it();
}

TEST_F(SeveralPeople, WhenOneExitsTheOtherTakesOverWhatItReadThrough) {
    Workload web({.cpus = {1}});
    RdtTrace first({"stat", "-j", "-p", "web=" + web.id()});
    first.wait_for_header();
    const Group firsts = Group::of_thread(web.pid());
    RdtTrace second({"stat", "-j", "-I", "100", "-p", "web=" + web.id()});
    second.wait_for_header();
    web.run(50);
    EXPECT_EQ(Group::of_thread(web.pid()), firsts);
    second.wait_for_new_sample("web");
    EXPECT_THAT(total(first.stop(), "web"), IsExactly(web.ledger().total()));

    wait_until("the second engine's slot", [&] { return Group::of_thread(web.pid()) != Group(); });
    second.wait_for_new_sample("web");
    web.run(50);
    const Json figure = total(second.stop(), "web");
    EXPECT_THAT(figure, Bounds(web.ledger().total()));
    EXPECT_EQ(figure["low"], web.ledger().total());
}

// Separate engines could only estimate the thread, whose RMID the other one holds.
TEST_F(Serve, OverlappingClientsAreAllExact) {
    const Cgroup pod("pod");
    Workload web({.threads = 2, .cpus = {0, 1}});
    Workload sidecar({.cpus = {0}, .local_lines = 10});
    pod.add(web.pid());
    pod.add(sidecar.pid());
    const Serving server;
    RdtTrace of_pod({"stat", "-j", "-G", "pod=pod"});
    of_pod.wait_for_header();
    RdtTrace of_thread({"stat", "-j", "-t", "one=" + web.id()});
    of_thread.wait_for_header();
    sidecar.start();
    web.run(50);
    sidecar.pause();
    EXPECT_THAT(total(of_pod.stop(), "pod"), IsExactly((web.ledger() + sidecar.ledger()).total()));
    web.run(50);
    EXPECT_THAT(total(of_thread.stop(), "one"),
                IsExactly(web.ledger().of_thread(web.pid()).total()));
}

TEST_F(Serve, AKilledClientsMonitorsAreReleased) {
    const Workload web;
    const Serving server;
    RdtTrace client({"stat", "-j", "-p", web.id()});
    client.wait_for_header();
    EXPECT_THAT(Group::of_thread(web.pid()).name(), HasSubstr(std::to_string(server.pid())));
    client.stop(SIGKILL);
    wait_until("the release", [&] { return Group::of_thread(web.pid()) == Group(); });
}

// The server's tick and the client's deadline fall together.
TEST_F(Serve, SlowADurationOfWholeIntervalsLeavesNoSliver) {
    const Serving server;
    const Report report = Report::parse(shell("rdt-trace stat -j -C 1 -I 1000 --duration 1"));
    const Json whole = report.summary("cpu1");
    const uint64_t next_tick_ns = whole["start_ns"].number() + 2'000'000'000;  // if it is held up
    EXPECT_GE(report.samples("cpu1").at(0)["end_ns"].number(),
              std::min(whole["end_ns"].number(), next_tick_ns));
}

TEST_F(Serve, ItsRmidLimitBindsItsClients) {
    Workload workload({.threads = 4});
    const Serving server({"--max-rmids", "2"});
    Args arguments{"stat", "-j", "--max-rmids", "20"};
    for (const int tid : workload.tids()) arguments = arguments + Args{"-t", std::to_string(tid)};
    RdtTrace client(arguments);
    client.wait_for_header();
    workload.run(50);
    EXPECT_EQ(Group::slots().size(), 2);
    const Report report = client.stop();
    EXPECT_FALSE(report.events("parked").empty());
}

TEST_F(Serve, AStoppedClientHoldsUpNoOneAndLosesNothing) {
    Workload web;
    const Serving server;
    RdtTrace stopped({"stat", "-j", "-I", "10", "-p", "web=" + web.id()});
    stopped.wait_for_header();
    stopped.signal(SIGSTOP);
    web.run(20);
    const WorkloadCommand job({.steps = 20, .spawn = Spawn::kProcesses, .exit_status = 3});
    const Report report = RdtTrace(Args{"stat", "-j", "--"} + job.command()).finish();
    EXPECT_EQ(report.status, 3);
    EXPECT_THAT(total(report, "command"), IsExactly(job.ledger().total()));
    stopped.signal(SIGCONT);
    EXPECT_THAT(total(stopped.stop(), "web"), IsExactly(web.ledger().total()));
}

TEST_F(Serve, StoppingItGivesClientsTheirFiguresAndTheCause) {
    Workload web;
    Serving server;
    RdtTrace client({"stat", "-j", "-p", "web=" + web.id()});
    client.wait_for_header();
    web.run(20);
    EXPECT_EQ(server.stop(SIGTERM).status, 0);
    const Report report = client.finish();
    EXPECT_EQ(report.status, 125);
    EXPECT_THAT(report.err, HasSubstr("serve was stopped"));
    EXPECT_THAT(total(report, "web"), IsExactly(web.ledger().total()));
}

TEST_F(Serve, SlowAKilledServerBlocksNeitherClientsNorItsSuccessor) {
    Serving killed({"-C", "1"});
    expect_refusal({"serve"}, {}, "another rdt-trace serve is running");
    RdtTrace client({"stat", "-j", "-C", "2"});
    client.wait_for_header();
    killed.stop(SIGKILL);
    EXPECT_THAT(client.finish().err, HasSubstr("went away"));
    EXPECT_EQ(RdtTrace({"stat", "true"}).finish().status, 0);
    const Serving successor;
}

TEST_F(Serve, SlowNoCountersWorksOnEitherSide) {
    const WorkloadCommand job({.steps = 10});
    {
        const Serving server({"--no-counters"});
        const Report report = RdtTrace(Args{"stat", "-j", "--"} + job.command()).finish();
        EXPECT_THAT(total(report, "command"), IsExactly(job.ledger().total()));
    }
    const Serving server;
    const Report report = RdtTrace({"stat", "-j", "--no-counters", "true"}).finish();
    EXPECT_EQ(total(report, "command")["reason"], "no-counters");
    EXPECT_GT(report.summary("command")["enabled_ns"].number(), 0);
}

TEST_F(Serve, AClientInAPidNamespaceGetsTheRightFigures) {
    const Serving server;
    const WorkloadCommand job({.cpus = {0, 2}, .steps = 20, .spawn = Spawn::kProcesses});
    const Launch contained{.wrapper = {"unshare", "--pid", "--fork", "--mount-proc"}};
    const Report report = RdtTrace(Args{"stat", "-j", "--"} + job.command(), contained).finish();
    EXPECT_THAT(total(report, "command"), IsExactly(job.ledger().total()));
    expect_refusal({"stat", "-j", "-p", std::to_string(server.pid())}, contained, "no process");
}

TEST_F(Serve, AClientInACgroupNamespaceIsRefusedCgroups) {
    const Serving server;
    const Cgroup pod("pod");
    expect_refusal({"stat", "-j", "-G", "pod"}, {.wrapper = {"unshare", "--cgroup"}},
                   "another cgroup namespace");
}

TEST_F(ServeGuests, AreRefusedByDefault) {
    const Serving server;
    expect_refusal({"stat", "-j", "true"}, {.uid = kAlice}, "--allow-users");
}

TEST_F(ServeGuests, MonitorTheirOwnProcessesAndLearnOfNoOthers) {
    Workload mine({.cpus = {1}}, {.uid = kAlice});
    Workload secret({.cpus = {1}, .name = "secret"}, {.uid = kBob});
    const Serving server({"--allow-users", "-C", "secret-cpu=1", "-p", "secret=" + secret.id()});
    RdtTrace guest({"stat", "-j", "-I", "50", "-p", "mine=" + mine.id()}, {.uid = kAlice});
    guest.wait_for_header();
    secret.start();
    mine.run(100);
    const Report report = guest.stop();
    EXPECT_THAT(total(report, "mine"), IsExactly(mine.ledger().total()));
    EXPECT_THAT(report.out + report.err, Not(HasSubstr("secret")));
    EXPECT_THAT(report.out + report.err, Not(HasSubstr("(other)")));

    expect_refusal({"stat", "-j", "-p", secret.id()}, {.uid = kAlice}, "another user's");
    expect_refusal({"stat", "-j", "-a"}, {.uid = kAlice}, "only root may");
}

TEST_F(ServeGuests, AreHeldToTheirQuota) {
    const Workload mine({}, {.uid = kAlice});
    const Serving server({"--allow-users", "--user-quota", "1"});
    RdtTrace first({"stat", "-j", "-p", mine.id()}, {.uid = kAlice});
    first.wait_for_header();
    expect_refusal({"stat", "-j", "true"}, {.uid = kAlice}, "quota");
    EXPECT_EQ(RdtTrace({"stat", "true"}, {.uid = kBob}).finish().status, 0);
}

// The workload's command line, with a copy of the program that is set-user-id root.
Args as_setuid_root(const WorkloadCommand& workload) {
    Args command = workload.command();
    command[0] = scratch_path("setuid-workload");
    shell("install -m 4755 $(command -v rdt-workload) " + command[0]);
    return command;
}

TEST_F(ServeGuests, NeverCountAPrivilegedDescendant) {
    // Alice's workload has a child, which waits at a pipe and then becomes root's endless workload.
    const WorkloadCommand roots({.cpus = {1}});
    const std::string gate = scratch_path("gate");
    ASSERT_EQ(::mkfifo(gate.c_str(), 0644), 0);
    const std::string script = fmt::format(R"((read go <{} && exec {}) & exec "$@")", gate,
                                           fmt::join(as_setuid_root(roots), " "));
    // The child stays on one L3, so that it runs as Alice and as root on the same counter.
    Workload mine({.cpus = {0}},
                  {.uid = kAlice, .wrapper = {"taskset", "-c", "0,1", "sh", "-c", script, "sh"}});
    const int child =
        std::stoi(must(read_file(fmt::format("/proc/{0}/task/{0}/children", mine.pid()))));
    const Serving server({"--allow-users"});
    RdtTrace guest({"stat", "-j", "-I", "50", "-p", "mine=" + mine.id()}, {.uid = kAlice});
    guest.wait_for_header();
    const Group slot = Group::of_thread(mine.pid());
    ASSERT_EQ(Group::of_thread(child), slot);

    // The child keeps Alice's RMID from its exec until the server moves it. Holding the server up
    // makes sure that some of root's bytes reach her counter.
    server.signal(SIGSTOP);
    siginfo_t stopped{};
    ASSERT_EQ(::waitid(P_PID, static_cast<id_t>(server.pid()), &stopped, WSTOPPED), 0);
    must(write_file(gate, "go\n"));
    wait_until("root's bytes on her counter",
               [&] { return slot.counter(0, "mbm_total_bytes") > 0; });
    server.signal(SIGCONT);
    wait_until("the child to leave her RMID", [&] { return Group::of_thread(child) != slot; });
    guest.wait_for_new_sample("mine");

    // From here on, both work at once.
    const uint64_t roots_before = roots.ledger().total();
    mine.run(20);
    wait_until("more of root's bytes", [&] { return roots.ledger().total() > roots_before; });

    // She gets no byte more than her own. She may lose the counter's first step, because the child
    // could have begun it.
    const Json figure = total(guest.stop(), "mine");
    const uint64_t truth = mine.ledger().total();
    ASSERT_FALSE(figure["value"].is_null()) << figure;
    EXPECT_LE(figure["value"].number(), truth) << figure;
    EXPECT_GE(figure["low"].number(), truth - lab::kStepBytes) << figure;
    EXPECT_TRUE(figure["high"].is_null()) << "an upper bound would show root's bytes: " << figure;
}

TEST_F(ServeGuests, AreRefusedAProcessThatHasAPrivilegedDescendant) {
    const Serving server({"--allow-users"});
    const Launch alice{.uid = kAlice};
    const WorkloadCommand roots({});
    const Process parent(Args{"sh", "-c", "\"$@\"; exit", "sh"} + as_setuid_root(roots), alice);
    wait_until("the child", [&] { return roots.tids().at(0) != 0; });
    expect_refusal({"stat", "-j", "-p", std::to_string(parent.pid())}, alice, "a descendant");
}

TEST_F(Serve, RaisesItsSoftLimitOnDescriptors) {
    RdtTrace server({"serve"}, {.wrapper = {"prlimit", "--nofile=1024:4096"}});
    server.wait_for_output("serving at");
    EXPECT_EQ(shell(fmt::format("prlimit --pid {} --nofile --noheadings -o SOFT", server.pid())),
              "4096");
}

// The second run of -r, and every probe, starts after rdt-trace has changed its own settings.
TEST_F(Serve, CommandsThatRdtTraceStartsKeepTheUsersLimitAndCpus) {
    const Serving server;
    const Launch limited{.wrapper = {"prlimit", "--nofile=1024:4096"}};
    const std::string show = "ulimit -Sn; grep Cpus_allowed_list /proc/self/status";
    const std::string users = "1024\nCpus_allowed_list:\t0-3\n";
    EXPECT_EQ(run({"rdt-trace", "stat", "-r", "2", "-C", "1", "--", "sh", "-c", show}, limited).out,
              users + users);

    const Cgroup web("web");
    const Workload workload;
    web.add(workload.pid());
    const std::string seen = scratch_path("limits");
    const std::string probe =
        "ulimit -Sn >" + seen + "; false";  // its failure ends the run at once
    run({"rdt-trace", "why", "web", "--confirm", "--probe", probe}, limited);
    EXPECT_EQ(shell("cat " + seen), "1024");
}

// The address that a server started with "--listen 127.0.0.1:0" was given.
std::string address_of(Serving& server) {
    const std::string& log = server.err();
    const size_t start = log.find("127.0.0.1:");
    return log.substr(start, log.find('/', start) - start);
}

std::string scrape(Serving& server) {
    return shell("busybox wget -qO- http://" + address_of(server) + "/metrics");
}

std::optional<double> value_in(const std::string& metrics, const std::string& series) {
    const size_t at = metrics.find("\n" + series + " ");
    if (at == std::string::npos) return std::nullopt;
    return std::stod(metrics.substr(at + series.size() + 2));
}

TEST_F(Serve, ExportsCgroupsAsTheyComeAndGoToTheByte) {
    const Cgroup slice("system.slice");
    Serving server({"--listen", "127.0.0.1:0", "-I", "50", "--for-each-cgroup", "system.slice/*"});
    const std::string series = R"(rdt_mbm_total_bytes_total{monitor="system.slice/web.service",)"
                               R"(unit="web.service",l3="1",package="1",)"
                               R"(namespace="",pod="",container=""})";
    double truth = 0;
    for (const double life : {1, 2}) {
        const Cgroup unit("system.slice/web.service");
        {
            Workload web({.cpus = {2}});
            unit.add(web.pid());
            wait_until("the slot", [&] { return Group::of_thread(web.pid()) != Group(); });
            // A new monitor's tasks move first, and it starts counting at the reading after.
            wait_until("the monitor", [&] {
                return value_in(scrape(server), R"(rdt_events_total{kind="monitor-added"})") ==
                       life;
            });
            web.run(50);
            truth += static_cast<double>(web.ledger().total());
        }
        unit.remove();
        wait_until("its end", [&] {
            return value_in(scrape(server), R"(rdt_events_total{kind="monitor-ended"})") == life;
        });
        EXPECT_EQ(value_in(scrape(server), series), truth);
    }
}

TEST_F(Serve, SlowOpensAPortOnlyWhenAskedAndNeedsNoTargets) {
    const std::string listening = "grep -c ' 0A ' /proc/net/tcp || true";
    {
        const Serving quiet;
        EXPECT_EQ(shell(listening), "0");
    }
    Serving server({"--listen", "127.0.0.1:0", "-I", "50"});
    EXPECT_EQ(shell(listening), "1");
    wait_until("a sample", [&] { return value_in(scrape(server), "rdt_rmids") == 32; });
}

TEST_F(Serve, SlowPrometheusScrapesItAndPromtoolApproves) {
    const Cgroup odd("pods/a\"b\\c\xff");
    Workload web({.cpus = {0}, .occupancy_lines = 10});
    Serving server({"--listen", "127.0.0.1:0", "-I", "200", "-p", "web=" + web.id(),
                    "--for-each-cgroup", "pods/*"});
    web.run(50);
    const std::string config = scratch_path("prometheus.yml");
    shell(
        fmt::format("echo 'scrape_configs: [{{job_name: rdt, scrape_interval: 1s, static_configs: "
                    "[{{targets: [\"{}\"]}}]}}]' >{}",
                    address_of(server), config));
    Process prometheus({"prometheus", "--config.file=" + config,
                        "--web.listen-address=127.0.0.1:9090",
                        "--storage.tsdb.path=" + scratch_path("data")});
    const std::string query =
        "http://127.0.0.1:9090/api/v1/query?query="
        "sum(rdt_mbm_total_bytes_total%7Bmonitor=%22web%22%7D)";
    const std::string truth = fmt::format("\"{}\"", web.ledger().total());
    prometheus.wait_while_running(
        "the bytes",
        [&] {
            return run({"busybox", "wget", "-qO-", query}).out.find(truth) != std::string::npos;
        },
        3 * kDeadline);
    EXPECT_THAT(scrape(server), HasSubstr(R"(monitor="pods/a\"b\\c\\xff")"));
    shell("set -o pipefail; busybox wget -qO- http://" + address_of(server) +
          "/metrics | promtool check metrics");
}

}  // namespace
}  // namespace rdt::vm
