// What the rest of a busy machine does while it is being monitored.
#pragma once

#include "sim/scene.h"

namespace rdt::sim {

class Trouble {
public:
    Trouble(Scene& scene, std::vector<Task*> processes, const Load& load)
        : scene_(scene),
          world_(scene.world),
          resctrl_(scene.resctrl),
          processes_(std::move(processes)),
          load_(load) {}

    // Does it now and then, until end().
    void repeat(uint64_t mean_ns, void (Trouble::*action)());
    // Also puts right whatever lasts.
    void end();

    void fork();
    void change_rate();
    void start_pod();
    void restart_service();
    void move_between_cgroups();
    void exit();
    void change_class();
    void use_foreign_group();
    void remove_slot();
    void hold_lock();
    void hotplug();
    void break_counters();
    void jump_counter();
    void write_msr();
    void remount();

private:
    Task* any_process();
    SimGroup* any_foreign_group();
    bool unlocked();
    void remove_group(const SimGroup& group);

    Scene& scene_;
    World& world_;
    ResctrlModel& resctrl_;
    std::vector<Task*> processes_;
    Load load_;
    bool over_ = false;
    // A slow engine can fall behind, and so stretch a scene until the simulated ledger has no room
    // for more thread ids. The trouble ends long before that.
    uint64_t last_ns_ = world_.now() + (30 * kSecond);
    int names_ = 0;
};

}  // namespace rdt::sim
