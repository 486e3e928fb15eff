// Units, pods and containers by name, however late their runtime writes the name down.
#include <gmock/gmock.h>

#include "sim/scene.h"

namespace rdt::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using enum PatternKind;

constexpr uint64_t kInterval = 100 * kMillisecond;

struct Names : testing::Test {
    static std::string pod(char uid) { return "kubepods/pod" + std::string(32, uid); }
    static std::string container(char id) { return pod('a') + "/" + std::string(64, id); }

    void name(const std::string& path, const std::string& pod, const std::string& container = "") {
        Identity& identity = world.named[path] = identify(path);
        identity.pod_namespace = "shop";
        identity.pod = pod;
        identity.container = container;
    }

    void make_unreadable(const std::string& path) {
        (world.named[path] = identify(path)).unreadable = "cannot read /var/log/pods\n";
    }

    // The scene's checkers know monitors by their paths, so these tests check the bytes themselves.
    Client& open(std::vector<Pattern> patterns, uint64_t interval_ns, bool other = false) {
        scene.checks = false;
        return scene.open(scene.declare(
            {.patterns = std::move(patterns), .interval_ns = interval_ns, .other = other}));
    }

    // Returns the bytes that it made. It begins once it has had time to get an RMID.
    uint64_t work(Cgroup& cgroup, uint64_t ns, const std::function<void()>& meanwhile = [] {}) {
        const auto filled = [&] { return world.l3s[0].filled_bytes + world.l3s[1].filled_bytes; };
        const uint64_t before = filled();
        Task& task = world.spawn({0.01, kMillisecond, kMillisecond}, nullptr, &cgroup);
        world.pass(kInterval);
        world.start(task);
        world.pass(ns / 2);
        meanwhile();
        world.pass(ns / 2);
        world.kill(task);
        return filled() - before;
    }

    // The summaries' bytes, which have to be exact, and equal to the sums of the samples.
    std::vector<std::pair<std::string, uint64_t>> close(Client& client) {
        scene.close(client);
        std::vector<std::pair<std::string, uint64_t>> bytes;
        std::map<std::string, uint64_t> sampled;
        for (const Record& record : client.records) {
            const auto* it = std::get_if<Sample>(&record);
            if (it == nullptr) continue;
            EXPECT_EQ(it->total->quality, Quality::kExact) << it->monitor;
            if (it->summary) bytes.emplace_back(it->monitor, it->total->low);
            if (!it->summary) sampled[it->monitor] += it->total->low;
            if (!it->summary || client.request.interval_ns == 0) continue;
            EXPECT_EQ(std::exchange(sampled[it->monitor], 0), it->total->low);
        }
        return bytes;
    }

    void TearDown() override { EXPECT_EQ(scene.finish(), ""); }

    Scene scene;
    World& world = scene.world;
};

TEST_F(Names, AUnitHasOneSummaryOverItsRestarts) {
    world.make_cgroup("system.slice/cron.service");
    Client& client = open({{kUnit, "redis"}}, kInterval);
    uint64_t bytes = 0;
    for (int life = 0; life < 3; life++) {
        Cgroup& unit = world.make_cgroup("system.slice/redis.service");
        bytes += work(unit, kSecond);
        world.remove_cgroup(unit);
        world.pass(kSecond);
    }
    EXPECT_THAT(close(client), ElementsAre(Pair("redis.service", bytes)));
    EXPECT_THAT(client.events(EventKind::kNoMatch).at(0).detail, HasSubstr("--unit redis"));
}

TEST_F(Names, AContainerIsFollowedIntoItsNextCgroup) {
    Client& client = open({{kContainer, "app"}}, kInterval);
    uint64_t bytes = 0;
    for (const char id : {'1', '2', '3'}) {
        name(container(id), "web", "app");
        Cgroup& cgroup = world.make_cgroup(container(id));
        bytes += work(cgroup, kSecond);
        world.remove_cgroup(cgroup);
    }
    EXPECT_THAT(close(client), ElementsAre(Pair("shop/web/app", bytes)));
    EXPECT_EQ(client.events(EventKind::kMonitorChanged).back().added->target, container('3'));
}

TEST_F(Names, APodThatIsNamedLateHasAllItsBytesAndItsNeighbourNone) {
    Client& client = open({{kPod, "shop/web"}}, kInterval);
    const uint64_t bytes =
        work(world.make_cgroup(pod('a')), 4 * kSecond, [&] { name(pod('a'), "web"); });
    work(world.make_cgroup(pod('b')), 4 * kSecond, [&] { name(pod('b'), "db"); });
    EXPECT_THAT(close(client), ElementsAre(Pair("shop/web", bytes)));
    EXPECT_EQ(client.events(EventKind::kMonitorAdded).at(0).added->pod, "web");
}

TEST_F(Names, WhatAStrangerDidBeforeItWasNamedIsNotLostFromTheMachinesSum) {
    Client& client = open({{kPod, "shop/web"}}, 0, true);
    const uint64_t bytes =
        work(world.make_cgroup(pod('b')), 4 * kSecond, [&] { name(pod('b'), "db"); });
    scene.close(client);
    const Figure sum =
        *client.summary(std::string(32, 'b')).total + *client.summary("(other)").total;
    EXPECT_LE(sum.low, bytes);
    EXPECT_GE(sum.high, bytes);
    EXPECT_GE(sum.low, bytes * 99 / 100);
}

TEST_F(Names, TheIdStandsInUntilTheNameComes) {
    Client& client = open({{kPod, "*"}}, kInterval);
    Cgroup& cgroup = world.make_cgroup(pod('a'));
    const uint64_t nameless = work(cgroup, 3 * kSecond);
    name(pod('a'), "web");
    world.pass(2 * kSecond);
    const uint64_t named = work(cgroup, kSecond);
    EXPECT_THAT(close(client),
                ElementsAre(Pair(std::string(32, 'a'), nameless), Pair("shop/web", named)));
}

TEST_F(Names, ABusyPodLosesNothingWhenItsIdGivesWayToItsName) {
    Cgroup& cgroup = world.make_cgroup(pod('a'));
    Client& client = open({{kPod, "*"}}, 0);
    const uint64_t bytes = work(cgroup, 8 * kSecond, [&] { name(pod('a'), "web"); });
    scene.close(client);
    const Figure sum =
        *client.summary(std::string(32, 'a')).total + *client.summary("shop/web").total;
    EXPECT_LE(sum.low, bytes);
    EXPECT_GE(sum.high, bytes);
    EXPECT_EQ(sum.quality, Quality::kExact);
    EXPECT_EQ(client.summary("shop/web").occupancy->quality, Quality::kExact);
}

TEST_F(Names, APodThatIsGoneOrStillNamelessAtTheEndGoesByItsId) {
    Client& client = open({{kPod, "*"}}, 0);
    Cgroup& brief = world.make_cgroup(pod('a'));
    const uint64_t gone = work(brief, kInterval);
    world.remove_cgroup(brief);
    const uint64_t left = work(world.make_cgroup(pod('b')), kSecond);
    EXPECT_THAT(close(client),
                ElementsAre(Pair(std::string(32, 'a'), gone), Pair(std::string(32, 'b'), left)));
}

TEST_F(Names, AnUnreadableNameIsReportedOnceWithItsCauseAndALateOneIsNot) {
    make_unreadable(pod('a'));
    Cgroup& cgroup = world.make_cgroup(pod('a'));
    Client& client = open({{kPod, "*"}}, kInterval);
    const uint64_t bytes = work(cgroup, 3 * kSecond);
    const uint64_t late = work(world.make_cgroup(pod('b')), kSecond, [&] { name(pod('b'), "db"); });
    EXPECT_THAT(close(client),
                ElementsAre(Pair(std::string(32, 'a'), bytes), Pair("shop/db", late)));
    const std::vector<Event> events = client.events(EventKind::kNameUnreadable);
    ASSERT_EQ(events.size(), 1U);
    EXPECT_EQ(events[0].monitor, std::string(32, 'a'));
    EXPECT_EQ(events[0].detail, "the name of the pod in the cgroup " + pod('a') +
                                    R"( is unknown: cannot read /var/log/pods\x0a)");
}

TEST_F(Names, AnUnreadableNameIsReportedEvenIfItsPodThereforeMatchesNothing) {
    Client& client = open({{kPod, "shop/web"}}, kInterval);
    make_unreadable(pod('a'));
    work(world.make_cgroup(pod('a')), 12 * kSecond);
    EXPECT_THAT(close(client), testing::IsEmpty());
    const std::vector<Event> events = client.events(EventKind::kNameUnreadable);
    ASSERT_EQ(events.size(), 1U);
    EXPECT_EQ(events[0].monitor, "");
    EXPECT_THAT(events[0].detail, HasSubstr(pod('a')));
}

TEST_F(Names, EvenTheShortestRunReportsAnUnreadableName) {
    make_unreadable(container('1'));
    world.make_cgroup(container('1'));
    Client& client = open({{kContainer, "*"}}, 0);
    scene.close(client);
    EXPECT_EQ(client.events(EventKind::kNameUnreadable).size(), 1U);
}

TEST_F(Names, OtherRunsHearNothingOfAnUnreadableName) {
    const Task& task = world.spawn({0.01, kMillisecond, kMillisecond});
    Client& roots = open({{kPod, "*"}}, kInterval);
    Client& units = open({{kUnit, "*"}}, kInterval);
    Client& users = scene.open(
        scene.declare({.targets = {{"mine", TargetKind::kProcess, {task.pid}}}}, Trust::kUser));
    make_unreadable(pod('a'));
    work(world.make_cgroup(pod('a')), kSecond);
    for (Client* client : {&users, &units, &roots}) {
        scene.close(*client);
        EXPECT_EQ(client->events(EventKind::kNameUnreadable).size(), client == &roots ? 1U : 0U);
    }
}

TEST_F(Names, TwoContainersOfOneNameStayApart) {
    Client& client = open({{kContainer, "*"}}, 0);
    std::vector<uint64_t> bytes;
    for (const char id : {'1', '2'}) {
        const std::string path = "docker/" + std::string(64, id);
        name(path, "", "web");
        bytes.push_back(work(world.make_cgroup(path), kSecond));
    }
    EXPECT_THAT(close(client), ElementsAre(Pair("web", bytes[0]), Pair("web#2", bytes[1])));
}

TEST_F(Names, APatternIsUnmatchedUntilItsFirstMatch) {
    world.make_cgroup("system.slice/redis.service");
    Client& client = open({{kUnit, "rediss"}, {kCgroup, "redis.service"}}, kInterval);
    const auto unmatched = [&] {
        world.pass(2 * kInterval);
        const auto tick =
            std::find_if(client.records.rbegin(), client.records.rend(),
                         [](const Record& it) { return std::holds_alternative<Tick>(it); });
        return std::get<Tick>(*tick).unmatched.value();
    };
    EXPECT_THAT(unmatched(), ElementsAre("--unit rediss", "--for-each-cgroup redis.service"));
    EXPECT_THAT(client.events(EventKind::kNoMatch).at(0).detail,
                HasSubstr("nearest is redis.service"));
    EXPECT_THAT(client.events(EventKind::kNoMatch).at(1).detail,
                HasSubstr("use --unit redis.service"));
    world.make_cgroup("system.slice/rediss.service");
    EXPECT_THAT(unmatched(), ElementsAre("--for-each-cgroup redis.service"));
}

}  // namespace
}  // namespace rdt::sim
