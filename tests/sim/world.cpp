#include "sim/world.h"

#include <algorithm>

#include "sim/bpf_programs.h"

namespace rdt::sim {

World::World(uint64_t seed, const Hardware& machine)
    : hardware(machine), cpus(machine.cpus), l3s(machine.domains), random_(seed) {
    for (L3& l3 : l3s) l3.counts.resize(machine.rmids);
    history.of_cpu.resize(cpus.size());
    Cgroup& root = make_cgroup("");
    for (int id = 0; SimCpu & cpu : cpus) {
        cpu.domain = id++ * machine.domains / machine.cpus;
        cpu.current = &cpu.idle;
        cpu.idle.cgroups = &root.set;
        cpu.root_queue.rq = &cpu.run_queue;
        cpu.idle.se.cfs_rq = &cpu.root_queue;
        cpu.since_ns = now_ns_;
        l3s[cpu.domain].online_cpus++;
        l3s[cpu.domain].counts[0].ran = true;
    }
    Task& init = tasks.emplace_back();
    init.pid = init.tgid = 1;
    init.real_parent = init.group_leader = &init;
    init.signal = &init.threads;
    init.se.cfs_rq = &cpus[0].root_queue;
    enter(init, &root);
}

void World::print(const std::string& line) const {
    fmt::print("{:12.6f}  {}\n", static_cast<double>(now_ns_) / kSecond, line);
}

void World::at(uint64_t time_ns, std::function<void()> action) {
    actions_.push_back({time_ns, actions_made_++, std::move(action)});
    std::push_heap(actions_.begin(), actions_.end());
}

void World::pass(uint64_t ns) {
    const uint64_t end_ns = now_ns_ + ns;
    while (!actions_.empty() && actions_.front().time_ns <= end_ns) {
        std::pop_heap(actions_.begin(), actions_.end());
        const Action action = std::move(actions_.back());
        actions_.pop_back();
        now_ns_ = std::max(now_ns_, action.time_ns);
        action.run();
    }
    now_ns_ = std::max(now_ns_, end_ns);
}

void World::trace(int cpu, Task* current, const std::function<void(BpfPrograms&)>& hook) {
    for (BpfPrograms* programs : attached) {
        programs->context = {now_ns_, static_cast<uint32_t>(cpu), current, &cpus[cpu].ids};
        hook(*programs);
        if (programs->woken) on_wake();
    }
}

void World::run_program(int cpu, BpfPrograms& programs, const std::function<void()>& program) {
    programs.context = {now_ns_, static_cast<uint32_t>(cpu), cpus[cpu].current, &cpus[cpu].ids};
    program();
    if (programs.woken) on_wake();
}

// Tasks.

Task* World::task(uint32_t tid) {
    return tid >= 1 && tid <= tasks.size() && tasks[tid - 1].exit_state == 0 ? &tasks[tid - 1]
                                                                             : nullptr;
}

void World::enter(Task& task, Cgroup* cgroup) {
    for (Cgroup* it = cgroup; it != nullptr; it = it->above) it->tasks++;
    for (Cgroup* it = std::exchange(task.in, cgroup); it != nullptr; it = it->above)
        if (--it->tasks == 0) truths.emptied(it->path, now_ns_);
    if (cgroup == nullptr) return;
    task.cgroups = &cgroup->set;
    if (task.queue >= 0) join_run_queue(task, task.queue);
}

Task& World::clone(Task& parent, Task* leader, Cgroup* cgroup, const Load& load) {
    Task& child = tasks.emplace_back();
    child.pid = static_cast<int>(tasks.size());
    child.tgid = leader != nullptr ? leader->tgid : child.pid;
    child.real_parent = leader != nullptr ? leader->real_parent : &parent;
    child.group_leader = leader != nullptr ? leader->group_leader : &child;
    child.signal = leader != nullptr ? leader->signal : &child.threads;
    child.signal->live.counter++;
    child.rmid = parent.rmid;
    child.closid = parent.closid;
    child.class_given = parent.class_given;
    child.group_given = parent.group_given;
    child.se.cfs_rq = &cpus[0].root_queue;
    child.load = load;
    child.cpus = parent.cpus;
    if (parent.comm[0] == '\0' || std::string_view(parent.comm).starts_with("task"))
        std::snprintf(child.comm, sizeof child.comm, "task%d", static_cast<int>(child.pid));
    else
        std::memcpy(child.comm, parent.comm, sizeof child.comm);
    for (Truth* truth : parent.lineage)
        if (truth->target.kind != TargetKind::kThread) child.lineage.push_back(truth);
    parent.offspring.push_back(&child);
    enter(child, cgroup != nullptr ? cgroup : parent.in);
    log("task {} is born of {} in /{}", child.pid, parent.pid, child.in->path);
    trace(0, &parent, [&](BpfPrograms& it) { it.on_fork(&child); });
    return child;
}

Task& World::spawn(const Load& load, Task* parent, Cgroup* cgroup) {
    return clone(parent != nullptr ? *parent : tasks.front(), nullptr, cgroup, load);
}

Task& World::add_thread(Task& process, const Load& load) {
    return clone(process, &process, nullptr, load);
}

void World::rename(Task& task, const std::string& name) {
    const bool running = task.queue >= 0 && cpus[task.queue].current == &task;
    if (!running)
        return after(50'000, [this, &task, name] {
            if (task.exit_state == 0) rename(task, name);
        });
    log("task {} is renamed {}", task.pid, name);
    catch_up_all();
    note_instant(task.queue);
    trace(task.queue, &task, [&](BpfPrograms& it) { it.on_rename(&task, name.c_str()); });
    if (task.group_leader == &task) truths.left_name(task.comm, now_ns_);
    task.comm[name.copy(task.comm, sizeof task.comm - 1)] = '\0';
    note_instant(task.queue);
}

void World::start(Task& task) {
    if (!std::exchange(task.started, true)) wake(task);
}

void World::stop(Task& task) {
    task.started = false;
    dequeue(task);
}

void World::exit(Task& task) {
    log("task {} exits", task.pid);
    if (task.queue >= 0) catch_up(task.queue);
    task.signal->live.counter--;
    trace(0, &task, [&](BpfPrograms& it) { it.on_exit(&task); });
    task.exit_state = 1;
    truths.left_name(task.group_leader->comm, now_ns_);
    task.__state = TASK_DEAD;
    for (Truth* truth : task.lineage) truth->exited_ns = now_ns_;
    stop(task);
    enter(task, nullptr);
}

// NOLINTNEXTLINE(misc-no-recursion): families are shallow
void World::kill(Task& task) {
    for (Task* child : task.offspring) kill(*child);
    if (task.exit_state == 0) exit(task);
}

void World::set_rate(Task& task, double bytes_per_ns) {
    if (task.queue >= 0) catch_up(task.queue);
    task.load.bytes_per_ns = bytes_per_ns;
}

// CPUs.

void World::load_ids(int id, bool by_interrupt) {
    SimCpu& cpu = cpus[id];
    const uint32_t rmid = cpu.current->rmid != 0 ? cpu.current->rmid : cpu.ids.default_rmid;
    const uint32_t closid = cpu.current->closid != 0 ? cpu.current->closid : cpu.ids.default_closid;
    // No tracepoint tells of a new default while the running task has an RMID of its own.
    if (cpu.noted_default != cpu.ids.default_rmid)
        history.default_until_ns[{id, cpu.noted_default}] = by_interrupt ? kNever : now_ns_;
    if (!by_interrupt)
        for (auto it = history.default_until_ns.lower_bound({id, 0});
             it != history.default_until_ns.end() && it->first.first == id; ++it)
            it->second = std::min(it->second, now_ns_);
    cpu.noted_default = cpu.ids.default_rmid;
    const bool unchanged = rmid == cpu.ids.cur_rmid && closid == cpu.ids.cur_closid;
    catch_up(id);
    const bool foreign = cpu.loaded.group != nullptr && cpu.loaded.group->engine == 0;
    cpu.loaded.left_unseen = by_interrupt && foreign && cpu.current->rmid == 0 &&
                             (cpu.loaded.from_task || cpu.loaded.left_unseen);
    cpu.loaded.from_task = cpu.current->rmid != 0;
    if (unchanged) return;
    cpu.ids.cur_rmid = rmid;
    cpu.ids.cur_closid = closid;
    cpu.loaded = {rmid, cpu.loaded.from_task, false, group_with_rmid(rmid),
                  class_with_closid(closid)};
    l3s[cpu.domain].counts[rmid].ran = true;
    if (by_interrupt && msr_skip_odds != 0 && cpu.current->pid != 0 && one_in(msr_skip_odds)) {
        log("the kernel skips the hook as CPU {} loads RMID {}", id, rmid);
        skipped_msr_writes++;
        return;
    }
    trace(id, cpu.current, [&](BpfPrograms& it) {
        it.on_write_msr(MSR_IA32_PQR_ASSOC, uint64_t{closid} << 32 | rmid, 0);
    });
}

void World::reload_ids(int cpu) { load_ids(cpu, true); }

void World::reload_ids(const Task& task) {
    if (task.queue >= 0 && cpus[task.queue].current == &task) load_ids(task.queue, true);
}

void World::write_msr(int id, uint32_t rmid) {
    SimCpu& cpu = cpus[id];
    catch_up(id);
    cpu.loaded.rmid = rmid;
    cpu.loaded.overridden = rmid != cpu.ids.cur_rmid;
    cpu.loaded.group = group_with_rmid(rmid);
    l3s[cpu.domain].counts[rmid].ran = true;
    trace(id, cpu.current, [&](BpfPrograms& it) {
        it.on_write_msr(MSR_IA32_PQR_ASSOC, uint64_t{cpu.ids.cur_closid} << 32 | rmid, 0);
    });
}

void World::set_online(int id, bool online) {
    SimCpu& cpu = cpus[id];
    if (cpu.online == online) return;
    catch_up(id);
    cpu.online = online;
    history.hotplug_ns = now_ns_;
    log("CPU {} goes {}", id, online ? "online" : "offline");
    std::vector<Task*> evicted(cpu.waiting.begin(), cpu.waiting.end());
    if (cpu.current != &cpu.idle) evicted.push_back(cpu.current);
    for (Task* task : evicted) dequeue(*task);
    update_clocks();
    for (Task* task : evicted) trace(id, &cpu.idle, [&](BpfPrograms& it) { it.on_migrate(task); });
    for (Task* task : evicted) wake(*task);
    cpu.ids.default_rmid = cpu.ids.default_closid = cpu.class_given = cpu.group_given = 0;
    load_ids(id, false);

    L3& l3 = l3s[cpu.domain];
    l3.online_cpus += online ? 1 : -1;
    if (l3.online_cpus == 0) evict(cpu.domain, l3.used_bytes, false);
    if (!online) cpu.offline_ns.push_back(now_ns_);
    if (online && l3.online_cpus == 1) on_domain_online(cpu.domain);
    trace(0, cpus[0].current, [&](BpfPrograms& it) { it.on_hotplug(id); });
}

// Cgroups.

// NOLINTNEXTLINE(misc-no-recursion): paths are short
Cgroup& World::make_cgroup(const std::string& path) {
    if (const auto found = cgroups.find(path); found != cgroups.end()) return *found->second;
    const size_t slash = path.rfind('/');
    Cgroup* above = path.empty()
                        ? nullptr
                        : &make_cgroup(path.substr(0, slash == std::string::npos ? 0 : slash));
    Cgroup& made = all_cgroups_.emplace_back();
    made.path = path;
    made.self.serial_nr = all_cgroups_.size() - 1;
    made.node.id = 1 + ((all_cgroups_.size() - 1) * 64);
    made.node.name = made.path.c_str() + (slash + 1);
    made.kn = &made.node;
    made.cpu_group.css = {.cgroup = &made, .serial_nr = made.self.serial_nr};
    made.root = &hierarchy_;
    made.set.dfl_cgrp = &made;
    cgroups[path] = &made;
    if (above == nullptr) return made;
    made.above = above;
    made.limited = above->limited;
    made.cpu_group.parent = &above->cpu_group;
    made.level = above->level + 1;
    made.self.parent = &above->self;
    above->children++;
    log("cgroup /{} is made", path);
    truths.cgroup_changed(path, true, now_ns_, l3s.size());
    trace(0, &tasks.front(),
          [&](BpfPrograms& it) { it.on_cgroup_mkdir(&made, ("/" + path).c_str()); });
    return made;
}

void World::remove_cgroup(Cgroup& cgroup) {
    log("cgroup /{} is removed", cgroup.path);
    cgroups.erase(cgroup.path);
    cgroup.above->children--;
    truths.cgroup_changed(cgroup.path, false, now_ns_, l3s.size());
    trace(0, &tasks.front(), [&](BpfPrograms& it) { it.on_cgroup_rmdir(&cgroup); });
}

void World::move_to(Cgroup& cgroup, Task& process) {
    log("process {} moves to /{}", process.pid, cgroup.path);
    catch_up_all();
    for (int cpu = 0; cpu < hardware.cpus; cpu++)
        if (cpus[cpu].current->tgid == process.tgid) note_instant(cpu);
    enter(process, &cgroup);
    for (Task* thread : process.offspring)
        if (thread->tgid == process.tgid && thread->exit_state == 0) enter(*thread, &cgroup);
    // Half of the processes that are running move themselves, as a shell does.
    const bool itself =
        process.pid % 2 == 0 && process.queue >= 0 && cpus[process.queue].current == &process;
    for (const SimCpu& cpu : cpus)
        if (cpu.current->tgid == process.tgid && !(itself && cpu.current == &process))
            history.moved_ns = now_ns_;
    trace(itself ? process.queue : 0, itself ? &process : &tasks.front(),
          [&](BpfPrograms& it) { it.on_cgroup_move(&cgroup, "", &process, true); });
}

}  // namespace rdt::sim
