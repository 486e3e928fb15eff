// Coincidences that the random seeds meet only once in thousands of scenes.
#include <gmock/gmock.h>

#include "sim/scene.h"

namespace rdt::sim {
namespace {

TEST(Races, AProcessThatExitsAsItsRunStartsMayStillHaveLines) {
    int exited_in_time = 0;
    for (uint64_t delay_ns = 0; delay_ns < kMillisecond; delay_ns += 10'000) {
        Scene scene;
        Task& task = scene.world.spawn({});
        Client& client = scene.declare({.targets = {{"job", TargetKind::kProcess, {task.pid}}}});
        scene.world.start(task);
        scene.world.pass(10 * kMillisecond);
        Tracer& tracer = scene.add_tracer();
        ASSERT_TRUE(scene.start(tracer));
        scene.world.after(delay_ns, [&] { scene.world.kill(task); });
        if (!scene.open(client, tracer)) continue;
        exited_in_time += task.exit_state != 0 ? 1 : 0;
        scene.world.pass(10 * kMillisecond);
        scene.close(client);
        EXPECT_NE(client.summary("job").occupancy.value().high, 0U) << delay_ns;
        EXPECT_EQ(scene.finish(), "") << delay_ns;
    }
    EXPECT_GT(exited_in_time, 0);
}

// On AMD, the class's own RMID says Unavailable until it has run. Its slot hid that for a while.
TEST(Races, AClassWhoseOnlySlotHasGoneIsNoGapOnAmd) {
    Scene scene(1, {.cpus = 1, .domains = 1, .on_demand = true});
    World& world = scene.world;
    const SimGroup& gold = *scene.resctrl.make_control("gold").value();
    Task& first = world.spawn({});
    Task& second = world.spawn({});
    for (Task* task : {&first, &second}) {
        ASSERT_TRUE(scene.resctrl.write_task(gold, *task));
        task->class_given = gold.id.closid;
    }
    Client& system = scene.declare(
        {.targets = {{"all", TargetKind::kSystem}}, .interval_ns = 100 * kMillisecond});
    Client& job = scene.declare({.targets = {{"job", TargetKind::kProcess, {first.pid}}}});
    scene.open(system);
    scene.open(job);
    world.start(first);
    world.pass(kSecond);
    world.kill(first);
    scene.close(job);
    world.pass(kSecond);
    world.start(second);
    world.pass(kSecond);
    scene.close(system);
    EXPECT_TRUE(system.summary("all").total.value().high);
    EXPECT_EQ(scene.finish(), "");
}

TEST(Races, ALateMonitorOfACpuIsNotCreditedWithItsNeighboursLines) {
    Scene scene(1, {.cpus = 2, .domains = 1});
    World& world = scene.world;
    Task& task = world.spawn({0.001}, nullptr, &world.make_cgroup("web"));
    task.cpus = {1};
    scene.open(scene.declare(
        {.targets = {{"web", TargetKind::kCgroup, {}, "web"}}, .interval_ns = kSecond}));
    Client& late = scene.declare({.targets = {{"cpu0", TargetKind::kCpu, {0}}}});
    world.start(task);
    world.pass(500 * kMillisecond);
    world.stop(task);
    scene.open(late);
    world.pass(kSecond);
    scene.close(late);
    EXPECT_EQ(late.summary("cpu0").occupancy.value().low, 0U);
    EXPECT_EQ(scene.finish(), "");
}

// 60 GB go by between the snapshot of the ledger and the read of the counter.
TEST(Races, AStallBeforeAReadIsNoJumpOfTheCounter) {
    Scene scene(1, {.cpus = 1, .domains = 1});
    Task& task = scene.world.spawn({20});
    Client& client = scene.open(scene.declare(
        {.targets = {{"hog", TargetKind::kProcess, {task.pid}}}, .events = {.occupancy = false}}));
    scene.world.start(task);
    scene.world.pass(kMillisecond);
    scene.world.l3s[0].read_delay_ns = 3 * kSecond;
    scene.close(client);
    EXPECT_EQ(client.summary("hog").total.value().quality, Quality::kExact);
    EXPECT_EQ(scene.finish(), "");
}

}  // namespace
}  // namespace rdt::sim
