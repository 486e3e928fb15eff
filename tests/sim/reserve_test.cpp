// A container runtime makes monitoring groups while the engine wants every RMID that it can get.
#include <gmock/gmock.h>

#include <algorithm>

#include "sim/crowd.h"

namespace rdt::sim {
namespace {

// The default group has one of the 32 RMIDs, and four are the reserve.
constexpr size_t kMostSlots = 27;

class Reserve : public testing::Test {
protected:
    void start(int monitors) {
        crowd_.emplace(CrowdOptions{.hardware = {}, .monitors = monitors});
        crowd_->open();
        world().pass(3 * kSecond);
        ASSERT_EQ(slots(), kMostSlots);
    }
    void TearDown() override { EXPECT_EQ(crowd_->scene.finish(), ""); }

    World& world() { return crowd_->scene.world; }
    ResctrlModel& resctrl() { return crowd_->scene.resctrl; }
    size_t slots() {
        return std::ranges::count_if(resctrl().groups(), [](const auto& it) {
            return it.second.path.starts_with("mon_groups/rdt-trace-");
        });
    }
    size_t free_rmids() {
        return Hardware().rmids - resctrl().groups().size() - resctrl().limbo().size();
    }

    SimGroup* start_container() {
        const auto group =
            resctrl().make_monitor(resctrl().root(), fmt::format("container{}", ++started_));
        EXPECT_TRUE(group) << "container " << started_ << " has no RMID";
        return group.value_or(nullptr);
    }
    // These come and go between two of the engine's looks, so it never sees their groups.
    void run_brief_containers(uint64_t per_second, uint64_t seconds) {
        for (uint64_t run = 0; run < per_second * seconds; run++) {
            if (const SimGroup* group = start_container()) resctrl().remove(*group);
            world().pass(kSecond / per_second);
        }
    }

private:
    std::optional<Crowd> crowd_;
    int started_ = 0;
};

TEST_F(Reserve, IsWholeAgainSoonAfterContainersHaveTakenAllOfIt) {
    start(40);
    for (size_t taken = 4; taken <= 16; taken += 4) {
        for (int container = 0; container < 4; container++) start_container();
        world().pass(300 * kMillisecond);
        EXPECT_EQ(slots(), kMostSlots - taken);
        world().pass(1700 * kMillisecond);
        EXPECT_EQ(free_rmids(), 4U);
    }
}

TEST_F(Reserve, MakesRoomForTheLimboOfBriefContainersAndTakesItBackAfterwards) {
    start(40);
    // From 6 a second, they need more RMIDs than the reserve has.
    for (uint64_t per_second = 2; per_second <= 12; per_second += 2)
        run_brief_containers(per_second, 2);
    EXPECT_GE(slots(), kMostSlots - 13);
    world().pass(8 * kSecond);
    EXPECT_EQ(slots(), kMostSlots);
}

// Nothing else makes the engine plan here, since every monitor has a slot.
TEST_F(Reserve, IsKeptWhileNoMonitorWaits) {
    start(kMostSlots);
    for (int container = 0; container < 4; container++) resctrl().remove(*start_container());
    world().pass(300 * kMillisecond);
    EXPECT_EQ(slots(), kMostSlots - 4);
}

TEST_F(Reserve, CostsAtMostHalfOfTheSlotsIfNoRmidEverLeavesLimbo) {
    start(40);
    resctrl().limbo_threshold = 0;
    for (int container = 0; container < 4; container++) start_container();
    world().pass(15 * kSecond);
    EXPECT_EQ(slots(), (kMostSlots - 4 + 1) / 2);
}

}  // namespace
}  // namespace rdt::sim
