// The run that a server leaves open: what it leaves out, and what it puts off.
#include <gmock/gmock.h>

#include <algorithm>

#include "sim/scene.h"

namespace rdt::sim {
namespace {

using testing::ElementsAre;

class Abridged : public testing::Test {
protected:
    Abridged() {
        // The checkers expect every L3 in a sample. These tests compare with a whole run instead.
        scene.checks = false;
    }

    Task& start(const std::string& path, int cpu, const Load& load = {}) {
        Task& task = world.spawn(load, nullptr, &world.make_cgroup(path));
        task.cpus = {cpu};
        world.start(task);
        return task;
    }

    Client& open(bool abridged, uint64_t longest_interval_ns = 10 * kSecond) {
        Client& client = scene.open(scene.declare({.patterns = {{.glob = "pods/*"}},
                                                   .interval_ns = abridged ? kSecond : 0,
                                                   .cpu_times = true}));
        if (abridged) tracer.engine->abridge(client.run, longest_interval_ns);
        return client;
    }

    Scene scene{1, {.cpus = 8, .domains = 4}};
    World& world = scene.world;
    Tracer& tracer = scene.add_tracer();
};

std::vector<int> l3s_of(const Sample& sample) {
    std::vector<int> l3s;
    std::ranges::transform(sample.domains, std::back_inserter(l3s), &DomainUsage::l3);
    return l3s;
}

TEST_F(Abridged, ASampleLacksOnlyTheL3sWhereItsMonitorHasNeverRun) {
    Client& whole = open(false);
    Client& abridged = open(true);
    Task& task =
        start("pods/web", 2, {.bytes_per_ns = 1, .run_ns = kMillisecond, .sleep_ns = kMillisecond});
    world.pass(1500 * kMillisecond);
    task.cpus = {6};
    world.pass(2 * kSecond);
    world.stop(task);
    world.pass(100 * kMillisecond);
    scene.close(whole);
    scene.close(abridged);

    const std::vector<Sample> samples = abridged.samples("pods/web");
    const Sample& full = whole.summary("pods/web");
    ASSERT_EQ(full.domains.size(), 4U);
    const int first = full.domains[1].l3;
    const int second = full.domains[3].l3;
    EXPECT_THAT(l3s_of(samples.front()), ElementsAre(first));
    EXPECT_THAT(l3s_of(samples.back()), ElementsAre(first, second));
    const Sample& brief = abridged.summary("pods/web");
    ASSERT_THAT(l3s_of(brief), ElementsAre(first, second));
    EXPECT_GT(full.domains[3].total.value().low, 0U);
    EXPECT_EQ(brief.total, full.total);
    EXPECT_EQ(brief.cpu_times, full.cpu_times);
    EXPECT_EQ(brief.domains[0].total, full.domains[1].total);
    EXPECT_EQ(brief.domains[1].total, full.domains[3].total);
    EXPECT_EQ(brief.domains[1].occupancy.value().peak, full.domains[3].occupancy.value().peak);
}

uint64_t seconds_of(const Sample& sample) {
    return (sample.end_ns - sample.start_ns + (kSecond / 2)) / kSecond;
}

std::vector<uint64_t> seconds_of(const std::vector<Sample>& samples) {
    std::vector<uint64_t> seconds;
    seconds.reserve(samples.size());
    for (const Sample& sample : samples) seconds.push_back(seconds_of(sample));
    return seconds;
}

TEST_F(Abridged, ManyThreadsLengthenTheIntervalAndEachSampleHasAStarvingThreadsWait) {
    world.set_quota(world.make_cgroup("pods/web"), kMillisecond, 60 * kSecond);
    Task& task = start("pods/web", 0);
    for (int thread = 0; thread < 50'000; thread++) world.add_thread(task, {});
    Client& client = open(true);
    world.pass(11 * kSecond);

    const std::vector<Sample> samples = client.samples("pods/web");
    EXPECT_THAT(seconds_of(samples), ElementsAre(1, 3, 3, 3));
    for (const Sample& sample : samples)
        EXPECT_NEAR(static_cast<double>(sample.wait_ns.value()),
                    static_cast<double>(sample.end_ns - sample.start_ns), 50e6);
}

class AbridgedCrowd : public Abridged {
protected:
    AbridgedCrowd() {
        for (int pod = 0; pod < 600; pod++)
            tasks.push_back(&start(fmt::format("pods/p{}", pod), pod % 8,
                                   {.run_ns = 100'000, .sleep_ns = 500 * kMillisecond}));
    }

    std::vector<Task*> tasks;
};

TEST_F(AbridgedCrowd, TheIntervalFollowsTheNumberOfBusyMonitors) {
    Client& client = open(true);
    world.pass(5 * kSecond);
    for (Task* task : tasks) world.stop(*task);
    world.pass(10'500 * kMillisecond);
    EXPECT_THAT(seconds_of(client.samples("pods/p0")), ElementsAre(1, 3, 3, 3, 1, 1, 1, 1, 1));
    EXPECT_THAT(client.events(EventKind::kTicksMissed), testing::IsEmpty());
    std::vector<uint64_t> grown;
    for (const Record& record : client.records)
        if (const auto* tick = std::get_if<Tick>(&record))
            grown.push_back(tick->interval_ns.value_or(0) / kSecond);
    EXPECT_THAT(grown, ElementsAre(0, 3, 3, 3, 0, 0, 0, 0, 0));
}

TEST_F(AbridgedCrowd, AClientDoesNotWaitForTheServersLongTurns) {
    tracer.process.thread_visit_ns = 20'000;
    open(true);
    world.pass(8 * kSecond);
    Task& job =
        start("job", 0, {.bytes_per_ns = 1, .run_ns = kMillisecond, .sleep_ns = kMillisecond});
    world.pass(kMillisecond);
    Client& client =
        scene.open(scene.declare({.targets = {{"job", TargetKind::kProcess, {job.pid}}}}));
    world.pass(700 * kMillisecond);
    scene.close(client);
    EXPECT_GT(client.summary("job").running_ns, 0U);
}

TEST_F(Abridged, APodIsNamedLongBeforeALongIntervalEnds) {
    Client& client = scene.open(
        scene.declare({.patterns = {{PatternKind::kPod, "shop/*"}}, .interval_ns = 10 * kSecond}));
    tracer.engine->abridge(client.run, 10 * kSecond);
    const std::string path = "kubepods/pod" + std::string(32, 'a');
    start(path, 0);
    world.pass(500 * kMillisecond);
    Identity& identity = world.named[path] = identify(path);
    identity.pod_namespace = "shop";
    identity.pod = "web";
    world.pass(2 * kSecond);
    EXPECT_THAT(client.events(EventKind::kMonitorAdded),
                ElementsAre(testing::Field(&Event::monitor, "shop/web")));
}

TEST_F(AbridgedCrowd, TheIntervalStaysWithinItsLimit) {
    Client& client = open(true, kSecond);
    world.pass(3500 * kMillisecond);
    EXPECT_THAT(seconds_of(client.samples("pods/p0")), ElementsAre(1, 1, 1));
}

TEST_F(Abridged, ThreadsAreNotListedForEachCgroupThatComesOrGoes) {
    start("pods/web", 0);
    for (int thread = 0; thread < 1000; thread++) world.spawn({});
    tracer.process.thread_visit_ns = 5000;
    Client& client = open(true);
    const uint64_t visited_before = tracer.process.threads_visited;
    for (int job = 0; job < 100; job++) {
        const std::string path = fmt::format("pods/job{}", job);
        Task& task = start(path, 1);
        world.pass(100 * kMillisecond);
        world.kill(task);
        world.remove_cgroup(*world.cgroups.at(path));
    }
    // That is one listing a second for plans, one for waits, and the first few plans.
    EXPECT_LE((tracer.process.threads_visited - visited_before) / world.tasks.size(), 30U);
    scene.close(client);
    for (int job = 0; job < 100; job++)
        EXPECT_NEAR(static_cast<double>(client.summary(fmt::format("pods/job{}", job)).busy_ns),
                    100e6, 10e6);
}

}  // namespace
}  // namespace rdt::sim
