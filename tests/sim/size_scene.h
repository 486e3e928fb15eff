// The scene of most tests of `size`: a service and a streamer on L3 0, which has ways of 4 MiB.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "analysis/masks.h"
#include "experiment/journal.h"
#include "experiment/size.h"
#include "output/sizing.h"
#include "sim/answers/operator.h"

namespace rdt::sim {

constexpr double kWay = 4 << 20;
constexpr const char* kHog = "pods/hog";

struct SizeScene {
    explicit SizeScene(const CacheHardware& cache = {.ways = 8},
                       const Hardware& hardware = stage_hardware(1))
        : stage(1, cache, hardware) {
        stage.run(victim);
        stage.run(hog);
    }

    Result<Sized> try_size(const SizePlan& plan = {{kVictim}}) {
        stage.open();
        const Result<Records> records = ask_size(stage, stage.controls, stage.store, plan);
        for (Tracer& tracer : stage.scene.tracers) stage.scene.stop(tracer);
        return Sized::from(conclude_sizing(TRY(records)));
    }
    // This also checks that `size` leaves the machine as it was.
    Sized size(const SizePlan& plan = {{kVictim}}) {
        const std::string before = kernel.state();
        const Result<Sized> sized = try_size(plan);
        EXPECT_TRUE(sized) << sized.error().message;
        EXPECT_EQ(kernel.state(), before);
        EXPECT_EQ(stage.store.saved, "");
        return sized.value_or(Sized());
    }
    // Returns the message of a `size` that must fail before any change.
    std::string refusal(const SizePlan& plan = {{kVictim}}) {
        kernel.changes = 0;
        const Result<Sized> sized = try_size(plan);
        EXPECT_EQ(kernel.changes, 0);
        return sized ? "it did not refuse" : sized.error().message;
    }

    void give_class(const Contention::Tenant& tenant, const std::string& name,
                    const std::string& limits) {
        ASSERT_TRUE(add_class(stage, name, limits) &&
                    allocation.move_thread(tenant.task->pid, name));
    }
    void make_all_of_pqos() {
        for (int i = 1; i < 8; i++) ASSERT_TRUE(add_class(stage, fmt::format("COS{}", i)));
    }
    // What the guardian does, or the next start.
    void undo() {
        kernel.dies_at = -1;
        Result<Journal> journal = Journal::load(stage.controls, stage.store);
        ASSERT_TRUE(journal && journal->undo());
        EXPECT_EQ(stage.store.saved, "");
    }

    // Calls this every 50 ms from now on.
    void always(const std::function<void()>& check) {
        check();
        stage.world.after(50 * kMillisecond, [this, check] { always(check); });
    }
    [[nodiscard]] uint32_t closid(const Contention::Tenant& it) const {
        return kernel.closid_on(*it.task, it.task->cpus.at(0));
    }
    [[nodiscard]] uint64_t mask(const Contention::Tenant& it, int l3 = 0) const {
        return kernel.data_mask(closid(it), l3);
    }

    Stage stage;
    ControlModel& kernel = stage.kernel;
    Allocation& allocation = *stage.controls.allocation;
    Contention::Tenant& victim = stage.add(kVictim, 0, {2.5 * kWay, 4, 0.02});
    Contention::Tenant& hog = stage.add(kHog, 1, {.stream = 10});
};

}  // namespace rdt::sim
