// Monitors of a process name. The scene checks every bound, and that CPU time is exact.
#include <gmock/gmock.h>

#include "sim/scene.h"

namespace rdt::sim {
namespace {

constexpr Load kBusy{0.01, kMillisecond, kMillisecond};
constexpr Load kSpins{0.01};
constexpr uint64_t kInterval = 100 * kMillisecond;

Target named(const std::string& comm) { return {comm, TargetKind::kComm, {}, comm}; }

struct Comm : testing::Test {
    Task& launch(const std::string& name, const Load& load = kBusy) {
        Task& task = world.spawn(load);
        world.start(task);
        world.rename(task, name);
        world.pass(kInterval);
        return task;
    }
    uint64_t truth(const Client& client, const std::string& name) {
        return world.truths.find(client.id, name)->total();
    }
    void TearDown() override { EXPECT_EQ(scene.finish(), ""); }

    Scene scene;
    World& world = scene.world;
};

TEST_F(Comm, ARunningProcessIsExactWithItsThreadsAndChildren) {
    Task& redis = launch("redis");
    launch("redis-cli");
    world.stop(redis);
    Client& client = scene.open(scene.declare({.targets = {named("redis")}}));
    Task& thread = world.add_thread(redis, kBusy);
    world.rename(thread, "worker");
    for (Task* task : {&redis, &thread, &world.spawn(kBusy, &redis)}) world.start(*task);
    world.pass(kSecond);
    world.kill(redis);
    scene.close(client);
    EXPECT_GT(truth(client, "redis"), 0U);
    EXPECT_EQ(client.summary("redis").total, Figure::exact(truth(client, "redis")));
}

TEST_F(Comm, ALifeThatEndsBeforeTheEngineWakesIsCounted) {
    Client& client = scene.open(scene.declare({.targets = {named("job")}}));
    scene.stall(scene.tracers.front(), [&] {
        Task& job = launch("job", kSpins);
        world.rename(job, "other");
        world.pass(kInterval);
        world.kill(job);
    });
    EXPECT_FALSE(scene.tracers.front().engine->exhausted(client.run));
    scene.close(client);
    const Sample& summary = client.summary("job");
    EXPECT_NEAR(summary.busy_ns, kInterval, 10);
    EXPECT_NE(summary.total->quality, Quality::kExact);
    EXPECT_GE(summary.total->high, truth(client, "job"));
}

TEST_F(Comm, ARenameBesideRunningThreadsCostsTheUpperBoundForAWhile) {
    Task& app = launch("python", kSpins);
    world.start(world.add_thread(app, kSpins));
    Client& client = scene.open(
        scene.declare({.targets = {named("app"), named("idle")}, .interval_ns = kInterval}));
    scene.excuse(Reason::kRecordsLost, true);
    scene.stall(scene.tracers.front(), [&] {
        world.rename(app, "app");
        world.pass(kInterval);
    });
    world.pass(2 * kSecond);
    const Sample last = client.samples("app").back();
    scene.close(client);
    EXPECT_EQ(client.summary("app").total->high, std::nullopt);
    EXPECT_EQ(last.total->quality, Quality::kExact);
    EXPECT_GT(last.total->low, 0U);
    EXPECT_EQ(client.summary("idle").total, Figure::exact(0));
    EXPECT_THAT(client.events(EventKind::kRecordsLost), testing::SizeIs(1));
}

TEST_F(Comm, LabelsRunOutAndAreReused) {
    launch("name0");
    Request many;
    for (int i = 0; i + 1 < LEDGER_MAX_NAMES; i++)
        many.targets.push_back(named(fmt::format("name{}", i)));
    Client& first = scene.open(scene.declare(many));
    scene.open(scene.declare({.targets = {named("name5")}}));
    const Result<> refused =
        scene.open(scene.declare({.targets = {named("more")}}), scene.tracers.front());
    ASSERT_FALSE(refused);
    EXPECT_THAT(refused.error().message, testing::HasSubstr("more than 31 process names"));
    scene.close(first);
    Client& next = scene.open(scene.declare({.targets = {named("more")}}));
    world.pass(kSecond);
    scene.close(next);
    EXPECT_EQ(next.summary("more").busy_ns, 0U);
}

TEST(CommSeeds, BoundsHoldAsProcessesForkRenameAndExitUnderOtherMonitors) {
    const std::array names{"a", "b", "c"};
    for (uint64_t seed = 1; seed <= 30; seed++) {
        Scene scene(seed, {.rmids = seed % 2 == 0 ? 32U : 4U});
        World& world = scene.world;
        const bool threads = seed % 3 == 0;
        if (threads) scene.excuse(Reason::kRecordsLost, true);
        Task& shell = world.spawn(kBusy);
        Cgroup& pod = world.make_cgroup("pod");
        Client& client =
            scene.open(scene.declare({.targets = {named("a"),
                                                  named("b"),
                                                  {"shell", TargetKind::kProcess, {shell.pid}},
                                                  {"pod", TargetKind::kCgroup, {}, "pod"},
                                                  {"cpu", TargetKind::kCpu, {1}}},
                                      .interval_ns = kInterval}));
        std::vector<Task*> processes{&world.spawn(kBusy), &world.spawn(kBusy, &shell)};
        for (int step = 0; step < 100; step++) {
            Task& process = *world.any_of(processes);
            if (process.exit_state != 0) continue;
            world.start(process);
            if (world.one_in(2)) world.rename(process, world.any_of(names));
            if (world.one_in(4))
                processes.push_back(
                    &world.spawn(kBusy, &process, world.one_in(3) ? &pod : nullptr));
            if (threads && world.one_in(8)) world.start(world.add_thread(process, kBusy));
            if (process.offspring.empty() && processes.size() > 5 && world.one_in(4))
                world.kill(process);
            world.pass(world.below(30 * kMillisecond));
        }
        scene.close(client);
        EXPECT_GT(client.summary("a").busy_ns + client.summary("b").busy_ns, 0U);
        EXPECT_EQ(scene.finish(), "") << "seed " << seed;
    }
}

}  // namespace
}  // namespace rdt::sim
