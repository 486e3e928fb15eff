// How a run starts and ends. The fixture checks that each test leaves no slot or pin behind.
#include <fcntl.h>
#include <pty.h>
#include <sys/ioctl.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// These depend on no kernel version, and most start the engine several times.
using SlowCommandLine = VmTest;
using CommandLine = VmTest;
using CommandLineOnNoRdt = VmTest;

void expect_refusal(const Args& arguments, int status, const std::string& cause,
                    const Launch& launch = {}) {
    const Outcome outcome = run(Args{"rdt-trace"} + arguments, launch);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, testing::MatchesRegex("rdt-trace: [^\n]+; [^\n]+\n"));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
}

std::string script_file(const std::string& text, std::filesystem::perms permissions) {
    std::string path = scratch_path("script");
    std::ofstream(path) << text;
    std::filesystem::permissions(path, permissions);
    return path;
}

// A pipe that becomes a child's standard output.
struct Pipe {
    Pipe() {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("no pipe");
        reader = Fd(ends[0]);
        writer = Fd(ends[1]);
    }
    [[nodiscard]] Launch launch() const {
        return {.before_exec = [fd = writer.get()] { dup2(fd, STDOUT_FILENO); }};
    }
    [[nodiscard]] int unread() const {
        int bytes = 0;
        ioctl(reader.get(), FIONREAD, &bytes);
        return bytes;
    }
    Fd reader;
    Fd writer;
};

TEST_F(SlowCommandLine, RefusesInOneLineAndRunsNothing) {
    const std::string witness = scratch_path("ran");
    const Args then_touch = {"--", "touch", witness};
    expect_refusal(Args{"stat", "-p", "4000000"} + then_touch, 125, "4000000");
    expect_refusal(Args{"stat", "-G", "no/such"} + then_touch, 125, "no/such");
    expect_refusal(Args{"stat", "-C", "99"} + then_touch, 125, "CPU 99");
    expect_refusal(Args{"stat", "--resctrl-group", "nil"} + then_touch, 125, "nil");
    expect_refusal(Args{"stat", "-e", "llc_ocupancy"} + then_touch, 2, "llc_occupancy");
    expect_refusal(Args{"stat", "-o", "/no/such/file"} + then_touch, 125, "/no/such/file");
    expect_refusal(Args{"stat"} + then_touch, 125, "root", {.uid = 1000});
    expect_refusal({"stat", "-t", "3599"}, 125, "--duration 3599s");
    expect_refusal({"top"}, 125, "needs a terminal");
    EXPECT_FALSE(std::filesystem::exists(witness));
}

TEST_F(CommandLineOnNoRdt, RefusesCountersButStillTraces) {
    expect_refusal({"stat", "--", "true"}, 125, "--no-counters");
    const Outcome outcome = run({"rdt-trace", "trace", "--no-counters", "-C", "1", "--as", "job",
                                 "--", "taskset", "-c", "1", "ls"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, ContainsRegex("1  conflict +cpu1 lost .* to job"));
}

TEST_F(SlowCommandLine, ARunThatCannotStartLeavesItsOutputFileAlone) {
    const std::string old_file = script_file("precious", std::filesystem::perms::owner_all);
    const std::string new_file = scratch_path("new");
    for (const std::string& file : {old_file, new_file})
        expect_refusal({"record", "-p", "4000000", "-o", file}, 125, "4000000");
    EXPECT_EQ(must(read_file(old_file)), "precious");
    EXPECT_FALSE(std::filesystem::exists(new_file));
}

TEST_F(SlowCommandLine, ACommandThatCannotRunGivesTheStatusOfAShell) {
    using std::filesystem::perms;
    expect_refusal({"stat", "--", "no-such-command"}, 127, "not found");
    expect_refusal({"stat", "--", "/tmp"}, 126, "directory");
    expect_refusal({"stat", "--", script_file("true", perms::owner_read)}, 126, "denied");
    expect_refusal({"stat", "--", script_file("#!/no/such\n", perms::owner_all)}, 127,
                   "interpreter");
}

TEST_F(SlowCommandLine, ACommandKeepsItsOutputStatusAndSignals) {
    const Outcome plain = run({"rdt-trace", "stat", "sh", "-c", "echo mine; exit 7"});
    EXPECT_EQ(plain.status, 7);
    EXPECT_EQ(plain.out, "mine\n");
    EXPECT_THAT(plain.err, ContainsRegex("MONITOR.*\ncommand .*\n\\(other\\) "));
    EXPECT_EQ(run({"rdt-trace", "stat", "sh", "-c", "kill -USR1 $$"}).status, 128 + SIGUSR1);

    const Launch odd = {.wrapper = {"env", "--ignore-signal=CHLD,HUP", "--block-signal=USR2"}};
    for (const Args& probe :
         {Args{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}, Args{"ls", "/proc/self/fd"}}) {
        const Outcome monitored = run(Args{"rdt-trace", "stat", "--"} + probe, odd);
        EXPECT_EQ(monitored.status, 0);
        EXPECT_EQ(monitored.out, run(probe, odd).out);
    }
}

TEST_F(SlowCommandLine, EachStopSignalEndsTheRunWithItsSummary) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        Workload web;
        RdtTrace trace({"stat", "-j", "-p", "web=" + web.id()});
        trace.wait_for_header();
        web.run(20);
        const Report report = trace.stop(signal);
        EXPECT_EQ(report.status, 0);
        EXPECT_THAT(report.summary("web")["mbm_total_bytes"], IsExactly(web.ledger().total()));
    }
}

TEST_F(SlowCommandLine, ASignalReachesTheCommandAndASecondLeavesIt) {
    RdtTrace obeying({"stat", "-j", "--", "sh", "-c", "echo ready; exec sleep 999"});
    obeying.wait_for_output("ready\n");
    EXPECT_EQ(obeying.stop(SIGTERM).status, 128 + SIGTERM);

    RdtTrace deaf({"stat", "-j", "--", "sh", "-c", "trap '' INT; echo ready; exec sleep 999"});
    deaf.wait_for_output("ready\n");
    deaf.signal(SIGINT);
    deaf.wait_for_output("waiting for the command");
    EXPECT_TRUE(Group::slots().empty());
    const Report report = deaf.stop(SIGINT);
    EXPECT_EQ(report.status, 128 + SIGINT);
    EXPECT_EQ(report.of_type("summary").size(), 1);
}

TEST_F(SlowCommandLine, EndsAfterItsDurationOrWithItsLastTarget) {
    const Report timed =
        RdtTrace({"stat", "-j", "--duration", "300ms", "--", "sleep", "999"}).finish();
    EXPECT_EQ(timed.status, 0);
    const Json summary = timed.summary("command");
    EXPECT_GE(summary["end_ns"].number() - summary["start_ns"].number(), 300 * kMillisecond);

    Workload web;
    RdtTrace trace({"stat", "-j", "-p", "web=" + web.id()});
    trace.wait_for_header();
    web.run(20);
    const Ledger truth = web.stop();
    EXPECT_THAT(trace.finish().summary("web")["mbm_total_bytes"], IsExactly(truth.total()));
}

TEST_F(SlowCommandLine, EndsWhenItsReaderGoesEvenWithNothingToWrite) {
    for (const Args& pace : {Args{}, Args{"-I", "10"}}) {
        Pipe pipe;
        RdtTrace trace(Args{"stat", "-j", "-C", "1"} + pace, pipe.launch());
        trace.wait_while_running("a header", [&] { return pipe.unread() > 0; });
        pipe.reader = Fd();
        const Report report = trace.finish();
        EXPECT_EQ(report.status, 0);
        EXPECT_EQ(report.err, "");
    }
}

// A pipe of one page that is full, and that nobody reads until the test does.
struct FullPipe : Pipe {
    FullPipe() {
        const std::string page(fcntl(reader.get(), F_SETPIPE_SZ, 4096), '\n');
        if (write(writer.get(), page.data(), page.size()) <= 0) throw std::runtime_error("no room");
    }
    // Until every writer has gone.
    std::string read_all() {
        writer = Fd();
        std::string text;
        std::array<char, 4096> page{};
        for (ssize_t size = 0; (size = read(reader.get(), page.data(), page.size())) > 0;)
            text.append(page.data(), static_cast<size_t>(size));
        return text;
    }
};

// Whether one of its threads is in write(), which is system call 1.
bool waits_to_write(const Process& process) {
    const std::string search = fmt::format("grep -q '^1 ' /proc/{}/task/*/syscall", process.pid());
    return run({"sh", "-c", search}).status == 0;
}

TEST_F(SlowCommandLine, AStalledReaderHoldsUpNeitherCountingNorCleaningUpAndLosesNothing) {
    FullPipe pipe;
    const Cgroup pod("pod");
    Workload web;
    const std::string done = scratch_path("done");
    RdtTrace trace({"stat", "-j", "-o", "-", "-I", "50", "-G", "pod", "--", "sh", "-c",
                    "echo ready >&2; until [ -e $0 ]; do sleep 0.1; done", done},
                   pipe.launch());
    trace.wait_for_output("ready\n");
    pod.add(web.pid());
    trace.wait_while_running("a slot", [&] { return Group::of_thread(web.pid()) != Group(); });
    web.run(20);
    std::ofstream(done) << "";
    trace.wait_while_running("the clean-up", engine_is_gone);

    const Report report = Report::parse(pipe.read_all());
    EXPECT_EQ(trace.finish().status, 0);
    const Json summary = report.summary("pod");
    EXPECT_THAT(summary["mbm_total_bytes"], Bounds(web.ledger().total()));
    uint64_t end_ns = summary["start_ns"].number();
    for (const Json& sample : report.samples("pod"))
        EXPECT_EQ(sample["start_ns"], std::exchange(end_ns, sample["end_ns"].number()));
    EXPECT_EQ(summary["end_ns"], end_ns);
}

TEST_F(SlowCommandLine, AStalledReaderDoesNotProlongTheDuration) {
    FullPipe pipe;
    RdtTrace trace({"stat", "-j", "-C", "1", "--duration", "300ms"}, pipe.launch());
    trace.wait_while_running("the clean-up", [&] {
        // Its second thread starts with the header, so the engine has been there by then.
        return must(subdirectories(fmt::format("/proc/{}/task", trace.pid()))).size() > 1 &&
               engine_is_gone();
    });
    EXPECT_EQ(Report::parse(pipe.read_all()).of_type("end").size(), 1);
    EXPECT_EQ(trace.finish().status, 0);
}

TEST_F(SlowCommandLine, ASignalEndsTheRunAndItsCommandWhileItsReaderStalls) {
    const FullPipe pipe;
    RdtTrace trace({"stat", "-j", "-o", "-", "--", "sh", "-c", "echo ready >&2; exec sleep 999"},
                   pipe.launch());
    trace.wait_for_output("ready\n");
    const Report report = trace.stop(SIGTERM);
    EXPECT_EQ(report.status, 128 + SIGTERM);
    EXPECT_THAT(report.err, HasSubstr("nothing reads standard output"));
}

TEST_F(SlowCommandLine, ASignalEndsAnAuditWhileItsReaderStalls) {
    const FullPipe pipe;
    Process audit({"rdt-trace", "audit"}, pipe.launch());
    audit.wait_while_running("its first line", [&] { return waits_to_write(audit); });
    audit.signal(SIGTERM);
    const Outcome outcome = audit.finish();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("nothing reads standard output"));
}

TEST_F(SlowCommandLine, ServeGoesOnWhileNothingReadsItsLog) {
    const FullPipe pipe;
    RdtTrace server({"serve", "--for-each-cgroup", "pod*"},
                    {.before_exec = [&] { dup2(pipe.writer.get(), STDERR_FILENO); }});
    // The second one comes after serve has logged that it is ready.
    for (const char* name : {"pod1", "pod2"}) {
        const Workload web;
        Cgroup(name).add(web.pid());
        server.wait_while_running("a slot", [&] { return Group::of_thread(web.pid()) != Group(); });
    }
    EXPECT_EQ(server.stop(SIGTERM).status, 0);
}

TEST_F(SlowCommandLine, TopGoesOnWhileItsTerminalIsStopped) {
    int master = -1;
    int slave = -1;
    ASSERT_EQ(openpty(&master, &slave, nullptr, nullptr, nullptr), 0);
    const Fd emulator(master);
    const Fd terminal(slave);
    const Cgroup pod("pod");
    const Workload web;
    RdtTrace top({"top", "-I", "50", "-G", "pod"}, {.env = {"TERM=xterm"}, .before_exec = [&] {
                                                        dup2(slave, STDIN_FILENO);
                                                        dup2(slave, STDOUT_FILENO);
                                                    }});
    const auto echoes = [&] {
        termios modes{};
        return tcgetattr(slave, &modes) == 0 && (modes.c_lflag & ECHO) != 0;
    };
    top.wait_while_running("the screen", [&] { return !echoes(); });
    ASSERT_EQ(ioctl(slave, TCXONC, TCOOFF), 0);  // as Ctrl-S does
    top.wait_while_running("a write that waits", [&] { return waits_to_write(top); });
    pod.add(web.pid());
    top.wait_while_running("a slot", [&] { return Group::of_thread(web.pid()) != Group(); });
    EXPECT_EQ(top.stop(SIGTERM).status, 0);
    EXPECT_TRUE(echoes());
}

TEST_F(CommandLine, AFullDiskEndsTheRunAndLeavesARecordingThatOpens) {
    const std::string disk = scratch_path("disk");
    const std::string script = R"(mkdir $0 && mount -t tmpfs -o size=16k none $0
        rdt-trace record -C 1 -I 10 -o $0/f; echo status $?; rdt-trace report --summary $0/f)";
    const Outcome outcome = run({"unshare", "-m", "sh", "-c", script, disk});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, ContainsRegex("status 125\n.*\ncpu1 "));
    EXPECT_THAT(outcome.err, ContainsRegex("No space left on device.*\n.*is cut off"));
}

TEST_F(SlowCommandLine, AStepOfTheWallClockChangesNothing) {
    Workload web;
    RdtTrace trace({"stat", "-j", "-I", "50", "-p", "web=" + web.id()});
    const uint64_t before_ns = now_ns();
    trace.wait_for_header();
    for (const char* step : {"-1 day", "+1 day"}) {
        shell(fmt::format("date -s '{}'", step));
        web.run(20);
        trace.wait_for_new_sample("web");
    }
    const Report report = trace.stop();
    uint64_t end_ns = report.summary("web")["start_ns"].number();
    for (const Json& sample : report.samples("web"))
        EXPECT_EQ(sample["start_ns"], std::exchange(end_ns, sample["end_ns"].number()));
    EXPECT_GT(end_ns, before_ns);
    EXPECT_LT(end_ns, now_ns());
    EXPECT_THAT(report.summary("web")["mbm_total_bytes"], IsExactly(web.ledger().total()));
}

TEST_F(CommandLine, HostileNamesStayTextInEveryFormat) {
    // The kernel allows a newline in a task's name, but not in a cgroup's.
    const Cgroup cgroup("=1+1\"<b>,\x1b[2J\xff");
    const std::string shown = "=1+1\"<b>,\\x1b[2J\\xff";
    Workload web({.cpus = {1}, .name = "\"\n\x1b[2J\xff<b>"});
    cgroup.add(web.pid());
    const std::string file = scratch_path("run");
    RdtTrace trace(
        {"record", "-o", "-", "-I", "50", "--switches", "-C", "1", "--for-each-cgroup", "=*"});
    trace.wait_for_header();
    web.run(20);
    const Report live = trace.stop();
    EXPECT_THAT(live.summary(shown)["mbm_total_bytes"], IsExactly(web.ledger().total()));
    std::ofstream(file) << live.out;

    for (const auto& [flags, expected] : std::vector<std::pair<Args, std::string>>{
             {{}, "\n" + shown + " "},
             {{"--trace"}, "(\"\\x0a\\x1b[2J\\xff<b>/"},
             {{"-j"}, R"("comm":"\"\\x0a\\x1b[2J\\xff<b>")"},
             {{"-x,"}, R"(,"'=1+1""<b>,\x1b[2J\xff",)"},
             {{"--format", "pqos-csv"}, R"(,"'=1+1""<b>,\x1b[2J\xff",)"},
             {{"--html", "-"}, R"(=1+1&#34;&#60;b&#62;,\x1b[2J\xff)"},
         }) {
        const Outcome outcome = run(Args{"rdt-trace", "report", file} + flags);
        EXPECT_THAT(outcome.out, HasSubstr(expected));
        EXPECT_THAT(outcome.out, Not(testing::AnyOf(HasSubstr("\x1b"), HasSubstr("\xff"))));
    }
}

}  // namespace
}  // namespace rdt::vm
