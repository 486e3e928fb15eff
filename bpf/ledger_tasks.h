/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The programs that follow tasks and CPUs: switches, loads of an RMID, forks, execs and exits. They
 * keep each task's tag right from its first instruction, and tell user space when a task may need
 * another RMID. The _bare ones are for runs without counters, and load on kernels without resctrl.
 */
#pragma once

bool list_everyone;
bool relabel; /* list_threads corrects the name labels, and lists only the threads that it changed.
               */
struct ledger_guard guard;

/* The task that left in the CPU's last switch of RMID. A kernel address stays out of pinned maps.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} outgoing SEC(".maps");

static __always_inline struct task_struct** outgoing_task(void) {
    __u32 zero = 0;

    return bpf_map_lookup_elem(&outgoing, &zero);
}

/* A task keeps `on_cpu` until the switch away from it is complete. */
static __always_inline bool in_mid_switch(__u32 cpu_id) {
    struct task_struct** slot = outgoing_task();
    struct task_struct* prev = slot ? *slot : NULL;

    return bpf_core_field_exists(prev->on_cpu) && prev &&
           BPF_CORE_READ_BITFIELD_PROBED(prev, on_cpu) && cpu_of(prev) == cpu_id;
}

static __always_inline struct resctrl_pqr_state follow_kernel(struct ledger_cpu* cpu) {
    struct resctrl_pqr_state kernel = kernel_ids();

    cpu->default_rmid = kernel.default_rmid;
    cpu->default_closid = kernel.default_closid;
    if (!cpu->overridden) {
        /* The kernel skips on_write_msr for an interrupt that lands in that very program. */
        if (cpu->rmid != kernel.cur_rmid && cpu->running.tid) cpu->lost_slices++;
        cpu->rmid = kernel.cur_rmid;
        cpu->closid = kernel.cur_closid;
    }
    return kernel;
}

/*
 * A container runtime removes a container's group soon after its first process exits, and the
 * group's unread bytes go with it. So user space is woken twice: as the exit begins, to save most
 * of the bytes, and after the last switch away from the process, to bound them all.
 */
static __always_inline void note_group_exit(struct task_struct* task) {
    if (task->rmid && !task->signal->live.counter && task->real_parent->rmid != task->rmid)
        raise_signal(&signals.group_exits);
}

/*
 * The tracepoint fires just before the kernel loads the next task's RMID. If that instant were
 * charged to the next task under the old RMID, no RMID would ever have a single owner. So this
 * predicts the new RMID, by the same rule as __resctrl_sched_in().
 */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct* prev, struct task_struct* next) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = cpu_at(cpu_id);

    if (!cpu) return 0;

    struct resctrl_pqr_state kernel = follow_kernel(cpu);
    __u32 rmid = next->rmid ?: kernel.default_rmid;

    now_running(cpu, cpu_id, prev, next, rmid == kernel.cur_rmid ? cpu->rmid : rmid, true, true);
    if ((__u32)prev->pid == guard.tid && guard.tid) guard.text[0] = '!';
    if (!cpu->running.predicted) return 0;

    struct task_struct** slot = outgoing_task();

    if (slot) *slot = prev;
    if (state_of(prev) & TASK_DEAD) note_group_exit(prev);
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch_bare, bool preempt, struct task_struct* prev, struct task_struct* next) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = cpu_at(cpu_id);

    if (cpu) now_running(cpu, cpu_id, prev, next, 0, true, false);
    return 0;
}

/* Out of line, so that writes of other MSRs pay for no stack frame. */
__noinline int loaded(__u32 rmid, __u32 closid) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = cpu_at(cpu_id);

    if (!cpu) return 0;

    struct resctrl_pqr_state kernel = kernel_ids();

    cpu->default_rmid = kernel.default_rmid;
    cpu->default_closid = kernel.default_closid;
    if (cpu->running.predicted && cpu->running.key.rmid == rmid) {
        cpu->running.predicted = false;
    } else {
        /* The task was moved in mid-switch. It has not run, so nothing goes to the old RMID. */
        if (cpu->running.predicted && in_mid_switch(cpu_id)) cpu->rmid = rmid;
        now_running(cpu, cpu_id, NULL, current_task(), rmid, false, true);
        cpu->interrupt_loads++;
    }
    cpu->rmid = rmid;
    cpu->closid = closid;

    /* The kernel stores the ids in pqr_state before it writes them, so any others are foreign. */
    cpu->overridden = rmid != kernel.cur_rmid || closid != kernel.cur_closid;
    if (cpu->overridden) {
        cpu->foreign_writes++;
        wake_reader();
    }
    return 0;
}

SEC("tp_btf/write_msr")
int BPF_PROG(on_write_msr, unsigned int msr, __u64 value, int failed) {
    if (msr == MSR_IA32_PQR_ASSOC && !failed) loaded(value, value >> 32);
    if (msr == MSR_IA32_QM_EVTSEL) note_counter_read();
    return 0;
}

/*
 * Run by IPI, to classify the running task anew. Returns nonzero if it could not: on the caller's
 * own CPU there is no IPI and interrupts are on.
 */
static __always_inline int refresh_cpu(__u64 caller_tid, bool with_rdt) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = cpu_at(cpu_id);
    struct task_struct* task = current_task();

    if (!cpu || BPF_CORE_READ(task, pid) == caller_tid || cpu->sequence & 1) return 1;
    if (with_rdt) follow_kernel(cpu);
    now_running(cpu, cpu_id, NULL, task, cpu->rmid, false, with_rdt);
    return 0;
}

SEC("raw_tp")
int BPF_PROG(refresh, __u64 caller_tid) { return refresh_cpu(caller_tid, true); }

SEC("raw_tp")
int BPF_PROG(refresh_bare, __u64 caller_tid) { return refresh_cpu(caller_tid, false); }

/* Unlike sched_process_fork, this sees io_uring's threads, and the cgroup the child starts in. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct* child) {
    struct task_struct* parent = current_task();
    __u16 parent_tag = tag_of(BPF_CORE_READ(parent, pid));
    __u16* tag = tag_slot(child->pid);
    __u32* delay = delay_slot(child->pid);

    if (!tag) return 0;
    *tag = heirs[parent_tag].child;
    if (delay) *delay = record_waits ? delay_stamp(0) : 0;

    /* A process is named after the thread that forked it. */
    __u8* name = names && child->pid == child->tgid ? name_slot(child->tgid) : NULL;

    if (name) *name = label_of_name(child->comm);
    /* The child copied its RMID a while ago, and the parent may have been moved since. */
    if (*tag != parent_tag || (name && *name != name_of(BPF_CORE_READ(parent, tgid))) ||
        (counters && child->rmid != BPF_CORE_READ(parent, rmid)) ||
        (scope_generation && cgroup_of(child) != cgroup_of(parent)))
        raise_signal(&signals.regroups);
    return 0;
}

/* A child of runc first executes `runc init`, and then the container's own program. */
static __always_inline bool child_of_runc(struct task_struct* task) {
    const char* name = task->real_parent->comm;

    return name[0] == 'r' && name[1] == 'u' && name[2] == 'n' && name[3] == 'c' && !name[4];
}

/* If the thread is not the leader, exec gives it the leader's tid, and its labels must follow. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct* task, int old_tid, struct linux_binprm* program) {
    struct ledger_cpu* cpu = cpu_at(bpf_get_smp_processor_id());
    __u16* tag = tag_slot(task->pid);
    __u16 new_tag = tag_of(old_tid);
    __u32* delay = delay_slot(task->pid);

    if (!cpu || !tag) return 0;
    if (delay && old_tid != task->pid)
        *delay = has_wait_stamps() && record_waits ? delay_stamp(task->sched_info.run_delay) : 0;
    if (BPF_CORE_READ_BITFIELD_PROBED(program, secureexec)) new_tag = heirs[new_tag].privileged;
    cpu->incoming_tid = task->pid;
    barrier();
    name_task(&cpu->running, task, true);
    if (*tag != new_tag) {
        *tag = new_tag;
        if (names) reclassify_now(); /* on_rename may have used the old leader's tag. */
        raise_signal(&signals.regroups);
    } else if (counters && task->self_exec_id - task->parent_exec_id == 2 && child_of_runc(task)) {
        raise_signal(&signals.regroups); /* It is no longer `starting`. */
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct* task) {
    if (tag_of(task->pid)) signals.exits++;
    if (counters) note_group_exit(task);
    return 0;
}

SEC("raw_tp/cpuhp_exit")
int BPF_PROG(on_hotplug, __u32 cpu_id) {
    struct core_cpu* cpu = core_capacity ? core_cpu_at(cpu_id) : NULL;

    if (cpu) increment(&cpu->hotplugs);
    raise_signal(&signals.hotplugs);
    return 0;
}

SEC("iter/task")
int list_threads(struct bpf_iter__task* ctx) {
    struct task_struct* task = ctx->task;

    if (!task || task->exit_state) return 0;

    struct ledger_thread thread = {
        .tid = task->pid,
        .tgid = task->tgid,
        .parent_tgid = task->real_parent->tgid,
        .nascent = state_of(task) == TASK_NEW,
        .dying = !!(task->flags & PF_EXITING),
        .starting = child_of_runc(task) && task->self_exec_id - task->parent_exec_id < 2,
    };

    if (names && relabel) {
        __u8* label = name_slot(thread.tgid);

        thread.name = label_of_name(task->group_leader->comm);
        if (!label || *label == thread.name) return 0;
        *label = thread.name;
        bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
        return 0;
    }
    barrier();
    thread.name = name_of(thread.tgid);
    thread.tag = tag_of(thread.tid);
    thread.scope = cached_scope_of(task);
    if (counters) {
        thread.rmid = task->rmid;
        thread.closid = task->closid;
    }
    if (list_everyone || thread.tag || thread.scope || thread.name || thread.rmid)
        bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
    return 0;
}
