#include "service/serve.h"

#include <gtest/gtest.h>

#include "fake_engine.h"

namespace rdt {
namespace {

TEST(OwnRun, HasAnIntervalThatGrowsOnlyIfTheUserGaveNone) {
    const auto limits = [](uint64_t given_ns) {
        FakeEngine engine;
        const ServerSettings settings{
            .own = {.targets = {{"web", TargetKind::kProcess, {1}}}, .interval_ns = given_ns}};
        const Engine::RunId id = open_own_run(engine, settings).value().value();
        const FakeEngine::Run run = engine.runs().at(id);
        return std::pair(run.request.interval_ns, run.longest_interval_ns);
    };
    EXPECT_EQ(limits(0), std::pair(kSecond, 10 * kSecond));
    EXPECT_EQ(limits(kSecond), std::pair(kSecond, kSecond));
    EXPECT_EQ(limits(30 * kSecond), std::pair(30 * kSecond, 30 * kSecond));
}

}  // namespace
}  // namespace rdt
