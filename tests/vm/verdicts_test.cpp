// `why` and `size` on Debian's Redis in the simulated cache, with a light log shipper on its L3.
#include <gmock/gmock.h>

#include <fstream>
#include <iostream>
#include <list>

#include "vm/support/vm_test.h"

namespace rdt::vm {
namespace {

using testing::Not;

using RedisOnCache = VmTest;

constexpr std::chrono::minutes kPatience{3};

Launch in_unit(const std::string& name, int cpu) {
    const Cgroup cgroup("system.slice/" + name + ".service");
    return {.wrapper = {"taskset", "-c", std::to_string(cpu)},
            .before_exec = [cgroup] { cgroup.add(0); }};
}

// Searches so many bytes, and then rests.
Args scanner(int bytes, double rest) {
    return {"perl", "-e",
            fmt::format("$m = 'a'; $m x= {}; $| = 1; print 'ready'; while (1) {{ index($m, 'b'); "
                        "select(undef, undef, undef, {}) }}",
                        bytes, rest)};
}

// A neighbour that has done its start-up work, and waits to be let loose.
class Neighbour {
public:
    Neighbour(const std::string& name, int cpu, const Args& command)
        : process_(command, in_unit(name, cpu)) {
        process_.wait_for_output("ready");
        stop();
    }
    void start() const { process_.signal(SIGCONT); }
    void stop() const { process_.signal(SIGSTOP); }

private:
    Process process_;
};

// Its client is on the other L3, and has it read one key again and again.
class Redis {
public:
    Redis() {
        server_.wait_for_output("eady to accept");
        ask("setrange huge 6000000 x");
        ask("setrange hot 1500000 x");
        ask("set which hot");
        logship_.start();
        client_.emplace(Args{"redis-cli", "-s", socket_, "-r", "-1", "-i", "0.02", "eval",
                             "return redis.call('bitpos', redis.call('get', 'which'), 1)", "0"},
                        in_unit("client", 2));
        client_->wait_for_output("12000001\n12000001\n");
    }
    void ask(const std::string& command) const {
        shell(fmt::format("taskset -c 3 redis-cli -s {} {}", socket_, command));
    }

private:
    std::string socket_ = scratch_path("redis");
    Process server_{{"redis-server", "--port", "0", "--unixsocket", socket_, "--save", ""},
                    in_unit("redis", 0)};
    Neighbour logship_{"logship", 1, scanner(64'000, 0.05)};
    std::optional<Process> client_;
};

// The cause, and those accused.
std::string gist(const Report& report) {
    const std::vector<Json> verdicts = report.of_type("verdict");
    if (verdicts.empty()) return report.err;
    std::string text = verdicts[0]["cause"].text();
    for (const Json& it : verdicts[0]["suspects"].items())
        if (it["confirmed"].is_null() || it["confirmed"].boolean())
            text += ' ' + it["monitor"].text();
    for (const Json& line : verdicts[0]["text"].items()) std::cout << line.text() << '\n';
    return text;
}

// Each step is followed by eight intervals.
Report watch(const Args& command, const std::vector<std::function<void()>>& steps) {
    RdtTrace trace(command + Args{"-I", "500"});
    trace.wait_for_header();
    for (const auto& step : steps) {
        step();
        for (int i = 0; i < 8; i++)
            trace.wait_for("an interval", [](const Json& it) { return it["type"] == "tick"; });
    }
    return trace.stop();
}

std::string why_after(const std::function<void()>& change) {
    return gist(watch({"stat", "-j", "--victim", "redis"}, {[] {}, change}));
}

TEST_F(RedisOnCache, ItsOwnScanAndSpinnersOnItsCpuAreNotTheLogShippersFault) {
    const Redis redis;
    EXPECT_EQ(why_after([&] { redis.ask("set which huge"); }), "self");
    redis.ask("set which hot");
    std::list<Neighbour> spinners;
    for (int i = 0; i < 3; i++)
        spinners.emplace_back("spinners", 0, Args{"sh", "-c", "echo ready; while :; do :; done"});
    EXPECT_EQ(why_after([&] {
                  for (const Neighbour& it : spinners) it.start();
              }),
              "cpu spinners.service");
}

TEST_F(RedisOnCache, ABackupIsBlamedForItsOwnTimeOnly) {
    const Redis redis;
    const Neighbour backup("backup", 1, scanner(12 << 20, 0));
    const std::string file = scratch_path("run");
    std::ofstream(file) << watch({"record", "-o", "-", "--unit", "*"},
                                 {[] {}, [&] { backup.start(); }, [&] { backup.stop(); }})
                               .out;
    const auto about = [&](const Args& range) {
        return gist(RdtTrace(Args{"report", file, "-j", "--summary", "--victim", "redis"} + range)
                        .finish(kPatience));
    };
    EXPECT_EQ(about({}), "cache backup.service");
    EXPECT_EQ(about({"--from", "4s", "--to", "8s"}), "cache backup.service");
    EXPECT_EQ(about({"--from", "9s"}), "none");
}

TEST_F(RedisOnCache, AHogThatNeverChangesIsFoundByPausingIt) {
    const Redis redis;
    const Neighbour hog("hog", 1, scanner(12 << 20, 0));
    hog.start();
    EXPECT_EQ(gist(RdtTrace({"why", "redis", "-j", "--duration", "3s"}).finish()), "unknown");
    EXPECT_EQ(
        gist(RdtTrace({"why", "redis", "-j", "--confirm", "--pause", "400"}).finish(kPatience)),
        "cache hog.service");
}

TEST_F(RedisOnCache, SizeFindsItsHotKey) {
    const Redis redis;
    const std::string usual = Group().read("schemata");
    const Report report = RdtTrace({"size", "redis", "-j", "--duration", "25s"}).finish(kPatience);
    ASSERT_THAT(report.of_type("curve"), Not(testing::IsEmpty())) << report.err;
    const Json curve = report.of_type("curve").front();
    // The key fills three ways of 512 KiB, and Redis and the kernel need a little more.
    EXPECT_NEAR(curve["recommended_ways"].real(), 4, 1) << curve;
    EXPECT_EQ(Group().read("schemata"), usual);

    for (const Json& line : curve["commands"].items()) shell(line.text());
    EXPECT_THAT(Group("for-redis.service").read("schemata"), testing::HasSubstr("L3:0="));
    EXPECT_THAT(Group("for-redis.service").tasks(), Not(testing::IsEmpty()));
}

}  // namespace
}  // namespace rdt::vm
