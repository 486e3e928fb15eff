#include "api/phases.h"

#include <gtest/gtest.h>

#include "api/convert.h"

namespace rdt {
namespace {

// Each interval lasts 10 ns and holds the bytes that the test has set since the one before.
struct FakeSession final : Session {
    [[nodiscard]] int fd() const override { return -1; }
    Result<Records> poll() override { return std::exchange(waiting, {}); }
    Result<Records> sample() override {
        Sample sample{.monitor = monitor, .end_ns = 10};
        sample.total = std::exchange(bytes, Figure::exact(0));
        return Records{sample, Tick{}};
    }
    [[nodiscard]] bool exhausted() const override { return false; }
    Result<Records> finish() override { return Records{}; }

    std::string monitor = "self";
    Figure bytes = Figure::exact(0);
    Records waiting;
};

class PhasesTest : public testing::Test {
protected:
    void pass(const std::string& phase, const Figure& bytes) {
        ASSERT_TRUE(phases.begin(phase));
        session->bytes = bytes;
        ASSERT_TRUE(phases.end(phase));
    }

    FakeSession* session = new FakeSession;
    Phases phases{std::unique_ptr<Session>(session)};
};

TEST_F(PhasesTest, PhasesNestAndTheirPassesAddUp) {
    session->bytes = Figure::exact(1);
    ASSERT_TRUE(phases.begin("outer"));
    pass("inner", Figure::exact(20));
    session->bytes = Figure::exact(300);
    ASSERT_TRUE(phases.end("outer"));
    pass("inner", Figure::exact(4000));
    EXPECT_EQ(phases.of_phase("self", "outer")->total, Figure::exact(320));
    EXPECT_EQ(phases.of_phase("self", "inner")->total, Figure::exact(4020));
    EXPECT_EQ(phases.of_phase("self", "inner")->elapsed_ns, 20);
    EXPECT_EQ(phases.until_now("self")->total, Figure::exact(4321));
}

TEST_F(PhasesTest, AGapSpoilsOnlyItsOwnPhase) {
    pass("bad", Figure::unavailable(Reason::kCounterUnavailable));
    pass("good", Figure::exact(64));
    const rdt_trace_figure bad = to_public(phases.of_phase("self", "bad").value()).mbm_total_bytes;
    EXPECT_EQ(bad.value, RDT_TRACE_NULL);
    EXPECT_EQ(bad.high, RDT_TRACE_NULL);
    EXPECT_EQ(bad.quality, RDT_TRACE_UNAVAILABLE);
    EXPECT_STREQ(bad.reason, "counter-unavailable");
    EXPECT_EQ(phases.of_phase("self", "good")->total, Figure::exact(64));
    EXPECT_EQ(phases.until_now("self")->total.value_or(Figure{}).quality, Quality::kLowerBound);
}

TEST_F(PhasesTest, MisuseIsAnError) {
    EXPECT_EQ(phases.end("a").error().code, ENOENT);
    EXPECT_EQ(phases.of_phase("self", "a").error().code, ENOENT);
    ASSERT_TRUE(phases.begin("a"));
    EXPECT_EQ(phases.begin("a").error().code, EALREADY);
    EXPECT_EQ(phases.of_phase("self", "a").error().code, EBUSY);
    session->monitor = "survivor";
    ASSERT_TRUE(phases.end("a"));
    EXPECT_EQ(phases.of_phase("self", "a").error().code, ESRCH);
    EXPECT_EQ(phases.of_phase("nobody", "a").error().code, ENOENT);
}

TEST_F(PhasesTest, SaysOnceThatConflictsWereDropped) {
    session->waiting = Records(Phases::kMaxConflicts + 1, Conflict{.cpu = 2});
    EXPECT_EQ(phases.next_conflict().error().code, EOVERFLOW);
    size_t taken = 0;
    while (phases.next_conflict().value() == Conflict{.cpu = 2}) ++taken;
    EXPECT_EQ(taken, Phases::kMaxConflicts);
}

Result<Request> request_for(rdt_trace_kind kind, const char* target) {
    const rdt_trace_monitor monitor{"m", kind, target};
    return to_request({&monitor, 1}, 0);
}

TEST(ToRequest, TakesTargetsAsOnTheCommandLine) {
    EXPECT_EQ(to_request({}, 0)->targets[0], (Target{"self", TargetKind::kProcess, {getpid()}}));
    EXPECT_EQ(request_for(RDT_TRACE_THREAD, nullptr)->targets[0].ids, std::vector{gettid()});
    EXPECT_EQ(request_for(RDT_TRACE_PROCESS, " 12, 34 ")->targets[0].ids, (std::vector{12, 34}));
    EXPECT_EQ(request_for(RDT_TRACE_CPU, "1-2")->targets[0].ids, (std::vector{1, 2}));
    EXPECT_EQ(request_for(RDT_TRACE_CGROUP, "a/b\n")->targets[0].path, "a/b");
}

TEST(ToRequest, RefusesWhatItDoesNotUnderstand) {
    EXPECT_FALSE(request_for(RDT_TRACE_PROCESS, ""));
    EXPECT_FALSE(request_for(RDT_TRACE_PROCESS, "nginx"));
    EXPECT_FALSE(request_for(RDT_TRACE_CPU, nullptr));
    EXPECT_FALSE(to_request({}, 2));
}

}  // namespace
}  // namespace rdt
