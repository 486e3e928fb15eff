#include "analysis/victim.h"

#include <gmock/gmock.h>

#include "unit/output/synthetic.h"

namespace rdt {
namespace {

using namespace synthetic;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

// Three calm seconds, and then three of the other kind.
std::vector<Suspect> suspects(const Second& calm, const Second& then) {
    VictimFinder finder("web");
    for (Record& record : intervals({calm, calm, calm, then, then, then})) finder.observe(record);
    Record last = summary({"web"});
    finder.observe(last);
    return std::get<Sample>(last).suspects.value();
}

auto Named(const char* monitor) { return Field(&Suspect::monitor, monitor); }

TEST(Victim, BlamesTheStreamerOnTheSameCacheNotAHeavierOneElsewhere) {
    const auto found = suspects(
        {{"web", 0, 20, 5}, {"near", 0, 0, 0}, {"spin", 0, 0, 10}, {"far", 4, 30, 9000}},
        {{"web", 0, 6, 400}, {"near", 0, 25, 990}, {"spin", 0, 0, 10}, {"far", 4, 30, 9000}});
    ASSERT_THAT(found, ElementsAre(Named("near"), Named("spin")));
    EXPECT_NEAR(found[0].score, 0.99, 1e-9);
    EXPECT_EQ(found[0].l3, 0);
    EXPECT_EQ(found[0].start_ns, kStartNs + (3 * kSecond));
    EXPECT_EQ(found[0].end_ns, kStartNs + (6 * kSecond));
}

TEST(Victim, SmallSuspectsThatEndedAreForgottenButTheirShareIsNot) {
    VictimFinder finder("web");
    const auto observe = [&](Record record) { finder.observe(record); };
    observe(header({{"web"}, {"big"}}));
    for (uint64_t second = 0; second < 20'000; ++second) {
        const std::string job = "job" + std::to_string(second);
        observe(Event{.added = MonitorInfo{job, TargetKind::kCgroup, "/" + job}});
        for (const Load& load : {Load{"web", 0, second % 2 == 0 ? 20U : 2U}, Load{"big", 0, 0, 100},
                                 Load{job, 0, 0, 300}})
            observe(sample(load, second));
        observe(summary({job}));
        observe(Tick{});
    }
    ASSERT_THAT(finder.suspects(), ElementsAre(Named("big")));
    EXPECT_NEAR(finder.suspects()[0].score, 0.25, 1e-6);
}

TEST(Victim, EitherSymptomIsEnoughAndOtherCanBeTheSuspect) {
    const Second calm = {{"web", 0, 20, 5}, {"(other)"}};
    for (const Load& web : {Load{"web", 0, 6, 5}, Load{"web", 0, 20, 400}})
        EXPECT_THAT(suspects(calm, {web, {"(other)", 0, 9, 900}}), ElementsAre(Named("(other)")));
}

TEST(Victim, NamesNoOneWhenNothingHappened) {
    const Load near = {"near", 0, 9, 900};
    EXPECT_THAT(suspects({{"web", 0, 20, 100}, near}, {{"web", 0, 19, 120}, near}), IsEmpty());
    // It did more work, moved to the other cache, or changed while its neighbours were quiet.
    EXPECT_THAT(suspects({{"web", 0, 20, 100}, near}, {{"web", 0, 20, 400, 4 * kSecond}, near}),
                IsEmpty());
    EXPECT_THAT(suspects({{"web", 0, 20, 100}, near}, {{"web", 4, 20, 100}, near}), IsEmpty());
    EXPECT_THAT(suspects({{"web", 0, 20, 5}, {"spin"}}, {{"web", 0, 6, 400}, {"spin", 0, 0, 1}}),
                IsEmpty());
}

TEST(Victim, IsNotItsOwnSuspectThroughAMonitorThatOverlapsIt) {
    EXPECT_THAT(suspects({{"web", 0, 20, 5}, {"web/worker"}, {"web2"}},
                         {{"web", 0, 6, 400}, {"web/worker", 0, 6, 400}, {"web2", 0, 1, 90}}),
                ElementsAre(Named("web2")));
}

TEST(Victim, ACpuIsBlamedOnlyForWhatItsMonitoredTasksDoNotExplain) {
    for (const uint64_t cpu_mib : {900, 1200}) {
        const Second calm = {{"web", 0, 20, 0}, {"near"}, {"cpu1"}};
        VictimFinder finder("web");
        for (Record& record :
             intervals({calm, {{"web", 0, 6, 0}, {"near", 0, 9, 900}, {"cpu1", 0, 9, cpu_mib}}})) {
            if (auto* it = std::get_if<Sample>(&record); it != nullptr && it->monitor == "cpu1") {
                it->kind = TargetKind::kCpu;
                it->conflict_ns = kMillisecond;
            }
            finder.observe(record);
        }
        EXPECT_EQ(finder.suspects().at(0).monitor, "near");
        EXPECT_DOUBLE_EQ(finder.suspects().at(0).score, 900 / static_cast<double>(cpu_mib));
    }
}

}  // namespace
}  // namespace rdt
