// Verdicts on a victim that loses CPU time: the cause, the culprits and the harm.
#include "unit/output/waiting.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace rdt {
namespace {

using namespace synthetic;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST_F(Waiting, ASteadyHogIsNamedWithItsShareWithoutRdtOrABaseline) {
    steady(250 * kMs, {behind("hog.service", 750 * kMs)});
    EXPECT_EQ(verdict.cause, Cause::kCpu);
    EXPECT_THAT(verdict.suspects,
                ElementsAre(Accused{"hog.service", {}, {1}, Cause::kCpu, TestOutcome::kUntested}));
    EXPECT_EQ(verdict.slowdown, (Slowdown{3, 3, std::nullopt, {{Cause::kCpu, "hog.service", 3}}}));
    EXPECT_EQ(format_verdict(verdict),
              "web.service is waiting for a CPU behind hog.service.\n"
              "For all 10.0 s that it was watched, from " +
                  clock(0) + " to " + clock(10) + R"(, it was 300% slower (its work took 4.0
times as long): it ran for 2.50 s and lost 7.50 s. Of the lost time, 100% went to waiting behind
hog.service (from the start). 99% of its waits took at most 3.00 ms, and the longest took 3.00 ms.
Cache and memory bandwidth are not measured: this processor has no RDT.
Next: raise the CPU weight of web.service from 100 to 3000:
  systemctl set-property web.service CPUWeight=3000
)");
}

TEST_F(Waiting, AContainersQuotaIsQuotedAndNoBystanderIsBlamed) {
    monitors = {pod("web", 'a'), pod("bystander", 'b')};
    const std::string container = monitors[0].target + '/' + std::string(64, 'c');
    steady(200 * kMs,
           {quota(container, container, 600 * kMs), behind("shop/bystander", 200 * kMs)});
    EXPECT_EQ(verdict.cause, Cause::kSelf);
    EXPECT_THAT(accused, IsEmpty());
    EXPECT_THAT(text,
                HasSubstr(R"(is 0.20 CPUs: 20.0 ms in every 100 ms (cpu.max is "20000 100000"))"));
    EXPECT_THAT(
        commands,
        ElementsAre(
            "kubectl -n shop patch pod/web --subresource resize --type json -p "
            R"('[{"op":"add","path":"/spec/containers/0/resources/limits/cpu","value":"1000m"}]')"));
}

// The parent only forks, so nearly all of the sample's waits are those of its short-lived children.
TEST_F(Waiting, TheWaitsOfShortLivedChildrenAllCount) {
    monitors[0] = {"web", TargetKind::kProcess, "1234"};
    weight.reset();
    steady(250 * kMs, {behind("hog.service", 1500 * kMs), {WaitCause::kSelf, {}, 250 * kMs}});
    EXPECT_THAT(accused, ElementsAre("hog.service"));
    EXPECT_EQ(
        verdict.slowdown.value().parts,
        (std::vector<Slowdown::Part>{{Cause::kCpu, "hog.service", 6}, {Cause::kSelf, {}, 1}}));
    EXPECT_THAT(commands, ElementsAre("systemctl set-property hog.service AllowedCPUs=1-3"));
}

TEST_F(Waiting, AQuotaThatNoLongerHoldsItBackIsSpokenOfAsPast) {
    watch([](Sample& it, uint64_t second) {
        it.busy_ns = 200 * kMs;
        set_waits(it, {quota("web", "web", second < 5 ? 800 * kMs : 0)}, 3 * kMs);
    });
    EXPECT_THAT(text, HasSubstr(R"(was 0.20 CPUs: 20.0 ms in every 100 ms (cpu.max was "20000)"));
}

TEST_F(Waiting, TasksThatNoMonitorCoversAreNamedButNotPaused) {
    beside("[spin]");
    EXPECT_THAT(accused, ElementsAre("[spin]"));
    EXPECT_THAT(text, HasSubstr("--confirm cannot pause it"));
    EXPECT_THAT(choose_suspects(history.value(), conclusion.finding, history.value().whole()),
                IsEmpty());
    EXPECT_THAT(commands, ElementsAre("systemctl set-property system.slice CPUWeight=1000",
                                      "systemctl set-property web.service CPUWeight=1000"));
}

TEST_F(Waiting, RdtTraceItselfIsNamedButIsNoHarm) {
    beside("[rdt-trace]");
    EXPECT_EQ(verdict.cause, Cause::kNone);
    EXPECT_THAT(accused, IsEmpty());
    EXPECT_THAT(text, HasSubstr("largest part: [rdt-trace]"));
}

TEST_F(Waiting, NeitherOtherNorUnknownIsEverAccused) {
    for (const WaitPart& part :
         {behind("(other)", 500 * kMs), WaitPart{WaitCause::kUnknown, {}, 500 * kMs}}) {
        steady(500 * kMs, {part, behind("hog.service", kMs)});
        EXPECT_EQ(verdict.cause, Cause::kCpu);
        EXPECT_THAT(verdict.suspects, IsEmpty());
    }
}

TEST_F(Waiting, ABystanderIsNotSingledOutOfACrowd) {
    steady(400 * kMs, {behind("(other)", 400 * kMs), behind("hog.service", 15 * kMs)});
    EXPECT_EQ(verdict.cause, Cause::kCpu);
    EXPECT_THAT(verdict.suspects, IsEmpty());
}

TEST_F(Waiting, TwoEqualSpinnersAreBothNamedWithTheirOwnStarts) {
    watch([](Sample& it, uint64_t second) {
        const uint64_t spinners =
            static_cast<uint64_t>(second >= 4) + static_cast<uint64_t>(second >= 6);
        it.busy_ns = kSecond / (1 + spinners);
        set_waits(it, {behind("first", second >= 4 ? it.busy_ns : 0),
                       behind("second", second >= 6 ? it.busy_ns : 0)});
    });
    EXPECT_THAT(accused, ElementsAre("first", "second"));
    EXPECT_EQ(verdict.harm.start_ns, kStartNs + (4 * kSecond));
    EXPECT_EQ(suspects_of(conclusion).at(1).start_ns, kStartNs + (6 * kSecond));
    EXPECT_THAT(text, HasSubstr("first (from " + clock(4) +
                                ") and 36% to waiting behind second (from " + clock(6)));
}

TEST_F(Waiting, ACulpritThatIsOverHasItsEndAndOneThatHasGoneNeedsNoCommand) {
    watch([](Sample& it, uint64_t second) {
        it.busy_ns = kSecond / 3;
        set_waits(it, {behind("gone", second < 4 ? it.busy_ns : 0), behind("[sh]", it.busy_ns)});
    });
    EXPECT_THAT(text, HasSubstr("gone (from the start until " + clock(4) + ")"));
    EXPECT_THAT(text, HasSubstr("[sh] (from the start)"));
    watch([](Sample& it, uint64_t /*second*/) {
        it.busy_ns = kSecond / 2;
        set_waits(it, {behind("gone", it.busy_ns)});
    });
    EXPECT_THAT(accused, ElementsAre("gone"));
    EXPECT_THAT(commands, IsEmpty());
}

TEST_F(Waiting, WakeUpsAndAFewKernelThreadsAreNoHarmAndTheCacheIsNotCleared) {
    steady(20 * kMs, {{WaitCause::kIdle, {}, 60 * kMs}, behind("[kworker/0:1]", 2 * kMs)});
    EXPECT_EQ(verdict.cause, Cause::kNone);
    EXPECT_EQ(verdict.slowdown, std::nullopt);
    EXPECT_THAT(verdict.text.front(), Not(HasSubstr("cache")));
    EXPECT_THAT(
        verdict.text,
        Contains("Cache and memory bandwidth are not measured: this processor has no RDT."));
}

TEST_F(Waiting, AClientThatHandsOverWorkIsInnocentAndHidesNoSmallerHog) {
    monitors.push_back(unit("client.service"));
    others["client.service"].busy_ns = others["hog.service"].busy_ns = 300 * kMs;
    others["client.service"].wait_lengths = {{{20'000, 10'000}}};
    others["hog.service"].wait_lengths = {{{20'000, 1000}}};
    for (const uint64_t hog_ns : {uint64_t{0}, 100 * kMs}) {
        watch([&](Sample& it, uint64_t) {
            it.busy_ns = 200 * kMs;
            set_waits(it, {behind("client.service", 200 * kMs), behind("hog.service", hog_ns)});
            it.wait_lengths = {{{24'000, 10'000}, {3 * kMs, hog_ns / (2 * kMs)}}, 3 * kMs};
        });
        EXPECT_EQ(verdict.cause, hog_ns > 0 ? Cause::kCpu : Cause::kNone);
        EXPECT_EQ(accused, std::vector<std::string>(hog_ns > 0 ? 1 : 0, "hog.service"));
    }
}

TEST_F(Waiting, ABurstyHogIsNamedButNotADaemonThatRanOnce) {
    watch([](Sample& it, uint64_t second) {
        it.busy_ns = 30 * kMs;
        set_waits(it, {behind("hog.service", second % 3 == 1 ? 100 * kMs : 0),
                       behind("[cron]", second == 4 ? 15 * kMs : 0)});
    });
    EXPECT_THAT(accused, ElementsAre("hog.service"));
    EXPECT_EQ(verdict.harm.start_ns, kStartNs + kSecond);
    EXPECT_EQ(verdict.harm.end_ns, kStartNs + (8 * kSecond));
}

TEST_F(Waiting, ALightServerIsHarmedByASmallSteadyLossButNotByOneMeetingWithADaemon) {
    steady(50 * kMs, {behind("hog.service", 8 * kMs)});
    EXPECT_THAT(accused, ElementsAre("hog.service"));
    watch([](Sample& it, uint64_t second) {
        it.busy_ns = 50 * kMs;
        set_waits(it, {behind("[daemon]", second == 4 ? 25 * kMs : 0)});
    });
    EXPECT_EQ(verdict.cause, Cause::kNone);
}

TEST_F(Waiting, AKernelThreadThatHoldsTheCpuForAMomentIsAccusedOnlyIfItKeepsDoingSo) {
    const auto accused_with = [&](uint64_t every, uint64_t moment_ns, uint64_t hog_ns) {
        watch([&](Sample& it, uint64_t second) {
            const uint64_t held_ns = second % every == 0 ? moment_ns : 0;
            it.busy_ns = 100 * kMs;
            set_waits(it, {behind("[khugepaged]", held_ns), behind("hog.service", hog_ns)});
            it.wait_lengths.value().longest_ns = std::max(held_ns, 3 * kMs);
        });
        return accused;
    };
    EXPECT_THAT(accused_with(10, 120 * kMs, 0), IsEmpty());
    EXPECT_EQ(verdict.cause, Cause::kNone);
    EXPECT_THAT(accused_with(10, 120 * kMs, 50 * kMs), ElementsAre("hog.service"));
    EXPECT_NEAR(verdict.slowdown.value().value, 0.5, 1e-9);
    EXPECT_THAT(accused_with(2, 40 * kMs, 0), ElementsAre("[khugepaged]"));
    EXPECT_THAT(accused_with(10, 800 * kMs, 0), ElementsAre("[khugepaged]"));
}

TEST_F(Waiting, AServersOwnPacketsAreNoPartOfAHogsHarm) {
    watch([](Sample& it, uint64_t) {
        it.busy_ns = 500 * kMs;
        it.interrupt_ns = 50 * kMs;
        set_waits(it, {behind("hog.service", 500 * kMs)});
    });
    EXPECT_EQ(verdict.slowdown, (Slowdown{1, 1, std::nullopt, {{Cause::kCpu, "hog.service", 1}}}));
}

TEST_F(Waiting, ABusyThreadIsHarmedByASixthForThreeSeconds) {
    watch([](Sample& it, uint64_t second) {
        it.busy_ns = (second < 3 ? 850 : 1000) * kMs;
        set_waits(it, {behind("hog.service", kSecond - it.busy_ns)});
    });
    EXPECT_THAT(accused, ElementsAre("hog.service"));
}

TEST_F(Waiting, AnExperimentThatRunsOutOfTimeStillUsesWhatItSawBetweenPauses) {
    beside("hog.service");
    Trials trials{.suspects = {{"hog.service", TestOutcome::kInconclusive}},
                  .rests = history.value().intervals(),
                  .cut_short = true};
    for (IntervalStats& it : trials.rests) {
        it.start_ns += 10 * kSecond;
        it.end_ns += 10 * kSecond;
    }
    steady(500 * kMs, {});
    EXPECT_EQ(verdict.cause, Cause::kNone);
    conclude_with(trials);
    EXPECT_EQ(verdict.cause, Cause::kCpu);
    EXPECT_THAT(accused, ElementsAre("hog.service"));
}

TEST_F(Waiting, AShortEpisodeKeepsItsEdgesInALongRun) {
    watch(
        [](Sample& it, uint64_t second) {
            const bool harmed = second >= 3000 && second < 3003;
            it.busy_ns = harmed ? 500 * kMs : 999 * kMs;
            set_waits(it, {behind(harmed ? "hog.service" : "[kworker/0:1]", kSecond - it.busy_ns)});
        },
        5000);
    EXPECT_THAT(accused, ElementsAre("hog.service"));
    EXPECT_THAT(text, HasSubstr("From " + clock(3000) + " to " + clock(3003) +
                                " (3.00 s), it was 100% slower"));
}

TEST_F(Waiting, ItsOwnThreadsAreNoNeighboursFault) {
    steady(900 * kMs, {{WaitCause::kSelf, {}, 2700 * kMs}, behind("hog.service", 400 * kMs)});
    EXPECT_EQ(verdict.cause, Cause::kSelf);
    EXPECT_THAT(accused, IsEmpty());
    EXPECT_THAT(text, HasSubstr("It wanted 3.6 CPUs and got 0.9"));
}

TEST_F(Waiting, ANeighbourIsNamedButDoesNotLeadOverALargerLossToItsOwnThreads) {
    steady(500 * kMs, {{WaitCause::kSelf, {}, 1000 * kMs}, behind("hog.service", 600 * kMs)});
    EXPECT_EQ(verdict.cause, Cause::kSelf);
    EXPECT_THAT(accused, ElementsAre("hog.service"));
    EXPECT_EQ(verdict.text.front(),
              "web.service is slowed mostly by itself: its own threads waited for each other's "
              "CPUs. It is also waiting for a CPU behind hog.service.");
}

TEST_F(Waiting, AVictimThatNeverRunsIsStarvedNotIdle) {
    steady(0, {behind("hog.service", kSecond)});
    EXPECT_THAT(accused, ElementsAre("hog.service"));
    EXPECT_DOUBLE_EQ(verdict.slowdown.value().value, 1000);
    EXPECT_EQ(verdict.slowdown.value().high, std::nullopt);
    EXPECT_THAT(text, HasSubstr("it got next to no CPU time"));
}

TEST_F(Waiting, AnOlderRecordingSaysThatItWaitedButNotBehindWhom) {
    watch([](Sample& it, uint64_t) { it.wait_ns = it.busy_ns = 500 * kMs; });
    EXPECT_EQ(verdict.cause, Cause::kCpu);
    EXPECT_THAT(verdict.suspects, IsEmpty());
    EXPECT_THAT(text, HasSubstr("do not say behind whom"));
}

TEST_F(Waiting, StealAndInterruptsAreCausesButAServersOwnPacketsAreNot) {
    const auto cause = [&](uint64_t steal_ns, uint64_t interrupt_ns) {
        watch([&](Sample& it, uint64_t) {
            it.busy_ns = kSecond;
            set_waits(it, {});
            it.steal_ns = steal_ns;
            it.interrupt_ns = interrupt_ns;
        });
        return verdict.cause;
    };
    EXPECT_EQ(cause(20 * kMs, 330 * kMs), Cause::kNone);
    EXPECT_EQ(cause(0, 750 * kMs), Cause::kInterrupts);
    EXPECT_EQ(cause(500 * kMs, 0), Cause::kSteal);
    EXPECT_EQ(verdict.slowdown, (Slowdown{1, 0, std::nullopt, {{Cause::kSteal, {}, 1}}}));
}

TEST_F(Waiting, PausesThatShowLittleDoNotAcquitANeighbourThatItWaitedBehind) {
    beside("hog.service");
    const IntervalStats same = history.value().whole();
    Search search(history.value(), conclusion.finding, {{"hog.service"}});
    search.note_paused(search.held());
    while (search.wants_rounds()) search.add({same, {same, same}, {std::nullopt}});
    conclude_with(search.finish());
    EXPECT_EQ(verdict.suspects.at(0).outcome, TestOutcome::kInconclusive);
    EXPECT_EQ(verdict.cause, Cause::kCpu);
    EXPECT_THAT(accused, ElementsAre("hog.service"));
}

}  // namespace
}  // namespace rdt
