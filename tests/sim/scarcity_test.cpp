// More monitors than RMIDs. The scene checks every bound; these say how good the figures must be.
#include <gmock/gmock.h>

#include "sim/crowd.h"

namespace rdt::sim {
namespace {

using testing::Each;
using testing::Field;
using testing::SizeIs;

constexpr Hardware kEightRmids{.rmids = 8};

Accuracy accuracy_of(const CrowdOptions& options, uint64_t seconds) {
    Crowd crowd(options);
    crowd.client->keeps_samples = false;
    crowd.open();
    crowd.scene.world.pass(seconds * kSecond);
    const Accuracy accuracy = crowd.close();
    EXPECT_EQ(crowd.scene.finish(), "");
    EXPECT_EQ(accuracy.starved, 0);
    return accuracy;
}

TEST(Scarcity, MostBytesOfASkewedCrowdAreCertain) {
    EXPECT_GE(accuracy_of({.checks = false}, 60).certain, 0.7);
    EXPECT_GE(accuracy_of({.monitors = 177, .skew = 1.5}, 20).certain, 0.9);
}

TEST(Scarcity, EstimatesBeatPlainScalingWhenLoadsVary) {
    for (const Pace pace : {Pace::kBursty, Pace::kPhased}) {
        const Accuracy accuracy = accuracy_of({.pace = pace, .checks = false}, 60);
        // Bursts that fall between a light monitor's turns are seen only in its pool's sum.
        EXPECT_LT(accuracy.error, pace == Pace::kBursty ? 0.06 : 0.02);
        EXPECT_LT(accuracy.error, accuracy.scaling_error);
    }
}

TEST(Scarcity, EstimatesBeatPlainScalingEvenForEqualBurstyMonitors) {
    const Accuracy accuracy = accuracy_of({.skew = 0, .pace = Pace::kBursty, .checks = false}, 60);
    EXPECT_LT(accuracy.error, accuracy.scaling_error);
}

TEST(Scarcity, EstimatesOnASaturatedMachineAreCloseAndBeatPlainScaling) {
    for (const Pace pace : {Pace::kSteady, Pace::kBursty, Pace::kPhased}) {
        double error = 0;
        double scaling_error = 0;
        for (uint64_t seed = 1; seed <= 10; seed++) {
            CrowdOptions options = saturated_crowd(seed);
            options.pace = pace;
            const Accuracy accuracy = accuracy_of(options, 12);
            if (pace == Pace::kSteady) {
                EXPECT_LT(accuracy.median_error, 0.05) << seed;
            }
            error += accuracy.error;
            scaling_error += accuracy.scaling_error;
        }
        EXPECT_LT(error, scaling_error);
    }
}

// Without the summary's hindsight, and with much of each bucket's traffic made while it is read.
TEST(Scarcity, SamplesOnASaturatedMachineAreCloseOnceEveryoneHasHadATurn) {
    Crowd crowd(saturated_crowd());
    crowd.open();
    crowd.scene.world.pass(30 * kSecond);
    double error = 0;
    double truth = 0;
    for (int rank = 0; rank < 24; rank++) {
        const std::vector<Sample> samples = crowd.client->samples(Crowd::name(rank));
        for (const Sample& sample : std::span(samples).last(10)) {
            const double bytes =
                crowd.tasks[rank]->load.bytes_per_ns * static_cast<double>(sample.busy_ns);
            truth += bytes;
            error += std::abs(static_cast<double>(sample.total.value().value.value_or(0)) - bytes);
        }
    }
    EXPECT_LT(error / truth, 0.1);
    EXPECT_EQ(crowd.scene.finish(), "");
}

TEST(Scarcity, EqualSteadyMonitorsAreEstimatedClosely) {
    EXPECT_LT(accuracy_of({.hardware = kEightRmids, .monitors = 24, .skew = 0}, 10).error, 0.005);
}

TEST(Scarcity, EstimatesAddUpToWhatWasCounted) {
    Crowd crowd(
        {.hardware = kEightRmids, .monitors = 24, .skew = 0, .pace = Pace::kBursty, .other = true});
    crowd.client->request.targets = {{"all", TargetKind::kCgroup, {}, "pods"}};
    crowd.scene.checks = false;
    crowd.open();
    crowd.scene.world.pass(5 * kSecond);
    double sum = 0;
    for (int rank = 0; rank < 24; rank++)
        sum += static_cast<double>(
            crowd.client->samples(Crowd::name(rank)).back().total->value.value());
    const Figure all = crowd.client->samples("all").back().total.value();
    EXPECT_NEAR(sum / static_cast<double>(all.value.value()), 1, 1e-4);
}

TEST(Scarcity, AQuietMonitorThatTurnsHeavyHasItsOwnRmidWithinTwoSeconds) {
    for (const uint64_t seed : {1, 2, 3}) {
        Crowd crowd({.seed = seed, .checks = false});
        crowd.open();
        World& world = crowd.scene.world;
        world.pass((10 * kSecond) + world.below(kSecond));
        world.set_rate(*crowd.tasks[400], 40);
        world.pass(2 * kSecond);
        crowd.scene.sample(*crowd.client);
        world.pass(kSecond);
        crowd.scene.sample(*crowd.client);
        const std::vector<Sample> samples = crowd.client->samples(Crowd::name(400));
        for (const Sample& sample : std::span(samples).last(2))
            EXPECT_EQ(sample.running_ns, sample.enabled_ns) << seed;
    }
}

TEST(Scarcity, HeavyUsersHaveOccupancyInEverySampleAndTheRestHaveBounds) {
    Crowd crowd({.hardware = kEightRmids, .monitors = 20, .skew = 3});
    crowd.open();
    crowd.scene.world.pass(12 * kSecond);
    for (int rank = 0; rank < 20; rank++) {
        const std::vector<Sample> samples = crowd.client->samples(Crowd::name(rank));
        for (const Sample& sample : std::span(samples).subspan(2)) {
            EXPECT_TRUE(sample.occupancy->high) << rank;
            EXPECT_TRUE(sample.occupancy->value || rank > 1) << rank;
        }
    }
    EXPECT_EQ(crowd.scene.finish(), "");
}

TEST(Scarcity, ALateMonitorsOccupancyIsBoundedFromAboveOnABusyCache) {
    Crowd crowd({.hardware = {.cpus = 4, .domains = 1}, .monitors = 4, .skew = 0});
    crowd.open();
    crowd.scene.world.pass(2 * kSecond);
    const Occupancy level = crowd.client->samples(Crowd::name(0)).back().occupancy.value();
    EXPECT_EQ(level.quality, Quality::kEstimated);
    EXPECT_LE(level.high.value() - level.low, Hardware().cache_bytes / 10);
    EXPECT_EQ(crowd.scene.finish(), "");
}

TEST(Scarcity, IsNotBlamedWhereATaskBeganUnderItsCpusRmid) {
    Scene scene;
    Task& task = scene.world.spawn({});
    task.cpus = {1};
    scene.world.start(task);
    Client& cpu = scene.declare({.targets = {{"cpu", TargetKind::kCpu, {1}}}});
    Client& late = scene.declare({.targets = {{"task", TargetKind::kCgroup, {}, "late"}}});
    Cgroup& cgroup = scene.world.make_cgroup("late");
    scene.open(cpu);
    scene.open(late);
    scene.world.move_to(cgroup, task);
    scene.world.pass(10 * kMillisecond);
    scene.close(late);
    EXPECT_LT(late.summary("task").occupancy->reason, Reason::kRotated);
    EXPECT_EQ(scene.finish(), "");
}

TEST(Scarcity, APinWinsOverHeavierMonitors) {
    Crowd crowd({.hardware = kEightRmids, .monitors = 24});
    crowd.client->request.pins = {Crowd::name(23)};
    crowd.open();
    crowd.scene.world.pass(5 * kSecond);
    crowd.close();
    EXPECT_EQ(crowd.client->summary(Crowd::name(23)).total->quality, Quality::kExact);
    EXPECT_EQ(crowd.scene.finish(), "");
}

TEST(Scarcity, PinsThatCannotAllBeMetAreReported) {
    Crowd crowd({.hardware = {}, .monitors = 2});
    crowd.client->request.max_rmids = 1;
    crowd.client->request.pins = {Crowd::name(0), Crowd::name(1)};
    crowd.open();
    crowd.scene.world.pass(kSecond);
    crowd.close();
    const std::vector<Event> unmet = crowd.client->events(EventKind::kPinUnmet);
    ASSERT_THAT(unmet, SizeIs(1));
    for (const std::string& name : {Crowd::name(0), Crowd::name(1)})
        EXPECT_EQ(crowd.client->summary(name).total->quality == Quality::kExact,
                  name != unmet[0].monitor);
    EXPECT_EQ(crowd.scene.finish(), "");
}

TEST(Scarcity, IdleMonitorsLeaveTheirTurnsToABusyOne) {
    Crowd crowd({.hardware = {}, .monitors = 5});
    crowd.client->request.max_rmids = 1;
    for (int rank = 0; rank < 4; rank++) crowd.scene.world.stop(*crowd.tasks[rank]);
    crowd.open();
    crowd.scene.world.pass(5 * kSecond);
    const std::vector<Sample> samples = crowd.client->samples(Crowd::name(4));
    EXPECT_THAT(std::vector(samples.begin() + 1, samples.end()),
                Each(Field(&Sample::borrowed_ns, 0)));
    EXPECT_EQ(crowd.scene.finish(), "");
}

TEST(Scarcity, TurnsKeepEveryThreadInItsClassAndClassesShareTheOnlySlot) {
    Crowd crowd({.hardware = {}, .monitors = 4});
    const SimGroup& gold = *crowd.scene.resctrl.make_control("gold").value();
    for (Task* task : {crowd.tasks[0], crowd.tasks[1]}) {
        ASSERT_TRUE(crowd.scene.resctrl.write_task(gold, *task));
        task->class_given = gold.id.closid;
    }
    crowd.client->request.max_rmids = 1;
    crowd.open();
    crowd.scene.world.pass(10 * kSecond);
    EXPECT_EQ(crowd.close().starved, 0);
    EXPECT_EQ(crowd.scene.finish(), "");
}

TEST(Scarcity, AHandOverReadsOnlyWhereItsSlotWasUsedAndTheLockIsSoonFree) {
    Crowd crowd({.hardware = {.cpus = 64, .domains = 32, .rmids = 64, .on_demand = true},
                 .monitors = 200,
                 .threads = 50,
                 .checks = false});
    crowd.open();
    crowd.scene.world.pass(5 * kSecond);
    Process& process = crowd.scene.tracers.front().process;
    process.resctrl_calls = 0;
    crowd.scene.world.pass(10 * kSecond);
    EXPECT_LE(process.resctrl_calls / 10, 2U * 59 * 32 * 3);
    EXPECT_LE(process.longest_lock_ns, 20 * kMillisecond);
}

}  // namespace
}  // namespace rdt::sim
