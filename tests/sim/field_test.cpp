// A sample of the scenes on which `scripts/bench verdicts` judges `why`.
#include <gmock/gmock.h>

#include <array>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/answers/field_score.h"

namespace rdt::sim {
namespace {

constexpr uint64_t kPlots = kPlotNames.size();

// Each of these kinds of scene has one cause.
constexpr auto kPlotCauses =
    std::to_array<std::pair<Plot, Cause>>({{Plot::kCache, Cause::kCache},
                                           {Plot::kTwoHogs, Cause::kCache},
                                           {Plot::kBandwidth, Cause::kBandwidth},
                                           {Plot::kCpu, Cause::kCpu},
                                           {Plot::kSmt, Cause::kSmt},
                                           {Plot::kRemote, Cause::kNuma},
                                           {Plot::kClock, Cause::kClock},
                                           {Plot::kQuota, Cause::kSelf},
                                           {Plot::kOwnWork, Cause::kSelf}});

// Returns the sources that must be found in the first scene of this kind.
std::vector<FieldTruth::Source> major_sources(Plot plot) {
    std::vector<FieldTruth::Source> sources =
        FieldCase(static_cast<uint64_t>(plot)).truth().sources();
    std::erase_if(sources, [](const FieldTruth::Source& it) { return !it.major; });
    return sources;
}

TEST(Field, TheTruthOfASceneIsWhatItsKindSays) {
    for (const auto& [plot, cause] : kPlotCauses)
        EXPECT_THAT(
            major_sources(plot),
            testing::AllOf(testing::Not(testing::IsEmpty()),
                           testing::Each(testing::Field(&FieldTruth::Source::cause, cause))))
            << kPlotNames.at(static_cast<size_t>(plot));
    EXPECT_THAT(major_sources(Plot::kNoHarm), testing::IsEmpty());
}

// Only the truth of the held-out scenes is tested. A test that ran `why` on them would tune it.
TEST(HeldOutScenes, HaveTheSourcesThatTheirKindsName) {
    for (const auto& [plot, cause] : kPlotCauses) {
        const FieldCase field(static_cast<uint64_t>(plot), SceneSet::kHeldOut);
        EXPECT_THAT(
            field.truth().sources(),
            testing::AllOf(testing::Not(testing::IsEmpty()),
                           testing::Each(testing::Field(&FieldTruth::Source::cause, cause))))
            << kPlotNames.at(static_cast<size_t>(plot));
    }
    const FieldCase quiet(static_cast<uint64_t>(Plot::kNoHarm), SceneSet::kHeldOut);
    EXPECT_THAT(quiet.truth().sources(), testing::IsEmpty());
}

TEST(Field, ADecoyIsInnocentAndAHogIsNot) {
    const FieldCase field(static_cast<uint64_t>(Plot::kCache));
    std::map<std::string, bool> planted;
    for (const FieldScene::Thread& it : field.scene().threads) planted[it.cgroup] = it.planted;
    planted.erase(kVictim);
    EXPECT_THAT(planted, testing::Contains(testing::Pair(testing::_, true)));
    EXPECT_THAT(planted, testing::Contains(testing::Pair(testing::_, false)));
    for (const auto& [cgroup, is_hog] : planted)
        EXPECT_NE(field.truth().is_innocent(cgroup), is_hog) << cgroup;
}

// Judges the first few scenes of each kind, and describes the wrong answers in `faults`.
FieldScore judge(uint64_t of_each_kind, bool confirm, std::string& faults) {
    FieldScore score;
    for (uint64_t seed = 1; seed <= of_each_kind * kPlots; seed++) {
        const Judgement it = FieldCase(seed).judge(confirm);
        score.add(it.score);
        faults += it.faults;
    }
    return score;
}

TEST(Field, WatchingIsRight) {
    std::string faults;
    const FieldScore it = judge(20, false, faults);
    SCOPED_TRACE(faults);
    EXPECT_GE(it.right, 0.97 * it.scenes);
    EXPECT_GE(it.slowdowns_close, 0.9 * it.slowdowns);
    EXPECT_EQ(it.innocent_named, 0);
}

TEST(Field, ConfirmIsRight) {
    std::string faults;
    const FieldScore it = judge(3, true, faults);
    SCOPED_TRACE(faults);
    EXPECT_GE(it.right, 0.97 * it.scenes);
    EXPECT_EQ(it.innocent_named, 0);
    EXPECT_EQ(it.culprit_cleared, 0);
}

}  // namespace
}  // namespace rdt::sim
