// What `why --confirm` finds on the simulated machine.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "sim/confirm_scene.h"

namespace rdt::sim {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

TEST_F(Confirm, ASteadyStreamerIsConfirmedByDefaultWithRdtAlone) {
    add("hog", 2);
    add("logship", 4, {.stream = 0.03});
    run();
    EXPECT_EQ(verdict.cause, Cause::kCache);
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_THAT(with(TestOutcome::kCleared), ElementsAre("logship")) << text();
    EXPECT_GT(verdict.suspects.at(0).effect.value, 0.8);
    EXPECT_EQ(verdict.cut_short, false);
    EXPECT_THAT(stage.told, Contains(HasSubstr("at most 2.00 s at a time, and end within 60.0 s")));
    EXPECT_LE(longest_pause_ns(), 500 * kMillisecond);
    uint64_t paused_ns = 0;
    for (const auto& [cgroup, from_ns, to_ns] : kernel.pauses)
        paused_ns += cgroup == "pods/hog" ? to_ns - from_ns : 0;
    EXPECT_LE(2 * paused_ns, stage.now_ns() - kernel.pauses.front().start_ns);
}

TEST_F(Confirm, ThePausesGiveTheSlowdownWithAPmuAlone) {
    stage.pmu = true;
    stage.rdt = false;
    add("hog", 2);
    run();
    EXPECT_EQ(verdict.cause, Cause::kCache);
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    const double truth = true_slowdown();
    ASSERT_TRUE(verdict.slowdown);
    EXPECT_NEAR(verdict.slowdown->value, truth, 0.05);
    EXPECT_LT(verdict.slowdown->low, truth);
    EXPECT_GT(verdict.slowdown->high, truth);
    EXPECT_GT(part(Cause::kCache, "hog"), 0.9 * verdict.slowdown->value);
}

TEST_F(Confirm, ALargeSlowWorkingSetGetsLongerPauses) {
    stage.pmu = true;
    victim.habit = {26 * kMebibyte, 0.5, 0.001};
    victim.task->load.sleep_ns = 40 * kMillisecond;
    add("hog", 2);
    run();
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_GT(longest_pause_ns(), 700 * kMillisecond);
    EXPECT_LE(longest_pause_ns(), 2 * kSecond);
    EXPECT_NEAR(verdict.slowdown.value().value, true_slowdown(), 0.05);
}

TEST_F(Confirm, PausesThatAreTooShortClearNobody) {
    stage.pmu = true;
    victim.habit = {26 * kMebibyte, 0.5, 0.001};
    victim.task->load.sleep_ns = 40 * kMillisecond;
    add("hog", 2);
    plan.pause_ns = 30 * kMillisecond;
    run();
    EXPECT_THAT(with(TestOutcome::kInconclusive), ElementsAre("hog")) << text();
    EXPECT_THAT(text(), HasSubstr("try a longer --pause"));
    EXPECT_LE(longest_pause_ns(), plan.pause_ns);
    EXPECT_NE(verdict.cause, Cause::kNone);
}

TEST_F(Confirm, TwoStreamersThatWouldEachDoAllTheHarmAreBothConfirmed) {
    victim.habit.reuse = 1;
    for (const int cpu : {2, 4})
        add(fmt::format("hog{}", cpu), cpu, {.stream = 20, .stall_ns_per_byte = 0.1});
    add("fellow", 6, {4 * kMebibyte, 3, 0.005});
    run();
    EXPECT_THAT(confirmed(), UnorderedElementsAre("hog2", "hog4")) << text();
    EXPECT_THAT(with(TestOutcome::kCleared), ElementsAre("fellow")) << text();
    EXPECT_GT(verdict.suspects.at(1).effect.value, 0.7);
}

TEST_F(Confirm, AVictimThatRunsThreeMillisecondsInTwoHundredHasItsStreamerConfirmed) {
    for (const bool pmu : {false, true}) {
        Confirm it;
        it.stage.pmu = pmu;
        it.victim.task->load = {0, 3 * kMillisecond, 197 * kMillisecond};
        it.add("hog", 2);
        it.add("logship", 4, {.stream = 0.02});
        it.run();
        EXPECT_EQ(it.verdict.cause, Cause::kCache);
        EXPECT_THAT(it.confirmed(), ElementsAre("hog")) << it.text();
        EXPECT_LE(it.stage.now_ns() - it.start_ns, 60 * kSecond);
    }
}

TEST_F(Confirm, DozensOfSuspectsCostLittleMoreThanSix) {
    const auto pauses_with = [](int suspects) {
        Confirm it;
        it.add("hog", 2);
        for (int i = 1; i < suspects; i++)
            it.add(fmt::format("small{}", i), kCpusPerL3 + (i % kCpusPerL3), {.stream = 0.2},
                   {0, 10 * kMillisecond, 40 * kMillisecond});
        it.run();
        EXPECT_THAT(it.confirmed(), ElementsAre("hog")) << it.text();
        EXPECT_EQ(it.with(TestOutcome::kCleared).size(), suspects - 1) << it.text();
        return it.stage.now_ns() - it.start_ns;
    };
    EXPECT_LE(pauses_with(36), 2 * pauses_with(6));
}

TEST_F(Confirm, SeveralCausesEachGetTheirCulpritAndTheirPart) {
    stage.pmu = true;
    add("hog", 2);
    add("sibling", 1, {});
    add("spinner", 0, {}, {0, 4 * kMillisecond, 8 * kMillisecond});
    run();
    EXPECT_THAT(confirmed(), UnorderedElementsAre("hog", "sibling", "spinner")) << text();
    EXPECT_GT(part(Cause::kCache, "hog"), 0.1);
    EXPECT_GT(part(Cause::kSmt, "sibling"), 0.2);
    EXPECT_GT(part(Cause::kCpu, "spinner"), 0.2);
    double sum = 0;
    for (const Slowdown::Part& it : verdict.slowdown.value().parts) sum += it.value;
    EXPECT_NEAR(sum, verdict.slowdown->value, 1e-9);
    const double truth = true_slowdown();
    EXPECT_NEAR(sum, truth, 0.05 * truth);
}

TEST_F(Confirm, HogsThatSlowTheMemoryOnlyTogetherAreAllConfirmed) {
    stage.pmu = true;
    victim.habit = {.stream = 2};
    for (int i = 0; i < 4; i++)
        add(fmt::format("hog{}", i), kCpusPerL3 + (2 * i),
            {.stream = 20, .stall_ns_per_byte = 0.25});
    run();
    EXPECT_EQ(verdict.cause, Cause::kBandwidth);
    EXPECT_EQ(confirmed().size(), 4) << text();
}

TEST_F(Confirm, AHogOnAnotherL3IsNotBlamedForTheVictimsOwnMisses) {
    stage.pmu = true;
    victim.habit = {.stream = 2};
    victim.wander = {.rates = 0.5, .hold_ns = 500 * kMillisecond};
    for (int i = 0; i < 4; i++) add("hog", kCpusPerL3 + (2 * i));
    run();
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_EQ(part(Cause::kCache, "hog"), 0);
    EXPECT_NEAR(part(Cause::kBandwidth, "hog"), true_slowdown(), 0.05);
    EXPECT_EQ(verdict.cut_short, false);
}

TEST_F(Confirm, AHogOnAnotherSocketAnswersForWhatItDoesToTheVictimsMemory) {
    for (const bool rdt : {true, false}) {
        Confirm it;
        it.stage.pmu = true;
        it.stage.rdt = rdt;
        it.victim.habit = {.stream = 2};
        for (int i = 0; i < 5; i++)
            it.add("far", (2 * kCpusPerL3) + i, {.stream = 10, .remote = 1});
        it.add("logship", kCpusPerL3, {.stream = 0.05});
        it.run();
        EXPECT_THAT(it.confirmed(), ElementsAre("far")) << it.text();
    }
}

TEST_F(Confirm, RemoteMemoryCountsInFullBesideAHog) {
    stage.pmu = true;
    victim.habit = {.stream = 2};
    add("sibling", 1, {});
    stage.mishap(2500 * kMillisecond, [&] { victim.habit.remote = 1; });
    run();
    EXPECT_THAT(confirmed(), ElementsAre("sibling")) << text();
    const auto& parts = verdict.slowdown.value().parts;
    const auto remote = std::ranges::find(parts, Cause::kNuma, &Slowdown::Part::cause);
    ASSERT_NE(remote, parts.end()) << text();
    EXPECT_GT(remote->value, 0.2) << text();
}

TEST_F(Confirm, AClockThatWasAlwaysSlowCountsInFullBesideAHog) {
    stage.pmu = true;
    victim.habit = {.stream = 1};
    stage.contention.set_clock(0, 0.7);
    add("sibling", 1, {});
    run();
    EXPECT_THAT(confirmed(), ElementsAre("sibling")) << text();
    Spent unharmed;
    for (const Spent::Kind kind : {Spent::kWork, Spent::kMisses, Spent::kQueueing})
        unharmed.ns[kind] = victim.per_work.ns[kind];
    EXPECT_NEAR(verdict.slowdown.value().value, (victim.per_work.cost() / unharmed.cost()) - 1,
                0.05)
        << text();
}

TEST_F(Confirm, ClearedNeighboursGiveNoAllClearToAVictimThatStalls) {
    stage.pmu = true;
    victim.habit = {.stream = 2};
    add("fellow", 2, {.stream = 0.5});
    run();
    EXPECT_THAT(with(TestOutcome::kCleared), ElementsAre("fellow")) << text();
    EXPECT_EQ(verdict.cause, Cause::kUnknown);
    EXPECT_THAT(text(), HasSubstr("No neighbour was found to slow pods/victim."));
}

TEST_F(Confirm, HogsInItsCacheThatMostlySlowItsOwnMissesAreOfBandwidth) {
    stage.pmu = true;
    victim.habit = {2 * kMebibyte, 0.3, 1.2};
    victim.wander.rates = 0.3;
    for (const int cpu : {2, 3, 4, 5}) add(fmt::format("hog{}", cpu / 2), cpu);
    run();
    EXPECT_EQ(verdict.cause, Cause::kBandwidth) << text();
    EXPECT_THAT(confirmed(), UnorderedElementsAre("hog1", "hog2")) << text();
}

TEST_F(Confirm, AMildHogOfItsCpuThatStartsDuringThePausesJoinsThem) {
    add("hog", 2);
    stage.run(stage.add("pods/batch", 0, {}, {0, 4 * kMillisecond, 25 * kMillisecond}),
              4300 * kMillisecond);
    run();
    EXPECT_THAT(confirmed(), UnorderedElementsAre("hog", "batch")) << text();
}

TEST_F(Confirm, ABystanderOnTheCpuOfAThrottledVictimIsNotConfirmed) {
    for (plan.seed = 0; plan.seed < 3; plan.seed++) {
        Confirm it;
        it.plan.seed = plan.seed;
        it.stage.pmu = it.stage.probes = true;
        it.victim.task->load = {0, 100 * kMillisecond, 200 * kMillisecond};
        it.stage.world.set_quota(*it.victim.task->in, 15 * kMillisecond, 100 * kMillisecond);
        it.add("bystander", 0, {});
        it.run();
        EXPECT_EQ(it.verdict.cause, Cause::kSelf) << it.text();
        EXPECT_THAT(it.confirmed(), IsEmpty()) << it.text();
    }
}

TEST_F(Confirm, AHogThatWorksInBurstsIsJudgedByThose) {
    stage.pmu = true;
    Tenant& hog = stage.add("pods/hog", 2, kStreamer);
    for (uint64_t at_ns = 0; at_ns < 70 * kSecond; at_ns += 3 * kSecond)
        stage.run(hog, at_ns, at_ns + (2 * kSecond));
    run();
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_GT(verdict.harm.end_ns.value(), kernel.pauses.back().end_ns);
}

TEST_F(Confirm, AHogThatStartsDuringThePausesIsAnnouncedAndConfirmed) {
    add("logship", 4, {.stream = 0.03});
    stage.run(stage.add("pods/hog", 2, kStreamer), 4300 * kMillisecond);
    run();
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_THAT(stage.told.back(), HasSubstr("will freeze /sys/fs/cgroup/pods/hog"));
}

TEST_F(Confirm, ItWatchesOnWhereThereIsNobodyToPause) {
    stage.pmu = true;
    stage.mishap(6 * kSecond, [&] { stage.contention.set_clock(0, 0.6); });
    run();
    EXPECT_EQ(verdict.cause, Cause::kClock) << text();
    EXPECT_EQ(kernel.changes, 0);
}

TEST_F(Confirm, AQuotaIsNoReasonToDoubtANeighbourOnAnotherCpu) {
    stage.pmu = true;
    kernel.cpu_controller = true;
    stage.world.set_quota(*victim.task->in, 30 * kMillisecond, 100 * kMillisecond);
    add("near", kCpusPerL3, {.stream = 1});
    run();
    EXPECT_EQ(verdict.cause, Cause::kSelf) << text();
    EXPECT_THAT(with(TestOutcome::kCleared), ElementsAre("near")) << text();
    EXPECT_LT(stage.now_ns() - start_ns, 10 * kSecond);
}

TEST_F(Confirm, ANeighbourThatMerelySharesTheCacheIsCleared) {
    stage.pmu = true;
    add("fellow", 2, {8 * kMebibyte, 3, 0.1});
    run();
    EXPECT_THAT(with(TestOutcome::kCleared), ElementsAre("fellow")) << text();
    EXPECT_EQ(verdict.suspects.at(0).confirmed, false);
    EXPECT_EQ(verdict.cause, Cause::kNone);
}

TEST_F(Confirm, APauseCoversAProbeOfASecond) {
    stage.probes = true;
    stage.probe_work_ns = 600 * kMillisecond;
    add("hog", 2);
    run();
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_THAT(text(), HasSubstr("the probe went from"));
    for (const ControlModel::Pause& it : kernel.pauses)
        EXPECT_GT(it.end_ns - it.start_ns, stage.probe_work_ns);
    EXPECT_NEAR(verdict.slowdown.value().value, true_slowdown(), 0.08);
    EXPECT_EQ(verdict.slowdown.value().high, std::nullopt);
}

TEST_F(Confirm, AProbeThatNoPauseCanCoverIsNotUsed) {
    stage.probes = true;
    stage.probe_work_ns = kSecond;
    plan.pause_ns = 300 * kMillisecond;
    add("hog", 2);
    run();
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_THAT(text(), HasSubstr("The probe was not used"));
    EXPECT_FALSE(verdict.harm.probe);
    EXPECT_LE(longest_pause_ns(), plan.pause_ns);
}

TEST_F(Confirm, ARoundWhoseProbeOutlastsThePauseIsDropped) {
    stage.probes = true;
    add("hog", 2);
    stage.world.after(3500 * kMillisecond, [&] { stage.probe_work_ns = 2 * kSecond; });
    run();
    EXPECT_THAT(with(TestOutcome::kInconclusive), ElementsAre("hog")) << text();
    EXPECT_FALSE(verdict.harm.probe);
    EXPECT_LE(longest_pause_ns(), 2 * kSecond);
}

TEST_F(Confirm, ASuspectThatRunsThroughItsPausesIsNotCleared) {
    // The simulated freezer stops only the tasks that the stage has started.
    stage.world.start(*stage.add("pods/hog", 2, kStreamer).task);
    run();
    EXPECT_THAT(with(TestOutcome::kInconclusive), ElementsAre("hog"));
    EXPECT_THAT(text(), HasSubstr("it went on running"));
    EXPECT_EQ(kernel.pauses.size(), 3);
}

TEST_F(Confirm, AnInconclusiveTestKeepsWhatWatchingFound) {
    stage.pmu = true;
    plan.watch_ns = 6 * kSecond;
    stage.run(stage.add("pods/hog", 2, kStreamer), 4 * kSecond, 7 * kSecond);
    run();
    EXPECT_EQ(verdict.cause, Cause::kCache);
    const Accused& hog = verdict.suspects.at(0);
    EXPECT_EQ(hog.outcome, TestOutcome::kInconclusive) << text();
    EXPECT_EQ(hog.confirmed, std::nullopt);
    EXPECT_THAT(text(), HasSubstr("it has gone quiet, so a pause could show nothing; try again"));
}

TEST_F(Confirm, AHogThatMayNotBePausedKeepsAnotherFromBeingCleared) {
    stage.pmu = true;
    victim.habit.reuse = 1;
    add("hog", 2, {.stream = 2});
    add("kept", 4, {.stream = 20, .stall_ns_per_byte = 0.15});
    plan.exclude = {"KE*"};
    run();
    EXPECT_THAT(with(TestOutcome::kUntested), ElementsAre("kept"));
    EXPECT_THAT(with(TestOutcome::kInconclusive), ElementsAre("hog")) << text();
    EXPECT_THAT(text(), HasSubstr("pods/kept was not tested: it matches --exclude 'KE*'"));
    for (const ControlModel::Pause& it : kernel.pauses) EXPECT_EQ(it.cgroup, "pods/hog");
}

TEST_F(Confirm, ASiblingThatMayNotBePausedKeepsAnotherFromBeingCleared) {
    stage.pmu = true;
    add("hog", 1, {}, {});
    add("kept", 1, {}, {});
    plan.exclude = {"kept"};
    run();
    EXPECT_THAT(with(TestOutcome::kInconclusive), ElementsAre("hog")) << text();
    EXPECT_THAT(text(), HasSubstr("could not be paused may hide its effect"));
}

TEST_F(Confirm, WithoutAPmuOrAProbeASiblingIsNotCleared) {
    add("sibling", 1, {});
    run();
    EXPECT_THAT(with(TestOutcome::kCleared), IsEmpty()) << text();
}

// Keeps a server at work for as long as its client is not frozen.
void serve(Stage& stage, Task& server, const Task& client) {
    stage.kernel.set_running(server, !stage.kernel.freezer(*client.in).frozen);
    stage.world.after(10 * kMillisecond, [&] { serve(stage, server, client); });
}

TEST_F(Confirm, AClientIsSetAsideAndTheHogIsStillFound) {
    add("hog", 2);
    serve(stage, *victim.task, *add("client", 4, {.stream = 0.05}).task);
    run();
    EXPECT_THAT(confirmed(), ElementsAre("hog")) << text();
    EXPECT_THAT(with(TestOutcome::kInconclusive), ElementsAre("client"));
    EXPECT_THAT(text(), HasSubstr("may be the victim's client"));
}

TEST_F(Confirm, ItSaysWhenItsTimeLimitCutItShort) {
    add("hog", 2);
    add("logship", 4, {.stream = 0.03});
    plan.total_ns = 5500 * kMillisecond;
    run();
    EXPECT_LE(stage.now_ns() - start_ns, plan.total_ns);
    EXPECT_EQ(verdict.cut_short, true);
    EXPECT_THAT(with(TestOutcome::kInconclusive), UnorderedElementsAre("hog", "logship"));
    EXPECT_THAT(text(), HasSubstr("cut short by its time limit"));
    EXPECT_THAT(text(), HasSubstr("try a longer --time-limit"));
}

}  // namespace
}  // namespace rdt::sim
