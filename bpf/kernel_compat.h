/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * All that differs between kernels, from 5.10 on. Each difference is found in the kernel's BTF.
 *
 * The programs avoid the rest by using only what 5.10 has: no bpf_loop, no typed pointer to the
 * current task, no pointer as an argument of a global function, and no hash map that allocates.
 */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct___old {
    long state; /* until 5.14 */
    __u32 cpu;  /* until 5.16 */
};

/* Before 6.6, the sum of throttled time has one of these names, and runs on another clock. */
struct cfs_rq___old {
    __u64 throttled_clock;
    __u64 throttled_clock_task_time;
    __u64 throttled_clock_pelt_time;
};

/* A resource's domains were split into those for control and those for monitoring in 6.11. */
struct list_head {
    struct list_head* next;
};

struct rdt_resource {
    struct list_head domains;
    struct list_head mon_domains;
};

/* A monitoring domain has had these three names. Its place in the list is its first member. */
struct rdt_domain {
    unsigned long* rmid_busy_llc;
};

struct rdt_mon_domain {
    unsigned long* rmid_busy_llc;
};

struct rdt_l3_mon_domain {
    unsigned long* rmid_busy_llc;
};

struct bpf_array {
    void* pptrs[1];
};
#pragma clang attribute pop

static __always_inline __u32 state_of(struct task_struct* task) {
    if (bpf_core_field_exists(task->__state)) return task->__state;
    return ((struct task_struct___old*)task)->state;
}

static __always_inline __u32 cpu_of(struct task_struct* task) {
    if (bpf_core_field_exists(task->thread_info.cpu)) return BPF_CORE_READ(task, thread_info.cpu);
    return BPF_CORE_READ((struct task_struct___old*)task, cpu);
}

/* A full barrier on x86. A compiler may choose an instruction that fetches, which needs 5.12. */
static __always_inline void increment(__u32* counter) {
    asm volatile("lock *(u32 *)(%0 + 0) += %1" : : "r"(counter), "w"(1) : "memory");
}

/* The verifier lets no pointer become a number, but will let its bytes be copied. */
static __always_inline __u64 address_of(const void* pointer) {
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

static __always_inline bool has_wait_stamps(void) {
    struct task_struct* task = NULL;

    return bpf_core_field_exists(task->sched_info.last_queued) &&
           bpf_core_field_exists(task->se.cfs_rq);
}

static __always_inline bool has_quotas(void) {
    return bpf_core_field_exists(((struct cfs_rq*)NULL)->throttle_count);
}

static __always_inline __u64 offset_of_entity(void) {
    return bpf_core_field_offset(((struct task_struct*)NULL)->se);
}

/* Since 6.12, a task that goes to sleep may stay on its run queue for a while. */
static __always_inline bool sleeps_on_run_queue(struct task_struct* task) {
    return bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed;
}

/* A pointer from a tracepoint is `typed`, and is read directly. Any other takes a helper's call. */
#define READ_FIELD(from, typed, field) ((typed) ? (from)->field : BPF_CORE_READ(from, field))

/* The time for which the run queue has been throttled, without a throttle that is in progress. */
static __always_inline __u64 throttled_total(struct cfs_rq* queue, bool typed) {
    struct cfs_rq___old* old = (void*)queue;

    if (bpf_core_field_exists(queue->throttled_clock_self_time))
        return READ_FIELD(queue, typed, throttled_clock_self_time);
    if (bpf_core_field_exists(old->throttled_clock_pelt_time))
        return READ_FIELD(old, typed, throttled_clock_pelt_time);
    return READ_FIELD(old, typed, throttled_clock_task_time);
}

/* When the throttle in progress began, or 0. Before 6.6 the kernel cannot say, so it is `guess_ns`.
 */
static __always_inline __u64 throttled_since(struct cfs_rq* queue, __u64 guess_ns) {
    if (!BPF_CORE_READ(queue, throttle_count)) return 0;
    if (!bpf_core_field_exists(queue->throttled_clock_self)) return guess_ns;
    return BPF_CORE_READ(queue, throttled_clock_self);
}

/* When the cgroup's own quota last throttled it. Since 6.6 that is cleared as the throttle ends. */
static __always_inline __u64 last_throttle_start(struct cfs_rq* queue) {
    if (bpf_core_field_exists(queue->throttled_clock_self)) return 0;
    return BPF_CORE_READ((struct cfs_rq___old*)queue, throttled_clock);
}

static __always_inline struct list_head* monitoring_domains(struct rdt_resource* resource) {
    if (bpf_core_field_exists(resource->mon_domains)) return &resource->mon_domains;
    return bpf_core_field_exists(resource->domains) ? &resource->domains : NULL;
}

/* Where a domain points to the bitmap of the RMIDs that it keeps in limbo, or -1. */
static __always_inline __s64 offset_of_busy_rmids(void) {
    struct rdt_domain* first = NULL;
    struct rdt_mon_domain* second = NULL;
    struct rdt_l3_mon_domain* third = NULL;

    if (bpf_core_field_exists(third->rmid_busy_llc))
        return bpf_core_field_offset(third->rmid_busy_llc);
    if (bpf_core_field_exists(second->rmid_busy_llc))
        return bpf_core_field_offset(second->rmid_busy_llc);
    if (bpf_core_field_exists(first->rmid_busy_llc))
        return bpf_core_field_offset(first->rmid_busy_llc);
    return -1;
}

/* This is null if the BTF describes no variables, as when an older pahole made it. */
extern const struct resctrl_pqr_state pqr_state __ksym __weak;

/* pqr_state is then found from this map: two per-CPU objects are equally far apart on every CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} landmark SEC(".maps");

__u64 pqr_distance;

/* Run before the others are attached. Returns nonzero if it needs the value from kallsyms. */
SEC("raw_tp")
int BPF_PROG(locate_pqr_state, __u64 symbol) {
    if (&pqr_state) return 0;

    struct bpf_array* map = (struct bpf_array*)address_of(&landmark);

    pqr_distance = symbol - (__u64)BPF_CORE_READ(map, pptrs[0]);
    return !symbol;
}

/* The ids that the kernel has chosen for this CPU. */
static __always_inline struct resctrl_pqr_state kernel_ids(void) {
    if (__builtin_expect(!!&pqr_state, 1)) {
        const struct resctrl_pqr_state* ids = bpf_this_cpu_ptr(&pqr_state);

        return (struct resctrl_pqr_state){ids->cur_rmid, ids->cur_closid, ids->default_rmid,
                                          ids->default_closid};
    }

    __u32 zero = 0;
    __u64 here = address_of(bpf_map_lookup_elem(&landmark, &zero));
    __u32 ids[4];

    bpf_probe_read_kernel(ids, sizeof(ids), (void*)(here + pqr_distance));
    return (struct resctrl_pqr_state){ids[0], ids[1], ids[2], ids[3]};
}
