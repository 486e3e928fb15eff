// How `why --confirm` holds a suspect, whom it leaves alone, and its undo.
#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "experiment/essential.h"
#include "experiment/journal.h"
#include "sim/confirm_scene.h"

namespace rdt::sim {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

TEST_F(Confirm, CpuMaxHoldsWhereverItCanAndTheNoticeSaysWhereItCannot) {
    kernel.cpu_controller = true;
    add("hog", 2);
    kernel.policies[add("realtime", 4).task->pid].realtime = true;
    const std::string before = kernel.state();
    run();
    EXPECT_THAT(confirmed(), UnorderedElementsAre("hog", "realtime")) << text();
    EXPECT_THAT(stage.told, Contains("will throttle /sys/fs/cgroup/pods/hog with cpu.max"));
    EXPECT_THAT(stage.told, Contains(HasSubstr("will freeze /sys/fs/cgroup/pods/realtime, because "
                                               "cpu.max does not hold its real-time threads")));
    EXPECT_EQ(kernel.freezes,
              std::ranges::count(kernel.pauses, "pods/realtime", &ControlModel::Pause::cgroup));
    EXPECT_EQ(kernel.state(), before);
}

TEST_F(Confirm, ADryRunListsExactlyThoseWhoWouldBePaused) {
    const auto play = [](Confirm& it, Depth depth) {
        it.add("hog", 2);
        it.add("logship", 4, {.stream = 0.03});
        it.add("quiet", 5, {});
        it.add("far", 2 * kCpusPerL3);
        std::ranges::copy("etcd", std::begin(it.add("store", 6, {.stream = 0.03}).task->comm));
        it.plan.depth = depth;
        it.run();
    };
    play(*this, Depth::kDryRun);
    EXPECT_EQ(kernel.changes, 0);
    EXPECT_THAT(stage.told,
                UnorderedElementsAre(
                    HasSubstr("would freeze /sys/fs/cgroup/pods/hog, because it has no cpu.max; a "
                              "freeze makes calls such as epoll_wait fail with EINTR"),
                    HasSubstr("would freeze /sys/fs/cgroup/pods/logship"),
                    "would not pause pods/store: it holds etcd", HasSubstr("at most 2.00 s")));
    Confirm real;
    play(real, Depth::kConfirm);
    std::set<std::string> paused;
    for (const ControlModel::Pause& it : real.kernel.pauses) paused.insert(it.cgroup);
    EXPECT_THAT(paused, ElementsAre("pods/hog", "pods/logship"));
}

TEST_F(Confirm, AnExclusionMatchesANameOrAnyCgroupAboveOrBelow) {
    for (const char* glob : {"hog", "pods/hog", "pods", "pods/*", "h?g", "sidecar", "other"}) {
        Confirm it;
        it.add("hog", 2);
        it.stage.world.make_cgroup("pods/hog/sidecar");
        it.stage.world.make_cgroup("other");
        it.plan = {
            .victim = kVictim, .watch_ns = kSecond, .depth = Depth::kDryRun, .exclude = {glob}};
        it.run();
        EXPECT_EQ(it.stage.told.at(0).starts_with("would not pause"), glob != std::string("other"))
            << glob;
    }
}

TEST_F(Confirm, AMistypedExclusionIsRefusedBeforeAnyPause) {
    add("hog", 2);
    plan.exclude = {"hgo*"};
    const Result<> refused = try_run();
    ASSERT_FALSE(refused);
    EXPECT_THAT(refused.error().message, HasSubstr("'hgo*' matches no workload"));
    EXPECT_EQ(kernel.changes, 0);
}

struct NeverPaused : Confirm {
    void expect_refusal(const std::string& cause) {
        run();
        EXPECT_EQ(kernel.changes, 0);
        EXPECT_THAT(with(TestOutcome::kUntested), ElementsAre("hog"));
        EXPECT_THAT(text(), HasSubstr(cause));
    }
    Task& hog = *add("hog", 2).task;
};

TEST_F(NeverPaused, AContainerRuntime) {
    std::ranges::copy("containerd-shim", std::begin(hog.comm));
    expect_refusal("it holds containerd-shim");
}

TEST_F(NeverPaused, InitEvenInACgroupFurtherDown) {
    stage.world.move_to(stage.world.make_cgroup("pods/hog/init.scope"), stage.world.tasks.front());
    expect_refusal("it holds init");
}

TEST_F(NeverPaused, ItselfUnderAnyName) {
    kernel.own_pid = hog.pid;
    expect_refusal("it holds rdt-trace");
}

TEST_F(NeverPaused, WhatAnotherHasFrozen) {
    stage.world.after(3900 * kMillisecond, [&] { kernel.freeze(*hog.in, true); });
    expect_refusal("it is frozen already");
    EXPECT_THAT(kernel.state(), HasSubstr("frozen pods/hog"));
}

TEST(Essential, IsDecidedByRoleAndPlace) {
    const std::string uid = "pod0a1b2c3d-0000-4000-8000-0123456789ab";
    const std::string burstable = "kubepods/burstable/" + uid;
    const auto refusal = [](const std::string& path, const std::vector<ThreadFacts>& threads,
                            const std::optional<std::string>& space = {}) {
        const Result<> it = check_not_essential(
            {.kind = TargetKind::kCgroup, .target = path, .pod_namespace = space}, threads);
        return it ? "" : it.error().message;
    };
    const ThreadFacts conmon{"conmon", {.oom_score_adj = -1000}};
    const ThreadFacts critical{"agent", {.oom_score_adj = -997}};
    EXPECT_EQ(refusal(burstable, {conmon, {"crun"}, {"java"}}, "shop"), "");
    EXPECT_EQ(refusal(burstable, {{"dockerd"}}, "ci"), "");
    EXPECT_EQ(refusal("kubepods/" + uid, {critical}, "shop"), "");
    EXPECT_THAT(refusal(burstable, {critical}, "shop"), HasSubstr("node-critical"));
    EXPECT_THAT(refusal(burstable, {{"coredns"}}, "kube-system"), HasSubstr("kube-system"));
    EXPECT_THAT(refusal(burstable, {conmon}, "openshift-dns"), HasSubstr("openshift-dns"));
    EXPECT_THAT(refusal(burstable, {{"etcd"}}, "shop"), HasSubstr("etcd"));
    EXPECT_THAT(refusal(burstable, {{"manager"}}, "gatekeeper-system"), HasSubstr("gatekeeper"));
    EXPECT_THAT(refusal("kubepods/" + uid, {{"coredns"}}, "dns"), HasSubstr("coredns"));
    EXPECT_THAT(refusal(burstable, {{"java"}}), HasSubstr("namespace is unknown"));
    EXPECT_THAT(refusal("kubepods/burstable/pod" + std::string(32, 'a'), {}), HasSubstr("static"));

    EXPECT_THAT(refusal("system.slice/agent.service", {{"kubelite"}}), HasSubstr("kubelite"));
    for (const char* path : {"system.slice/systemd-journald.service", "system.slice/ssh.service",
                             "runtime.slice/agent.service"})
        EXPECT_THAT(refusal(path, {{"main"}}), HasSubstr("machine's own")) << path;
    EXPECT_THAT(refusal("system.slice/agent.service", {critical}), HasSubstr("oom_score_adj"));
    EXPECT_EQ(refusal("system.slice/postgresql.service", {critical, {"postgres"}}), "");
    EXPECT_EQ(refusal("user.slice/user-0.slice/session-1.scope", {{"sshd"}, {"stress"}}), "");
    EXPECT_EQ(refusal("system.slice/load.service", {{"stress-ng-cpu", conmon.policy}}), "");
    EXPECT_EQ(refusal("system.slice/backup.service", {conmon, {"tar"}}), "");
}

// A hog with a quota and a burst of its own.
struct Throttling : Confirm {
    Throttling() {
        kernel.cpu_controller = true;
        add("hog", 2);
        EXPECT_TRUE(throttler.set_cpu_max(kHog, kOwn) && throttler.set_burst_us(kHog, 50'000));
    }
    void undo() {
        kernel.dies_at = -1;
        Result<Journal> loaded = Journal::load(stage.controls, stage.store);
        ASSERT_TRUE(loaded && loaded->undo());
        EXPECT_EQ(stage.store.saved, "");
    }

    static constexpr const char* kHog = "pods/hog";
    static constexpr CpuMax kOwn{200'000, 50'000};
    Journal journal{stage.controls, stage.store};
};

TEST_F(Throttling, IsUndoneWhereverTheExperimentIsKilled) {
    for (int step = 0;; step++) {
        ASSERT_LT(step, 200);
        Throttling it;
        it.kernel.policies[it.add("frozen", 4, {.stream = 0.05}).task->pid].realtime = true;
        it.plan.watch_ns = 500 * kMillisecond;
        it.plan.total_ns = 3 * kSecond;
        const std::string before = it.kernel.state();
        it.kernel.dies_at = it.kernel.changes + step;
        const bool survived = it.try_run().has_value();
        it.undo();
        ASSERT_EQ(it.kernel.state(), before) << "killed at step " << step;
        if (!survived) continue;
        EXPECT_GT(step, 15);
        break;
    }
}

TEST_F(Throttling, KeepsThePeriodOfAQuotaAndSaysWhatToRestore) {
    ASSERT_TRUE(journal.throttle(kHog));
    EXPECT_EQ(throttler.cpu_max(kHog).value(), (CpuMax{1000, 50'000}));
    EXPECT_THAT(journal.describe(), ElementsAre(HasSubstr("which was 50000"),
                                                HasSubstr("whose cpu.max was \"200000 50000\"")));
}

TEST_F(Throttling, KeepsAQuotaThatAnOperatorSetsMeanwhile) {
    for (const auto& [quota_us, burst_us] : {std::pair(70'000U, 50'000U), std::pair(20'000U, 0U)}) {
        Throttling it;
        ASSERT_TRUE(it.journal.throttle(kHog) &&
                    it.throttler.set_cpu_max(kHog, {quota_us, 100'000}));
        it.undo();
        EXPECT_EQ(it.throttler.cpu_max(kHog).value(), (CpuMax{quota_us, 100'000}));
        EXPECT_EQ(it.throttler.burst_us(kHog).value(), burst_us);
    }
}

TEST_F(Throttling, GivesAQuotaThatIsWrittenWithoutAPeriodTheOriginalOne) {
    ASSERT_TRUE(throttler.set_cpu_max(kHog, {}) && journal.throttle(kHog));
    ASSERT_TRUE(throttler.set_cpu_max(kHog, {60'000, throttler.cpu_max(kHog).value().period_us}));
    undo();
    EXPECT_EQ(throttler.cpu_max(kHog).value(), (CpuMax{60'000, 100'000}));
}

TEST_F(Throttling, ASavedJournalCannotLowerAQuota) {
    ASSERT_TRUE(journal.throttle(kHog));
    nlohmann::json saved = nlohmann::json::from_cbor(stage.store.saved);
    nlohmann::json& change = saved["changes"].back();
    std::swap(change["ours"][0], change["ours"][1]);
    change["usual"] = change["ours"][0];
    stage.store.saved.clear();
    nlohmann::json::to_cbor(saved, stage.store.saved);
    const Result<Journal> loaded = Journal::load(stage.controls, stage.store);
    ASSERT_FALSE(loaded);
    EXPECT_THAT(loaded.error().message, HasSubstr("that no experiment makes"));
}

}  // namespace
}  // namespace rdt::sim
