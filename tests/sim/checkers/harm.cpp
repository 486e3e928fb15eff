// No task or CPU changes class, nothing leaves a foreign group without --steal, and on exit resctrl
// is as it was.
#include <algorithm>

#include "sim/checkers/checkers.h"

namespace rdt::sim {
namespace {

void check_members(Scene& scene, bool may_be_stolen) {
    for (const Task& task : scene.world.tasks) {
        if (task.exit_state != 0) continue;
        if (task.closid != task.class_given)
            scene.fail("harm: task {} has changed class", task.pid);
        if (!may_be_stolen && task.group_given != 0 && task.rmid != task.group_given)
            scene.fail("harm: task {} is out of its foreign group", task.pid);
    }
    for (int id = 0; const SimCpu& cpu : scene.world.cpus) {
        if (cpu.ids.default_closid != cpu.class_given)
            scene.fail("harm: CPU {} has changed class", id);
        if (!may_be_stolen && cpu.group_given != 0 && cpu.ids.default_rmid != cpu.group_given)
            scene.fail("harm: CPU {} is out of its foreign group", id);
        id++;
    }
}

}  // namespace

void check_no_harm(Scene& scene) {
    check_members(scene, std::ranges::any_of(scene.tracers, &Tracer::steals));
}

void check_nothing_left(Scene& scene) {
    check_members(scene, false);
    for (const auto& [inode, group] : scene.resctrl.groups())
        if (group.path.find("rdt-trace-") != std::string::npos)
            scene.fail("left: the group {}", group.path);
    if (!scene.resctrl.holders.empty() || !scene.resctrl.leases.empty())
        scene.fail("left: a hold on resctrl");
}

}  // namespace rdt::sim
