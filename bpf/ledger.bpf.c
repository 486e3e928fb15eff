// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The ledger: how long each CPU ran which monitors' tasks under which RMID. This file has
 * the programs that the kernel runs, and the headers have the bookkeeping behind them.
 *
 * The _bare programs are for runs without counters; they load on kernels without resctrl.
 */
// clang-format off
#include "kernel_types.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
#include "ledger.h"
#include "ledger_classify.h"
#include "ledger_pages.h"
#include "ledger_slices.h"
// clang-format on

char LICENSE[] SEC("license") = "Dual MIT/GPL";

extern const struct resctrl_pqr_state pqr_state __ksym __weak;

const volatile __u32 cpu_count = 1;

bool census_everyone;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
    __type(key, __u32);
    __type(value, struct ledger_monitor);
} monitors SEC(".maps");

/* By RMID. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, struct ledger_slot);
} slots SEC(".maps");

/* The task that left in the CPU's latest predicted switch. Not in `cpus`, which is pinned. */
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
           BPF_CORE_READ_BITFIELD_PROBED(prev, on_cpu) &&
           BPF_CORE_READ(prev, thread_info.cpu) == cpu_id;
}

static __always_inline const struct resctrl_pqr_state* follow_kernel(struct ledger_cpu* cpu) {
    const struct resctrl_pqr_state* kernel = bpf_this_cpu_ptr(&pqr_state);

    cpu->default_rmid = kernel->default_rmid;
    if (!cpu->overridden) {
        cpu->rmid = kernel->cur_rmid;
        cpu->closid = kernel->cur_closid;
    }
    return kernel;
}

/*
 * The tracepoint comes before the kernel loads the next task's RMID. That instant is the next
 * task's, or else no RMID would ever have a single owner; so predict, as __resctrl_sched_in() does.
 */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct* prev, struct task_struct* next) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = bpf_map_lookup_elem(&cpus, &cpu_id);

    if (!cpu) return 0;

    const struct resctrl_pqr_state* kernel = follow_kernel(cpu);
    __u32 rmid = next->rmid ?: kernel->default_rmid;

    hand_over(cpu, cpu_id, next, rmid == kernel->cur_rmid ? cpu->rmid : rmid, true, true);

    struct task_struct** slot = cpu->running.predicted ? outgoing_task() : NULL;

    if (slot) *slot = prev;
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch_bare, bool preempt, struct task_struct* prev, struct task_struct* next) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = bpf_map_lookup_elem(&cpus, &cpu_id);

    if (cpu) hand_over(cpu, cpu_id, next, 0, true, false);
    return 0;
}

/* Out of line, so that writes of other MSRs pay for no stack frame. */
__noinline int loaded(__u32 rmid, __u32 closid) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = bpf_map_lookup_elem(&cpus, &cpu_id);

    if (!cpu) return 0;

    const struct resctrl_pqr_state* kernel = bpf_this_cpu_ptr(&pqr_state);

    if (cpu->running.predicted && cpu->running.key.rmid == rmid) {
        cpu->running.predicted = false;
    } else {
        /* The task was moved in mid-switch. It has not run, so spare the previous task's RMID. */
        if (cpu->running.predicted && in_mid_switch(cpu_id)) cpu->rmid = rmid;
        hand_over(cpu, cpu_id, bpf_get_current_task_btf(), rmid, false, true);
    }
    cpu->rmid = rmid;
    cpu->closid = closid;
    cpu->default_rmid = kernel->default_rmid;

    /* The kernel notes its own writes beforehand. */
    cpu->overridden = rmid != kernel->cur_rmid || closid != kernel->cur_closid;
    if (cpu->overridden) {
        cpu->foreign_writes++;
        wake_reader();
    }
    return 0;
}

SEC("tp_btf/write_msr")
int BPF_PROG(on_write_msr, unsigned int msr, __u64 value, int failed) {
    if (msr == MSR_IA32_PQR_ASSOC && !failed) loaded(value, value >> 32);
    return 0;
}

/*
 * Run by IPI, to classify the running task anew. Returns nonzero if it could not: on the caller's
 * own CPU there is no IPI and interrupts are on.
 */
static __always_inline int settle_cpu(__u64 caller_tid, bool with_rdt) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = bpf_map_lookup_elem(&cpus, &cpu_id);
    struct task_struct* task = bpf_get_current_task_btf();

    if (!cpu || task->pid == caller_tid || cpu->sequence & 1) return 1;
    if (with_rdt) follow_kernel(cpu);
    hand_over(cpu, cpu_id, task, cpu->rmid, false, with_rdt);
    return 0;
}

SEC("raw_tp")
int BPF_PROG(settle, __u64 caller_tid) { return settle_cpu(caller_tid, true); }

SEC("raw_tp")
int BPF_PROG(settle_bare, __u64 caller_tid) { return settle_cpu(caller_tid, false); }

/* Unlike sched_process_fork, this sees io_uring's threads, and the cgroup the child starts in. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct* child) {
    struct task_struct* parent = bpf_get_current_task_btf();
    __u16 parent_tag = tag_of(parent->pid);
    __u16* tag = tag_slot(child->pid);

    if (!tag) return 0;
    *tag = heirs[parent_tag].child;
    /* The child copied its RMID a while ago, and the parent may have been moved since. */
    if (*tag != parent_tag || (counters && child->rmid != parent->rmid) ||
        (scope_generation && child->cgroups->dfl_cgrp != parent->cgroups->dfl_cgrp))
        raise_signal(&signals.regroups);
    return 0;
}

/* A thread that is not the leader takes the leader's tid. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct* task, int old_tid, struct linux_binprm* program) {
    __u32 cpu_id = bpf_get_smp_processor_id();
    struct ledger_cpu* cpu = bpf_map_lookup_elem(&cpus, &cpu_id);
    __u16* tag = tag_slot(task->pid);
    __u16 new_tag = tag_of(old_tid);

    if (!cpu || !tag) return 0;
    if (BPF_CORE_READ_BITFIELD_PROBED(program, secureexec)) new_tag = heirs[new_tag].privileged;
    cpu->incoming_tid = task->pid;
    barrier();
    name_task(&cpu->running, task);
    if (*tag != new_tag) {
        *tag = new_tag;
        raise_signal(&signals.regroups);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct* task) {
    if (tag_of(task->pid)) signals.exits++;
    return 0;
}

static long post_move(__u32 cpu_id, struct ledger_move* move) {
    struct ledger_cpu* cpu = bpf_map_lookup_elem(&cpus, &cpu_id);

    if (!cpu || move->id != (move->group ? cpu->incoming_tgid : cpu->incoming_tid)) return 0;
    if (cpu->moves_posted - cpu->moves_applied >= LEDGER_MOVES) {
        __sync_fetch_and_add(&cpu->lost_slices, 1);
        return 0;
    }
    cpu->moves[cpu->moves_posted % LEDGER_MOVES] = *move;
    barrier();
    cpu->moves_posted++;
    return 0;
}

/* cgroup_mutex makes this the only writer of `moves`. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup* to, const char* path, struct task_struct* task,
             bool group) {
    if (!scope_generation) return 0;

    struct ledger_move move = {bpf_ktime_get_ns(), group ? task->tgid : task->pid, scope_of(task),
                               group};

    bpf_loop(cpu_count, post_move, &move, 0);
    raise_signal(&signals.regroups);
    return 0;
}

/* These read no arguments, so they spare the search of the kernel's BTF that tp_btf costs. */
SEC("raw_tp/cgroup_mkdir")
int BPF_PROG(on_cgroup_mkdir) {
    raise_signal(&signals.cgroups);
    return 0;
}

SEC("raw_tp/cgroup_rmdir")
int BPF_PROG(on_cgroup_rmdir) {
    raise_signal(&signals.cgroups);
    return 0;
}

SEC("raw_tp/cpuhp_exit")
int BPF_PROG(on_hotplug) {
    raise_signal(&signals.hotplugs);
    return 0;
}

SEC("iter/task")
int census(struct bpf_iter__task* ctx) {
    struct task_struct* task = ctx->task;

    if (!task || task->exit_state) return 0;

    struct ledger_thread thread = {
        .tid = task->pid,
        .tgid = task->tgid,
        .parent_tgid = task->real_parent->tgid,
        .nascent = task->__state == TASK_NEW,
        .dying = !!(task->flags & PF_EXITING),
    };

    barrier();
    thread.tag = tag_of(thread.tid);
    thread.scope = scope_of(task);
    if (counters) {
        thread.rmid = task->rmid;
        thread.closid = task->closid;
    }
    if (census_everyone || thread.tag || thread.scope || thread.rmid)
        bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
    return 0;
}

/* The CLOSID and RMID of the resctrl group that the caller has open, which no file shows. */
SEC("raw_tp")
int BPF_PROG(identify, __u64 fd) {
    struct task_struct* task = (struct task_struct*)bpf_get_current_task();
    struct file** table = BPF_CORE_READ(task, files, fdt, fd);
    struct file* file = NULL;

    bpf_probe_read_kernel(&file, sizeof(void*), table + fd);

    struct kernfs_node* node = BPF_CORE_READ(file, f_inode, i_private);
    struct rdtgroup* group = BPF_CORE_READ(node, priv);

    if (!group) return -1;
    return (int)(BPF_CORE_READ(group, closid) << 16 | BPF_CORE_READ(group, mon.rmid));
}
