// Counters as real processors have them.
#include <gmock/gmock.h>

#include "sim/scene.h"

namespace rdt::sim {
namespace {

// A command that runs on CPU 0 for two seconds.
struct Command {
    explicit Command(const Hardware& hardware,
                     const Load& load = {0.01, kMillisecond, kMillisecond})
        : scene(1, hardware),
          task(scene.world.spawn(load)),
          client(scene.declare({.targets = {{"job", TargetKind::kCommand, {task.pid}}},
                                .interval_ns = kSecond,
                                .other = false})) {
        task.cpus = {0};
        if (hardware.sub_numa_misread) scene.excuse(Reason::kSubNuma, true);
        scene.open(client);
        scene.world.start(task);
        scene.world.pass(2 * kSecond);
    }
    const Sample& finish() {
        scene.world.kill(task);
        scene.close(client);
        EXPECT_EQ(scene.finish(), "");
        return client.summary("job");
    }

    Scene scene;
    Task& task;
    Client& client;
};

constexpr Hardware kEpyc{.cpus = 48, .domains = 24, .rmids = 256, .on_demand = true};

TEST(Epyc, ACounterThatHasNeverRunIsZeroAndCostsNoRead) {
    Command job(kEpyc);
    Process& process = job.scene.tracers.front().process;
    const uint64_t reads = process.reads;
    job.scene.sample(job.client);
    EXPECT_LE(process.reads - reads, 6U);
    EXPECT_EQ(job.finish().total->quality, Quality::kExact);
}

TEST(Epyc, ACounterThatIsLostStillShows) {
    Command job(kEpyc);
    job.scene.excuse(Reason::kCounterUnavailable, true);
    job.scene.world.l3s[0].fault = Reason::kCounterUnavailable;
    job.scene.world.pass(kSecond);
    EXPECT_EQ(job.finish().total->reason, Reason::kCounterUnavailable);
}

TEST(Epyc, TotalMinusLocalOnlyBoundsRemoteIfTotalHasTheWriteBacks) {
    Command job({.on_demand = true, .remote_is_difference = false});
    const Figure remote = job.finish().remote.value();
    EXPECT_EQ(remote, (Figure{.high = remote.high.value(), .reason = Reason::kEventConfig}));
}

TEST(Xeon, TheHeaderHasTheStepAndRemoteAllowsForIt) {
    Command job({.unit_bytes = 106'496});
    const Sample& summary = job.finish();
    EXPECT_EQ(std::get<Header>(job.client.records.front()).unit_bytes, 106'496U);
    EXPECT_EQ(summary.total->quality, Quality::kExact);
    EXPECT_EQ(summary.remote->high.value() - summary.remote->low, 4U * 106'496);
}

TEST(Xeon, CountersThatStandStillOnBusyCpusAreReportedOnce) {
    Command job({.unit_bytes = 106'496}, {.bytes_per_ns = 0});
    job.scene.world.pass(20 * kSecond);
    EXPECT_THAT(job.client.events(EventKind::kCountersStill), testing::SizeIs(1));
}

TEST(Xeon, SubNumaClusteringThatTheKernelMisreadsGivesNoFigure) {
    Command job({.sub_numa_misread = true, .nodes_per_l3 = 2});

    const Sample& summary = job.finish();
    EXPECT_EQ(summary.total, Figure::unavailable(Reason::kSubNuma));
    EXPECT_EQ(summary.occupancy, Occupancy{Figure::unavailable(Reason::kSubNuma)});
}

TEST(Xeon, UnderSubNumaClusteringAMaskAllowsOnlyTheNodesPart) {
    Command job({.nodes_per_l3 = 2});
    EXPECT_EQ(job.finish().allowed_bytes, Hardware().cache_bytes / 2);
}

TEST(SlowDomain, IsNamedAsTheCauseOfMissedTicksAndAStoppedEngineIsNot) {
    Scene scene;
    Client& client = scene.open(scene.declare({.targets = {{"all", TargetKind::kSystem}},
                                               .interval_ns = 100 * kMillisecond,
                                               .other = false}));
    scene.stall(scene.tracers.front(), [&] { scene.world.pass(2 * kSecond); });
    scene.world.pass(2 * kSecond);
    EXPECT_THAT(client.events(EventKind::kTicksMissed), testing::SizeIs(1));
    EXPECT_THAT(client.events(EventKind::kSlowRead), testing::IsEmpty());

    scene.world.l3s[1].read_delay_ns = 100 * kMillisecond;
    scene.world.pass(3 * kSecond);
    EXPECT_THAT(client.events(EventKind::kSlowRead).at(0).detail,
                testing::HasSubstr("reads of L3 1 took"));
    EXPECT_EQ(scene.finish(), "");
}

TEST(DirtyLines, LateWriteBacksDoNotRaiseTheNextOwnersLow) {
    Scene scene(1, {.cpus = 2, .domains = 1});
    World& world = scene.world;
    Task& writer = world.spawn({.bytes_per_ns = 1, .dirties = true});
    Task& quiet = world.spawn({.bytes_per_ns = 0});
    Task& sweeper = world.spawn({.bytes_per_ns = 0.002});
    Client& client =
        scene.open(scene.declare({.targets = {{"writer", TargetKind::kProcess, {writer.pid}},
                                              {"quiet", TargetKind::kProcess, {quiet.pid}}},
                                  .interval_ns = 100 * kMillisecond,
                                  .max_rmids = 1,
                                  .other = false}));
    world.start(writer);
    world.pass(kSecond);
    world.kill(writer);
    for (Task* task : {&quiet, &sweeper}) world.start(*task);
    world.pass(3 * kSecond);
    EXPECT_EQ(scene.finish(), "");
    EXPECT_EQ(client.summary("quiet").total->low, 0U);
    EXPECT_GT(client.summary("quiet").total->high, Hardware().cache_bytes / 2);
}

TEST(DirtyLines, AnIdleGroupsWriteBacksAreItsMonitors) {
    Scene scene(1, {.cpus = 2, .domains = 1});
    World& world = scene.world;
    Task& writer = world.spawn({.bytes_per_ns = 0.001, .dirties = true});
    ASSERT_TRUE(scene.resctrl.write_task(
        *scene.resctrl.make_monitor(scene.resctrl.root(), "theirs").value(), writer));
    Client& client = scene.open(
        scene.declare({.targets = {{"theirs", TargetKind::kResctrlGroup, {}, "mon_groups/theirs"}},
                       .other = false}));
    world.start(writer);
    world.pass(kSecond);
    world.kill(writer);
    world.pass(kSecond);
    world.start(world.spawn({}));
    world.pass(kSecond);
    EXPECT_EQ(scene.finish(), "");
    EXPECT_EQ(client.summary("theirs").total,
              Figure::exact(2 * world.truths.find(1, "theirs")->total()));
}

}  // namespace
}  // namespace rdt::sim
