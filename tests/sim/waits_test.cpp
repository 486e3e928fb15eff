// The ledger of waits. checkers/waits.cpp compares every part of every sample with the truth.
#include <gmock/gmock.h>

#include <cstring>

#include "sim/scene.h"

namespace rdt::sim {
namespace {

using testing::ElementsAre;

constexpr uint64_t kIntervalNs = 50 * kMillisecond;

Target cgroup(const std::string& path) { return {path, TargetKind::kCgroup, {}, path}; }

class Waits : public testing::Test {
protected:
    explicit Waits(const Hardware& hardware = {.cpus = 2, .domains = 1}) : scene(1, hardware) {
        world.history.keeps_waits = true;
    }

    Task& spawn(const std::string& path, int cpu, const Load& load = {}) {
        Task& task = world.spawn(load, nullptr, &world.make_cgroup(path));
        task.cpus = {cpu};
        to_start.push_back(&task);
        return task;
    }

    Client& watch(std::vector<Target> targets, uint64_t ns, Trust trust = Trust::kRoot) {
        Client& client = scene.declare(
            {.targets = std::move(targets), .interval_ns = kIntervalNs, .counters = false}, trust);
        if (scene.tracers.empty()) scene.add_tracer();
        scene.open(client);
        for (Task* task : to_start) world.start(*task);
        world.pass(ns);
        scene.close(client);
        EXPECT_EQ(scene.finish(), "");
        return client;
    }

    static double share(const Sample& sample, WaitCause cause, const std::string& by = "") {
        for (const WaitPart& part : sample.waits.value())
            if (part.cause == cause && part.by.value_or("") == by)
                return static_cast<double>(part.ns) /
                       static_cast<double>(sample.end_ns - sample.start_ns);
        return 0;
    }

    Scene scene;
    World& world = scene.world;
    std::vector<Task*> to_start;
};

TEST_F(Waits, GoToEachNeighbourToItsOwnThreadsAndToTasksByName) {
    spawn("web", 0);
    spawn("web", 0);
    spawn("batch", 0);
    const Task& unmonitored = spawn("", 0);
    spawn("decoy", 1);
    const Sample web =
        watch({cgroup("web"), cgroup("batch"), cgroup("decoy")}, kSecond).summary("web");

    // Each of its two threads waits for a quarter of the time behind each of the three others.
    EXPECT_NEAR(share(web, WaitCause::kNeighbour, "batch"), 0.5, 0.02);
    EXPECT_NEAR(share(web, WaitCause::kSelf), 0.5, 0.02);
    EXPECT_NEAR(share(web, WaitCause::kNeighbour, fmt::format("[task{}]", unmonitored.pid)), 0.5,
                0.02);
    EXPECT_EQ(web.waits.value().size(), 3);
    EXPECT_EQ(web.wait_lengths.value().longest_ns, 12 * kMillisecond);
    EXPECT_EQ(web.wait_lengths.value().p99_ns(), 12 * kMillisecond);
    EXPECT_NEAR(static_cast<double>(web.wait_lengths.value().count()), 125, 3);
    EXPECT_EQ(web.wait_lengths.value().histogram.back().below_ns, 3U << 22);
}

TEST_F(Waits, ASampleThatBeginsOrEndsWithoutAListingHasNone) {
    world.history.keeps_waits = false;
    scene.excuse(Reason::kCounterError, true);
    world.set_quota(world.make_cgroup("web"), kMillisecond, 60 * kSecond);
    world.start(spawn("web", 0));
    Tracer& tracer = scene.add_tracer();
    Client& client = scene.open(scene.declare(
        {.targets = {{"web", TargetKind::kCgroup, {}, "web"}}, .counters = false, .other = false}));
    for (const uint64_t failure_odds : {0, 1, 0, 0}) {
        world.pass(kSecond);
        tracer.process.failure_odds = failure_odds;
        scene.sample(client);
        tracer.process.failure_odds = 0;
    }
    const std::vector<Sample> samples = client.samples("web");
    ASSERT_EQ(samples.size(), 4U);
    EXPECT_NEAR(static_cast<double>(samples[0].wait_ns.value()), 1e9, 10e6);
    EXPECT_FALSE(samples[1].wait_ns);
    EXPECT_FALSE(samples[2].wait_ns);
    EXPECT_NEAR(static_cast<double>(samples[3].wait_ns.value()), 1e9, 10e6);
    EXPECT_EQ(client.events(EventKind::kRecordsLost).size(), 1U);
    scene.close(client);
    EXPECT_NEAR(static_cast<double>(client.summary("web").wait_ns.value()), 4e9, 10e6);
}

TEST_F(Waits, OfNoLengthCountInTheTail) {
    spawn("web", 0, {.run_ns = 100'000, .sleep_ns = 900'000});
    const Sample web = watch({cgroup("web")}, kSecond).summary("web");
    EXPECT_EQ(web.wait_ns, 0);
    EXPECT_NEAR(static_cast<double>(web.wait_lengths.value().count()), 1000, 50);
    EXPECT_LE(web.wait_lengths.value().p99_ns(), 1);
}

TEST_F(Waits, ThatAreStillOpenAreInEachSampleAndAreNotCountedAgain) {
    spawn("web", 0);
    world.set_quota(world.make_cgroup("web"), kMillisecond, 400 * kMillisecond);
    const Client& client = watch({cgroup("web")}, kSecond);
    for (const Sample& sample : client.samples("web"))
        if (sample.end_ns - sample.start_ns > kIntervalNs / 2) {
            EXPECT_NEAR(share(sample, WaitCause::kQuota, "web"), 1, 0.05);
        }
    EXPECT_GT(client.summary("web").wait_lengths.value().longest_ns, 390 * kMillisecond);
}

TEST_F(Waits, StayInTheirSampleWhileAReadOfACounterIsHeldUp) {
    Task& web = spawn("web", 0);
    Task& hog = spawn("hog", 0);
    Client& client =
        scene.open(scene.declare({.targets = {cgroup("web")}, .interval_ns = kIntervalNs}));
    world.start(web);
    world.start(hog);
    world.pass(2 * kIntervalNs);
    world.l3s[0].read_delay_ns = 300 * kMillisecond;
    world.pass(4 * kSecond);
    scene.close(client);
    ASSERT_GT(client.samples("web").size(), 2);
    for (const Sample& sample : client.samples("web") | std::views::drop(1))
        EXPECT_NEAR(sample.wait_ns.value() + sample.busy_ns, sample.end_ns - sample.start_ns,
                    kMillisecond);
    EXPECT_EQ(scene.finish(), "");
}

TEST_F(Waits, GoToAContainersQuotaAndNotToTheBystanderWhoRanMeanwhile) {
    spawn("pod/app", 0);
    spawn("bystander", 0);
    world.set_quota(world.make_cgroup("pod"), 90 * kMillisecond, 100 * kMillisecond);
    world.set_quota(world.make_cgroup("pod/app"), 10 * kMillisecond, 100 * kMillisecond);
    const Sample pod = watch({cgroup("pod"), cgroup("bystander")}, kSecond).summary("pod");

    EXPECT_EQ(pod.waits.value().front().quota,
              (CpuQuota{"pod/app", 10 * kMillisecond, 100 * kMillisecond}));
    EXPECT_GT(share(pod, WaitCause::kQuota, "pod/app"), 0.75);
    EXPECT_LT(share(pod, WaitCause::kNeighbour, "bystander"), 0.13);
}

TEST_F(Waits, GoToAQuotaAboveTheMonitor) {
    spawn("slice/web", 0);
    spawn("slice/cron", 0);
    world.set_quota(world.make_cgroup("slice"), 20 * kMillisecond, 100 * kMillisecond);
    const Sample web =
        watch({cgroup("slice/web"), cgroup("slice/cron")}, kSecond).summary("slice/web");
    EXPECT_NEAR(share(web, WaitCause::kQuota, "slice"), 0.8, 0.03);
}

TEST_F(Waits, BehindTheEngineAreItsOwnAndNotItsCgroups) {
    spawn("web", 0);
    Task& engine = spawn("session", 0);
    std::strcpy(engine.comm, "http-worker");
    scene.add_tracer().process.own_tgid = engine.tgid;
    scene.places_every_wait = false;  // The truth knows nothing of engines.
    const Sample web = watch({cgroup("web"), cgroup("session")}, kSecond).summary("web");
    EXPECT_THAT(web.waits.value(), ElementsAre(testing::Field(&WaitPart::by, "[rdt-trace]")));
}

TEST_F(Waits, NameNoOneElseToAUser) {
    const Task& mine = spawn("mine", 0);
    spawn("theirs", 0);
    scene.places_every_wait = false;
    const Sample job =
        watch({{"job", TargetKind::kProcess, {mine.pid}}}, kSecond, Trust::kUser).summary("job");
    EXPECT_THAT(job.waits.value(), ElementsAre(testing::Field(&WaitPart::by, "(other)")));
}

TEST_F(Waits, BehindManyNeighboursAreSummedPastTheLargest) {
    spawn("web", 0);
    for (int i = 0; i < 40; i++) spawn("", 0);
    scene.places_every_wait = false;
    const Sample web = watch({cgroup("web")}, kSecond).summary("web");
    EXPECT_EQ(web.waits.value().size(), kNamedNeighbours + 1);
    EXPECT_EQ(web.waits.value().front().by, kOtherMonitor);
}

TEST_F(Waits, KeepTheirTotalWhenAPageHasNoRoomForNames) {
    std::vector<Target> targets;
    for (int i = 0; i < 6; i++) {
        targets.push_back(cgroup(fmt::format("job{}", i)));
        spawn(targets.back().path, 0);
    }
    for (int i = 0; i < 30; i++) spawn("", 0);
    scene.add_tracer().process.wait_page_entries = 64;
    scene.places_every_wait = false;
    EXPECT_GT(watch(targets, kSecond).summary("job0").wait_ns, 900 * kMillisecond);
}

TEST_F(Waits, AreAbsentOnceSomeWereLost) {
    std::vector<Target> targets;
    for (int i = 0; i < 12; i++) {
        targets.push_back(cgroup(fmt::format("job{}", i)));
        spawn(targets.back().path, 0);
    }
    scene.add_tracer().process.wait_page_entries = 8;
    world.history.keeps_waits = false;
    const Client& client = watch(targets, kSecond / 4);
    EXPECT_EQ(client.summary("job0").wait_ns, std::nullopt);
    EXPECT_FALSE(client.events(EventKind::kRecordsLost).empty());
}

// Random tasks in nested cgroups sleep, wake, fork, exit and migrate, on CPUs that are slow to
// wake.
constexpr Hardware kSlowToWake{.cpus = 3, .domains = 1, .idle_exit_ns = 30'000};
std::string play_waits(Scene& scene, bool quotas) {
    scene.guesses_throttles = quotas;
    World& world = scene.world;
    world.history.keeps_waits = true;
    const std::vector<std::string> paths{"", "a", "a/one", "a/two", "b", "c"};
    for (const std::string& path : paths) world.make_cgroup(path);
    if (quotas)
        world.set_quota(world.make_cgroup(paths[world.between(1, 4)]),
                        world.between(5, 60) * kMillisecond, world.between(40, 100) * kMillisecond);
    const auto spawn = [&]() -> Task& {
        const Load load{
            .run_ns = world.one_in(4) ? kNever : world.between(50'000, 6 * kMillisecond),
            .sleep_ns = world.between(100'000, 10 * kMillisecond)};
        return world.spawn(load, nullptr, &world.make_cgroup(world.any_of(paths)));
    };
    std::vector<Task*> tasks(world.between(3, 9));
    for (Task*& task : tasks) task = &spawn();
    Client& client = scene.declare({.targets = {cgroup("a"),
                                                cgroup("a/one"),
                                                cgroup("b"),
                                                {"first", TargetKind::kProcess, {tasks[0]->pid}}},
                                    .interval_ns = kIntervalNs,
                                    .counters = world.one_in(2)});
    scene.open(client);
    for (Task* task : tasks) world.start(*task);
    for (int step = 0; step < 100; step++) {
        world.pass(world.between(100'000, 10 * kMillisecond));
        world.migrate(*world.any_of(tasks), static_cast<int>(world.below(3)));
        if (!world.one_in(20)) continue;
        Task& brief = spawn();
        brief.load.run_ns = kMillisecond;
        brief.bursts_left = 2;
        world.start(brief);
    }
    return scene.finish();
}

TEST(WaitSeeds, EveryPartIsRight) {
    for (uint64_t seed = 1; seed <= 200; seed++) {
        Scene scene(seed, kSlowToWake);
        ASSERT_EQ(play_waits(scene, false), "") << seed;
    }
}

TEST(WaitSeeds, NoTaskIsBlamedForAQuota) {
    uint64_t quota_ns = 0;
    uint64_t excess_ns = 0;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        Scene scene(seed, kSlowToWake);
        ASSERT_EQ(play_waits(scene, true), "") << seed;
        quota_ns += scene.quota_ns;
        excess_ns += scene.quota_excess_ns;
    }
    EXPECT_GT(quota_ns, 10 * kSecond);
    EXPECT_LT(excess_ns, quota_ns / 1000);
}

}  // namespace
}  // namespace rdt::sim
