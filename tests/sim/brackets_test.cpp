// Rounds that bound the skew of many slots with two reads of their control group.
#include <gtest/gtest.h>

#include "sim/scene.h"

namespace rdt::sim {
namespace {

constexpr int kProcesses = 12;

// Busy processes on one L3, whose counters move a good deal while they are read. One more process
// has no monitor.
struct BusyScene {
    BusyScene(uint64_t seed, uint64_t interval_ns, bool on_demand = false,
              Trust trust = Trust::kRoot)
        : scene(seed,
                {.cpus = kProcesses + 1, .domains = 1, .unit_bytes = 64, .on_demand = on_demand}) {
        Request request{.interval_ns = interval_ns};
        for (int rank = 0; rank <= kProcesses; rank++) {
            const bool stranger = rank == kProcesses;
            tasks.push_back(&scene.world.spawn({.bytes_per_ns = stranger ? 0.01 : 1}));
            tasks.back()->cpus = {rank};
            if (!stranger)
                request.targets.push_back(
                    {fmt::format("p{}", rank), TargetKind::kProcess, {tasks.back()->pid}});
        }
        client = &scene.declare(request, trust);
        tracer = &scene.add_tracer();
        tracer->process.call_ns = 100'000;
        scene.open(*client);
        for (Task* task : tasks) scene.world.start(*task);
    }

    // Once the slots have counted more than their control group does in a round.
    double reads_per_process_and_round() {
        scene.world.pass(2 * kProcesses * client->request.interval_ns);
        const uint64_t reads = tracer->process.reads;
        const uint64_t ticks = client->ticks;
        scene.world.pass(18 * client->request.interval_ns);
        return static_cast<double>(tracer->process.reads - reads) /
               static_cast<double>((client->ticks - ticks) * kProcesses);
    }

    Scene scene;
    std::vector<Task*> tasks;
    Client* client = nullptr;
    Tracer* tracer = nullptr;
};

TEST(Brackets, SaveMostSecondReadsAtShortIntervals) {
    for (const bool on_demand : {false, true}) {
        BusyScene busy(1, 100 * kMillisecond, on_demand);
        EXPECT_LT(busy.reads_per_process_and_round(), 3.8);
        EXPECT_EQ(busy.scene.finish(), "");
    }
}

TEST(Brackets, AreNotUsedAtTheUsualIntervalOrForAUser) {
    EXPECT_GE(BusyScene(1, kSecond).reads_per_process_and_round(), 5);
    // A user has no (other), and so only remote traffic needs a second read.
    EXPECT_GE(BusyScene(1, 100 * kMillisecond, false, Trust::kUser).reads_per_process_and_round(),
              4);
}

TEST(Brackets, LeaveASummarysRemoteTrafficTight) {
    BusyScene busy(1, 100 * kMillisecond);
    busy.scene.world.pass(5 * kSecond);
    busy.scene.close(*busy.client);
    const Figure remote = busy.client->summary("p0").remote.value();
    EXPECT_GT(static_cast<double>(remote.low), 0.98 * static_cast<double>(remote.high.value()));
}

TEST(Brackets, HoldWhileRatesChangeAndTheEngineStalls) {
    for (uint64_t seed = 1; seed <= 20; seed++) {
        BusyScene busy(seed, 20 * kMillisecond, seed % 2 == 0);
        World& world = busy.scene.world;
        busy.tracer->process.stall_odds = seed % 4 == 0 ? 2000 : 0;
        for (int change = 0; change < 100; change++) {
            world.pass(world.below(40 * kMillisecond));
            world.set_rate(*busy.tasks[world.below(kProcesses)], world.one_in(2) ? 0.1 : 5);
        }
        EXPECT_EQ(busy.scene.finish(), "") << seed;
    }
}

}  // namespace
}  // namespace rdt::sim
