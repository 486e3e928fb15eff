// The fixture of the tests of `why --confirm` on the simulated machine.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "experiment/why.h"
#include "output/verdict_text.h"
#include "sim/answers/stage.h"

namespace rdt::sim {

using Tenant = Contention::Tenant;

constexpr double kMebibyte = 1 << 20;
constexpr Habit kRedis{15 * kMebibyte, 4, 0.02};
constexpr Habit kStreamer{.stream = 10};
constexpr Load kBusy{0, 10 * kMillisecond, kMillisecond};

inline Hardware with_smt() {
    Hardware hardware = stage_hardware(1);
    hardware.threads_per_core = 2;
    return hardware;
}

// A victim on CPU 0, whose sibling is CPU 1.
struct Confirm : testing::Test {
    Confirm() { stage.run(victim); }

    Tenant& add(const std::string& name, int cpu, const Habit& habit = kStreamer,
                const Load& load = kBusy) {
        Tenant& tenant = stage.add("pods/" + name, cpu, habit, load);
        stage.run(tenant);
        return tenant;
    }
    Result<> try_run() {
        stage.open();
        start_ns = stage.now_ns();
        verdict = verdict_of(TRY(ask_why(stage, stage.controls, stage.store, plan)));
        return {};
    }
    void run() {
        const Result<> done = try_run();
        ASSERT_TRUE(done) << done.error().message;
    }
    [[nodiscard]] std::vector<std::string> with(TestOutcome outcome) const {
        std::vector<std::string> names;
        for (const Accused& it : verdict.suspects)
            if (it.outcome == outcome) names.push_back(it.monitor.substr(it.monitor.find('/') + 1));
        return names;
    }
    [[nodiscard]] std::vector<std::string> confirmed() const {
        return with(TestOutcome::kConfirmed);
    }
    [[nodiscard]] std::string text() const {
        std::string all;
        for (const std::string& paragraph : verdict.text) all += paragraph + '\n';
        return all;
    }
    [[nodiscard]] uint64_t longest_pause_ns() const {
        uint64_t longest = 0;
        for (const ControlModel::Pause& it : kernel.pauses)
            longest = std::max(longest, it.end_ns - it.start_ns);
        return longest;
    }
    [[nodiscard]] double part(Cause cause, const std::string& name) const {
        for (const Slowdown::Part& it : verdict.slowdown.value().parts)
            if (it.cause == cause && it.by == "pods/" + name) return it.value;
        return 0;
    }
    // Measures the true slowdown, by stopping all the neighbours for good.
    double true_slowdown() {
        const auto cost = [&] {
            stage.world.pass(2 * kSecond);
            Spent spent;
            spent.add(stage.spent(), -1);
            stage.world.pass(10 * kSecond);
            spent.add(stage.spent());
            return spent.cost();
        };
        const double harmed = cost();
        for (const Tenant& it : stage.contention.tenants())
            if (&it != &victim) kernel.set_running(*it.task, false);
        return (harmed / cost()) - 1;
    }
    void TestBody() override {}

    Stage stage{1, {}, with_smt()};
    ControlModel& kernel = stage.kernel;
    Throttler& throttler = *stage.controls.throttler;
    Tenant& victim = stage.add(kVictim, 0, kRedis);
    WhyPlan plan{kVictim, 3 * kSecond, Depth::kConfirm};
    uint64_t start_ns = 0;
    Verdict verdict;
};

}  // namespace rdt::sim
