#include "sim/world.h"

#include <algorithm>

namespace rdt::sim {
namespace {

constexpr uint64_t kLineBytes = 64;
constexpr uint64_t kTimeSliceNs = 4 * kMillisecond;

}  // namespace

World::World(uint64_t seed, const Hardware& machine)
    : hardware(machine), cpus(machine.cpus), l3s(machine.domains), random_(seed) {
    for (L3& l3 : l3s) l3.counts.resize(machine.rmids);
    history.of_cpu.resize(cpus.size());
    Cgroup& root = make_cgroup("");
    for (int id = 0; SimCpu & cpu : cpus) {
        cpu.domain = id++ * machine.domains / machine.cpus;
        cpu.current = &cpu.idle;
        cpu.idle.cgroups = &root.set;
        cpu.since_ns = now_ns_;
        l3s[cpu.domain].online_cpus++;
        l3s[cpu.domain].counts[0].ran = true;
    }
    Task& init = tasks.emplace_back();
    init.pid = init.tgid = 1;
    init.real_parent = init.group_leader = &init;
    init.signal = &init.threads;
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

template <class Hook>
void World::trace(int cpu, Task* current, Hook hook) {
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
    if (cgroup != nullptr) task.cgroups = &cgroup->set;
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

// The scheduler: each CPU has a queue, and takes its tasks in turn.

void World::wake(Task& task) {
    if (!task.started || task.queue >= 0) return;
    int cpu = task.cpus.empty() ? static_cast<int>(below(cpus.size())) : any_of(task.cpus);
    if (!cpus[cpu].online) cpu = 0;
    const uint64_t run_ns = task.load.run_ns;
    task.left_ns = run_ns == kNever ? kNever / 2 : between(run_ns / 2, run_ns * 3 / 2) + 1;
    task.queue = cpu;
    catch_up(cpu);
    cpus[cpu].waiting.push_back(&task);
    if (cpus[cpu].current == &cpus[cpu].idle)
        switch_tasks(cpu);
    else if (cpus[cpu].timer_ns > now_ns_ + kTimeSliceNs)
        set_timer(cpu);
}

void World::dequeue(Task& task) {
    if (task.queue < 0) return;
    const int cpu = std::exchange(task.queue, -1);
    std::erase(cpus[cpu].waiting, &task);
    if (cpus[cpu].current == &task) switch_tasks(cpu);
}

void World::switch_tasks(int id) {
    SimCpu& cpu = cpus[id];
    catch_up(id);
    Task* prev = cpu.current;
    Task* next = cpu.waiting.empty() ? &cpu.idle : cpu.waiting.front();
    if (!cpu.waiting.empty()) cpu.waiting.pop_front();
    if (next != prev) {
        if (cpu.switched) note_instant(id);
        cpu.switched = true;
        trace(id, prev, [&](BpfPrograms& it) { it.on_switch(false, prev, next); });
        cpu.current = next;
        load_ids(id, false);
    }
    set_timer(id);
}

void World::set_timer(int id) {
    SimCpu& cpu = cpus[id];
    catch_up(id);
    const uint64_t left_ns = cpu.current == &cpu.idle ? kNever : cpu.current->left_ns;
    const uint64_t ns = cpu.waiting.empty() ? left_ns : std::min(left_ns, kTimeSliceNs);
    cpu.timer_ns = ns > 1000 * kSecond ? kNever : now_ns_ + ns;
    if (cpu.timer_ns != kNever) at(cpu.timer_ns, [this, id] { on_timer(id); });
}

void World::on_timer(int id) {
    SimCpu& cpu = cpus[id];
    if (now_ns_ < cpu.timer_ns) return;
    catch_up(id);
    Task& task = *cpu.current;
    if (task.left_ns > 0) {
        cpu.waiting.push_back(&task);
        switch_tasks(id);
    } else if (--task.bursts_left == 0) {
        exit(task);
    } else {
        dequeue(task);
        after(between(task.load.sleep_ns / 2, task.load.sleep_ns * 3 / 2),
              [this, &task] { wake(task); });
    }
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
    for (Task* task : evicted) wake(*task);
    cpu.ids.default_rmid = cpu.ids.default_closid = cpu.class_given = cpu.group_given = 0;
    load_ids(id, false);

    L3& l3 = l3s[cpu.domain];
    l3.online_cpus += online ? 1 : -1;
    if (l3.online_cpus == 0) evict(cpu.domain, l3.used_bytes, false);
    if (online && l3.online_cpus == 1) on_domain_online(cpu.domain);
    trace(0, cpus[0].current, [](BpfPrograms& it) { it.on_hotplug(); });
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
    made.kn = &made.node;
    made.root = &hierarchy_;
    made.set.dfl_cgrp = &made;
    cgroups[path] = &made;
    if (above == nullptr) return made;
    made.above = above;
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
    trace(0, &tasks.front(),
          [&](BpfPrograms& it) { it.on_cgroup_move(&cgroup, "", &process, true); });
}

// Traffic.

void World::catch_up(int id) {
    SimCpu& cpu = cpus[id];
    const uint64_t ns = now_ns_ - std::exchange(cpu.since_ns, now_ns_);
    Task& task = *cpu.current;
    if (ns == 0) return;
    if (&task == &cpu.idle) {
        if (history.kept && cpu.online)
            note_span(id, ns, truths.covering({}, "", "", id, cpu.loaded.rmid));
        return;
    }
    task.left_ns -= std::min(task.left_ns, ns);
    task.ran_ns += ns;
    for (Task* waiting : cpu.waiting) waiting->waited_ns += ns;
    for (Cgroup* it = task.in; it != nullptr; it = it->above) it->busy_ns += ns;
    std::vector<Truth*> covering =
        truths.covering(task.lineage, task.in->path, task.group_leader->comm, id, cpu.loaded.rmid);
    note_span(id, ns, covering);
    for (Truth* truth : covering) truth->ran(cpu.domain, cpu.loaded.rmid, ns);
    task.fraction += hushed_ ? 0 : task.load.bytes_per_ns * static_cast<double>(ns) / kLineBytes;
    const auto lines = static_cast<uint64_t>(task.fraction);
    task.fraction -= static_cast<double>(lines);
    if (lines > 0) fill(id, lines * kLineBytes, std::move(covering));
}

void World::note_span(int id, uint64_t ns, const std::vector<Truth*>& covering) {
    SimCpu& cpu = cpus[id];
    if (!history.kept) return;
    const Span& span = history.spans.emplace_back(
        Span{now_ns_ - ns, now_ns_, id, cpu.domain, cpu.current->pid,
             std::exchange(cpu.switched, false), cpu.current->comm, cpu.loaded, covering});
    history.of_cpu[id].push_back(&span);
    for (Truth* truth : covering) truth->spans.push_back(&span);
}

// The ledger sees a task even if it loses the CPU, or its cgroup, in the instant that it got it.
void World::note_instant(int id) {
    const SimCpu& cpu = cpus[id];
    const Task& task = *cpu.current;
    if (history.kept && task.in != nullptr)
        note_span(id, 0,
                  truths.covering(task.lineage, task.in->path, task.group_leader->comm, id,
                                  cpu.loaded.rmid));
}

void World::catch_up_all() {
    for (int cpu = 0; cpu < hardware.cpus; cpu++) catch_up(cpu);
}

void World::hush(bool on) {
    catch_up_all();
    hushed_ = on;
}

// A quarter of the lines come from the other package.
void World::fill(int id, uint64_t bytes, std::vector<Truth*> covering) {
    const SimCpu& cpu = cpus[id];
    L3& l3 = l3s[cpu.domain];
    const uint64_t local = bytes - (bytes / (4 * kLineBytes) * kLineBytes);
    L3::Counts& counts = l3.counts[cpu.loaded.rmid];
    counts.total += bytes;
    counts.local += local;
    for (Truth* truth : covering) truth->filled(cpu.domain, bytes, local);
    if (!keeps_lines) return;
    counts.lines += bytes;
    l3.fills.push_back(
        {cpu.loaded.rmid, bytes, now_ns_, cpu.current->load.dirties, std::move(covering)});
    l3.used_bytes += bytes;
    l3.filled_bytes += bytes;
    if (l3.used_bytes > hardware.cache_bytes)
        evict(cpu.domain, l3.used_bytes - hardware.cache_bytes, true);
}

// A dirty line is counted as it leaves, for the RMID that filled it.
void World::evict(int domain, uint64_t bytes, bool write_back) {
    L3& l3 = l3s[domain];
    l3.used_bytes -= bytes;
    while (bytes > 0) {
        L3::Fill& oldest = l3.fills.front();
        const uint64_t part = std::min(bytes, oldest.bytes);
        const uint64_t written = write_back && oldest.dirty ? part : 0;
        L3::Counts& counts = l3.counts[oldest.rmid];
        counts.lines -= part;
        counts.total += written;
        counts.local += written;
        for (Truth* truth : oldest.truths) truth->evicted(domain, part, written, oldest.time_ns);
        bytes -= part;
        if ((oldest.bytes -= part) == 0) l3.fills.pop_front();
    }
}

}  // namespace rdt::sim
