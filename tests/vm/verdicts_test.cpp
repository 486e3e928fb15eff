// `why` and `size` on Debian's Redis in the simulated cache, with a light log shipper on its L3.
#include <gmock/gmock.h>

#include <fstream>
#include <iostream>
#include <list>

#include "base/clock.h"
#include "vm/redis_scene.h"
#include "vm/support/lab_truth.h"

namespace rdt::vm {
namespace {

using testing::Not;

using RedisOnCache = VmTest;
using RedisOnPmuNoRdt = VmTest;
using RedisOnSmt = VmTest;

// Returns the cause, followed by the suspects that no experiment has cleared.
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

// Runs rdt-trace, and lets eight intervals pass after each step.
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

// Starts a neighbour during a watch, and holds the stated slowdown to the one that the lab knows.
std::string why_with_slowdown(const Neighbour& neighbour) {
    const Cgroup redis("system.slice/redis.service");
    lab::Truth before;
    const auto start = [&] {
        neighbour.start();
        before = truth_of(redis);
    };
    const Report report = watch({"stat", "-j", "--victim", "redis"}, {[] {}, start});
    const double truth = (truth_of(redis) - before).slowdown();
    std::cout << "The true slowdown is " << truth << '\n';
    const std::string found = gist(report);
    const Json slowdown = report.of_type("verdict").at(0)["slowdown"];
    EXPECT_FALSE(slowdown.is_null());
    if (!slowdown.is_null()) {
        EXPECT_NEAR(slowdown["value"].real(), truth, 0.05);
    }
    return found;
}

TEST_F(RedisOnPmuNoRdt, ThePmuAloneNamesABackupAndSaysWhatItCosts) {
    const Redis redis;
    const Neighbour backup("backup", 1, scanner(12 << 20, 0));
    EXPECT_EQ(why_with_slowdown(backup), "cache backup.service");
}

TEST_F(RedisOnSmt, ASpinnerOnItsSiblingIsNamedWithWhatItCosts) {
    const Redis redis;
    const Neighbour spinner("spinner", 1, {"sh", "-c", "echo ready; while :; do :; done"});
    EXPECT_EQ(why_with_slowdown(spinner), "smt spinner.service");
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
    uint64_t started_ns = 0;
    uint64_t stopped_ns = 0;
    const auto start = [&] {
        backup.start();
        started_ns = now_ns();
    };
    const auto stop = [&] {
        stopped_ns = now_ns();
        backup.stop();
    };
    const Report run = watch({"record", "-o", "-", "--unit", "*"}, {[] {}, start, stop});
    std::ofstream(file) << run.out;
    // A late tick makes a step longer, so the ranges come from the times at which things happened.
    const auto offset = [&](uint64_t time_ns) {
        const uint64_t origin_ns = run.of_type("header").at(0)["time_ns"].number();
        return fmt::format("{}ms", (time_ns - origin_ns) / kMillisecond);
    };
    const auto about = [&](const Args& range) {
        return gist(RdtTrace(Args{"report", file, "-j", "--summary", "--victim", "redis"} + range)
                        .finish(kPatience));
    };
    EXPECT_EQ(about({}), "cache backup.service");
    EXPECT_EQ(about({"--from", offset(started_ns), "--to", offset(stopped_ns)}),
              "cache backup.service");
    EXPECT_EQ(about({"--from", offset(stopped_ns + kSecond)}), "none");
}

TEST_F(RedisOnCache, AHogThatNeverChangesIsFoundByPausingIt) {
    const Redis redis;
    const Neighbour hog("hog", 1, scanner(12 << 20, 0));
    hog.start();
    EXPECT_EQ(gist(RdtTrace({"why", "redis", "-j", "--duration", "3s"}).finish()), "unknown");
    EXPECT_EQ(gist(RdtTrace({"why", "redis", "-j", "--confirm"}).finish(kPatience)),
              "cache hog.service");
}

TEST_F(RedisOnCache, SizeFindsItsHotKey) {
    const Redis redis;
    const std::string usual = Group().read("schemata");
    const Report report =
        RdtTrace({"size", "redis", "-j", "--max-ways", "6", "--duration", "25s"}).finish(kPatience);
    ASSERT_THAT(report.of_type("curve"), Not(testing::IsEmpty())) << report.err;
    const Json curve = report.of_type("curve").front();
    // The key fills three ways of 512 KiB, and Redis and the kernel need a little more.
    EXPECT_NEAR(curve["recommended_ways"].real(), 4, 1) << curve;
    EXPECT_EQ(Group().read("schemata"), usual);

    ASSERT_THAT(curve["commands"].items(), Not(testing::IsEmpty())) << report.of_type("plan").at(0);
    for (const Json& line : curve["commands"].items()) shell(line.text());
    EXPECT_THAT(Group("for-redis.service").read("schemata"), testing::HasSubstr("L3:0="));
    EXPECT_THAT(Group("for-redis.service").tasks(), Not(testing::IsEmpty()));
}

}  // namespace
}  // namespace rdt::vm
