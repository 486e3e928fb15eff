/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * When a cgroup was throttled by its cpu.max, or by that of a cgroup above it.
 *
 * The kernel has no tracepoint for that. But each cfs_rq, which is one cgroup on one CPU, has the
 * total time for which it has been throttled. So when one of its tasks is switched in, a rise of
 * that total gives the length of the throttle. Its start is the switch that took the cgroup off the
 * CPU. If there was no such switch, the throttle began as a task woke, and is taken to have begun
 * with the earliest wait that is seen. That guess can only charge too much to the quota.
 *
 * Throttles are kept for the nearest cgroup that has a quota, and shared by all the tasks below it.
 * All this runs under the lock of that CPU's run queue, but for the listing of open waits, which
 * works on a copy and changes no entry.
 */
#pragma once

/* By the serial number of the task group and the CPU. An evicted entry costs one unknown wait. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 512); /* The loader sets this by the number of CPUs. */
    __type(key, __u64);
    __type(value, struct wait_throttles);
} throttles SEC(".maps");

struct wait_task_group task_group_info;

static __always_inline struct cfs_rq* queue_of(__u64 entity) {
    return BPF_CORE_READ((struct sched_entity*)entity, cfs_rq);
}

static __always_inline __u64 parent_of(__u64 entity) {
    return (__u64)BPF_CORE_READ((struct sched_entity*)entity, parent);
}

static __always_inline __u64 throttles_key(struct cfs_rq* queue, __u32 cpu_id) {
    return BPF_CORE_READ(queue, tg, css.serial_nr) << 16 | cpu_id;
}

static __always_inline struct wait_quiet_total* quiet_total(struct wait_cpu* waits,
                                                            __u64 total_ns) {
    return &waits->quiet[(total_ns * 0x9e3779b97f4a7c15ULL >> 32) % WAIT_QUIET_TOTALS];
}

static __always_inline bool has_been_throttled(struct cfs_rq* queue) {
    return has_quotas() && (throttled_total(queue, true) | queue->throttle_count);
}

/*
 * The quick test that nearly every wait passes. A total in nanoseconds is as good as a name for its
 * cfs_rq, so `quiet` needs no other key.
 */
static __always_inline bool may_have_been_throttled(struct wait_cpu* waits, struct cfs_rq* queue,
                                                    __u64 from_ns) {
    if (!has_been_throttled(queue)) return false;

    __u64 total_ns = throttled_total(queue, true);
    const struct wait_quiet_total* quiet = quiet_total(waits, total_ns);

    return queue->throttle_count || quiet->total_ns != total_ns || quiet->seen_ns > from_ns;
}

/* The nearest entity, from this one up, whose run queue has a quota. With none, it is this one. */
__noinline __u64 nearest_quota(__u64 entity) {
    __u64 above = entity;

    for (int depth = 0; has_quotas() && depth < STEPS && above; depth++) {
        struct cfs_rq* queue = queue_of(above);

        if (BPF_CORE_READ(queue, runtime_enabled)) return above;
        above = parent_of(above);
    }
    return entity;
}

/* One step of find_quota(). Returns the entity above, or 0 if there is no need to go on. */
__noinline __u64 look_at_quota(__u32 writer, __u64 entity, __u64 length_ns) {
    struct wait_cpu* waits = waits_at(writer);

    if (!waits || !has_quotas() || waits->cursor.quota_level >= WAIT_QUOTA_LEVELS) return 0;

    struct wait_cursor* cursor = &waits->cursor;
    struct cfs_rq* queue = queue_of(entity);

    if (!BPF_CORE_READ(queue, runtime_enabled)) return parent_of(entity);

    __u64 total_ns = throttled_total(queue, false);
    __u64* seen_ns = &cursor->throttles.level_totals[cursor->quota_level++ % WAIT_QUOTA_LEVELS];

    if (length_ns ? (total_ns - *seen_ns) * 2 >= length_ns : BPF_CORE_READ(queue, throttle_count)) {
        struct task_group* group = BPF_CORE_READ(queue, tg);

        cursor->holder.name[0] = (__u64)group;
        cursor->holder.name[1] = BPF_CORE_READ(group, css.cgroup, kn, id);
    }
    *seen_ns = total_ns;
    return parent_of(entity);
}

/*
 * Puts into the cursor's holder the quota that caused a throttle of `length_ns`, or else the one in
 * progress. A throttle also counts in every cgroup below its cause, so the cause is the highest
 * cgroup that shows it.
 */
__noinline int find_quota(__u32 writer, __u64 entity, __u64 length_ns) {
    struct wait_cpu* waits = waits_at(writer);

    if (!waits) return 0;
    waits->cursor.holder.name[0] = waits->cursor.holder.name[1] = waits->cursor.quota_level = 0;
    for (int depth = 0; depth < STEPS && entity; depth++)
        entity = look_at_quota(writer, entity, length_ns);
    return 0;
}

static __always_inline struct wait_throttle* last_throttle(struct wait_throttles* known) {
    return &known->ring[(known->count - 1) % WAIT_THROTTLES];
}

static __always_inline void add_throttle(struct wait_cursor* cursor, __u64 start_ns, __u64 end_ns) {
    cursor->throttles.count++;
    *last_throttle(&cursor->throttles) =
        (struct wait_throttle){start_ns, end_ns, cursor->holder.name[0], cursor->holder.name[1]};
}

/*
 * Copies what is known of the entity's throttles into the cursor, and returns whether anything was.
 * If not, the throttles so far are taken to be long past, unless they are `all_new`.
 */
static __always_inline bool load_throttles(struct wait_cursor* cursor, __u32 writer, __u64 entity,
                                           __u64 key, __u64 total_ns, bool all_new) {
    struct wait_throttles* stored = bpf_map_lookup_elem(&throttles, &key);

    if (stored) {
        cursor->throttles = *stored;
        return true;
    }
    __builtin_memset(&cursor->throttles, 0, sizeof(cursor->throttles));
    if (all_new) return false;
    cursor->throttles.total_ns = total_ns;
    cursor->throttles.known_since_ns = total_ns ? cursor->until_ns : 0;
    find_quota(writer, entity, 0);
    return false;
}

/* A task has left the CPU while its cgroup is throttled. `guess_ns` is now, or 0 if it sleeps. */
__noinline int note_throttle(__u32 cpu_id, __u64 task_entity, __u64 guess_ns) {
    struct wait_cpu* waits = waits_at(cpu_id);

    if (!waits || !has_quotas()) return 0;

    __u64 entity = nearest_quota(task_entity);
    struct cfs_rq* queue = queue_of(entity);
    struct wait_cursor* cursor = &waits->cursor;
    __u64 key = throttles_key(queue, cpu_id);
    __u64 began_ns = throttled_since(queue, guess_ns);

    if (!began_ns) return 0;
    cursor->until_ns = began_ns;
    load_throttles(cursor, cpu_id, entity, key, throttled_total(queue, false), false);
    waits->last_throttle_ns = cursor->throttles.began_ns = began_ns;
    bpf_map_update_elem(&throttles, &key, &cursor->throttles, BPF_ANY);
    return 0;
}

/* Adds a throttle of `length_ns`, which has ended since the cursor's cgroup was last looked at. */
static __always_inline void add_ended_throttle(struct wait_cursor* cursor, struct cfs_rq* queue,
                                               const struct wait_cpu* source, __u64 length_ns) {
    struct wait_throttles* known = &cursor->throttles;
    __u64 last_end_ns = last_throttle(known)->end_ns;
    __u64 earliest_ns = cursor->from_ns > last_end_ns ? cursor->from_ns : last_end_ns;
    __u64 start_ns = known->began_ns ?: last_throttle_start(queue);

    if (start_ns < last_end_ns) start_ns = 0;
    /* A task of another cgroup may have used up a quota that is above them both. */
    if (!start_ns && source->last_throttle_ns > earliest_ns &&
        source->last_throttle_ns + length_ns <= cursor->until_ns)
        start_ns = source->last_throttle_ns;
    known->guessed_after_ns = start_ns ? 0 : last_end_ns + 1;
    known->began_ns = 0;
    if (!start_ns) start_ns = earliest_ns;
    if (start_ns + length_ns > cursor->until_ns) start_ns = cursor->until_ns - length_ns;
    add_throttle(cursor, start_ns, start_ns + length_ns);
}

/* If the last throttle's start was a guess, and this wait began earlier, so did the throttle. */
static __always_inline bool correct_guess(struct wait_cursor* cursor) {
    struct wait_throttle* last = last_throttle(&cursor->throttles);
    __u64 after_ns = cursor->throttles.guessed_after_ns;

    if (!after_ns || cursor->from_ns < after_ns || cursor->from_ns >= last->start_ns) return false;
    last->end_ns -= last->start_ns - cursor->from_ns;
    last->start_ns = cursor->from_ns;
    return true;
}

/* Gives the cursor the throttles that its wait may overlap. */
__noinline int find_throttles(__u32 writer, __u64 task_entity) {
    struct wait_cpu* waits = waits_at(writer);
    struct wait_cpu* source = waits ? waits_at(waits->cursor.cpu) : NULL;

    if (!waits || !source || !has_quotas()) return 0;

    struct wait_cursor* cursor = &waits->cursor;
    struct wait_throttles* known = &cursor->throttles;
    __u64 entity = nearest_quota(task_entity);
    struct cfs_rq* queue = queue_of(entity);
    __u64 key = throttles_key(queue, cursor->cpu);
    __u64 total_ns = throttled_total(queue, false);
    bool all_new = total_ns <= cursor->until_ns - cursor->from_ns;
    bool seen_before = load_throttles(cursor, writer, entity, key, total_ns, all_new);
    __u64 length_ns = total_ns - known->total_ns;

    if (length_ns) {
        find_quota(writer, entity, length_ns);
        add_ended_throttle(cursor, queue, source, length_ns);
        known->total_ns = total_ns;
    }
    if ((correct_guess(cursor) || length_ns || !seen_before) && writer < cpu_count)
        bpf_map_update_elem(&throttles, &key, known, BPF_ANY);
    /* A first throttle that was seen in progress is then not mistaken for one before the run. */
    else if (!seen_before && !total_ns)
        bpf_map_update_elem(&throttles, &key, known, BPF_NOEXIST);

    __u64 began_ns = throttled_since(queue, known->began_ns ?: cursor->from_ns);

    if (began_ns) {
        find_quota(writer, entity, 0);
        add_throttle(cursor, began_ns, cursor->until_ns);
    } else if (writer < cpu_count) {
        __u64 own_total_ns = throttled_total(queue_of(task_entity), false);
        struct wait_quiet_total* quiet = quiet_total(source, own_total_ns);

        if (quiet->total_ns != own_total_ns)
            *quiet = (struct wait_quiet_total){own_total_ns, cursor->until_ns};
    }
    /* The listing has no lock. If a throttle ended meanwhile, the wait is left to its own end. */
    if (writer == cpu_count && (throttled_total(queue, false) != total_ns ||
                                (began_ns && !BPF_CORE_READ(queue, throttle_count))))
        cursor->from_ns = cursor->until_ns;
    if (known->count > WAIT_THROTTLES)
        known->known_since_ns = known->ring[known->count % WAIT_THROTTLES].start_ns;
    if (began_ns && began_ns < known->known_since_ns) known->known_since_ns = began_ns;
    cursor->throttles_left = known->count < WAIT_THROTTLES ? known->count : +WAIT_THROTTLES;
    return 0;
}

/* The group may have been freed since it was charged, which its cgroup's id shows. */
SEC("raw_tp")
int BPF_PROG(describe_task_group, __u64 address) {
    struct task_group* group = (struct task_group*)address;

    if (!has_quotas()) return 1;

    struct kernfs_node* node = BPF_CORE_READ(group, css.cgroup, kn);

    task_group_info.parent = (__u64)BPF_CORE_READ(group, parent);
    task_group_info.quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
    task_group_info.period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
    task_group_info.hierarchy = BPF_CORE_READ(group, css.cgroup, root, hierarchy_id);
    bpf_probe_read_kernel_str(task_group_info.name, sizeof(task_group_info.name),
                              BPF_CORE_READ(node, name));
    task_group_info.cgroup_id = BPF_CORE_READ(group, css.cgroup, kn, id);
    return 0;
}
