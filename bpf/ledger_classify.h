/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which monitors a task belongs to. Its RMID cannot say: children inherit it, and a task keeps it
 * on leaving a cgroup. So a task has a tag, for its lineage, and a scope, for its cgroup.
 */
#pragma once

/* Indexed by tid, four to an element. Every fork writes its entry, so none is ever cleared. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, LEDGER_MAX_TIDS / 4);
    __type(key, __u32);
    __type(value, __u16[4]);
} tags SEC(".maps");

/* By cgroup id. User space adds the monitored cgroups, and ledger_cgroups.h the newborn. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, LEDGER_MAX_LABELS / 2);
    __type(key, __u64);
    __type(value, __u16);
} scopes SEC(".maps");

const volatile bool cgroups = true; /* if false, the verifier skips all that concerns them */
__u32 scope_generation;             /* changes with `scopes`; 0 while no cgroup is monitored */
struct ledger_heirs heirs[LEDGER_MAX_LABELS];

/* Each is 24 bits of a cgroup's id, 24 of the generation, and the scope: one word, so no lock. */
__u64 scope_cache[LEDGER_CACHED_SCOPES];

static __always_inline __u16* tag_slot(__u32 tid) {
    __u32 index = tid / 4;
    __u16* four = bpf_map_lookup_elem(&tags, &index);

    return four ? four + (tid & 3) : NULL;
}

static __always_inline __u16 tag_of(__u32 tid) {
    __u16* tag = tag_slot(tid);

    return tag ? *tag : 0;
}

static __always_inline struct cgroup* parent_of(struct cgroup* cgroup) {
    char* parent_self = (char*)BPF_CORE_READ(cgroup, self.parent);

    return parent_self ? (struct cgroup*)(parent_self - bpf_core_field_offset(cgroup->self)) : NULL;
}

struct ascent {
    struct cgroup* cgroup;
    __u32 scope;
};

static long ascend(__u32 level __attribute__((unused)), struct ascent* ascent) {
    struct cgroup* cgroup = ascent->cgroup;
    __u64 id = BPF_CORE_READ(cgroup, kn, id);
    __u16* scope = bpf_map_lookup_elem(&scopes, &id);

    if (scope) {
        ascent->scope = *scope;
        return 1;
    }
    ascent->cgroup = parent_of(cgroup);
    return !ascent->cgroup;
}

/* Global, so that the verifier walks it once; that is also why it takes an address. */
__noinline int find_scope(__u64 task_address) {
    struct task_struct* task = (struct task_struct*)task_address;
    struct ascent ascent = {.cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp)};

    bpf_loop(LEDGER_MAX_CGROUP_DEPTH, ascend, &ascent, 0);
    return (int)ascent.scope;
}

static __always_inline __u16 scope_of(struct task_struct* task) {
    __u64 address = 0;

    if (!cgroups || !scope_generation) return 0;
    /* The verifier lets no pointer into a global function, but will let its bytes be copied. */
    bpf_probe_read_kernel(&address, sizeof(address), &task);
    return find_scope(address);
}

static __always_inline __u16 cached_scope_of(struct task_struct* task) {
    __u32 generation = *(volatile __u32*)&scope_generation;

    if (!cgroups || !generation) return 0;

    __u64 id = task->cgroups->dfl_cgrp->kn->id;
    __u64 stamp = id << 24 | (generation & 0xffffff);
    /* Ids come at a stride, since each of a cgroup's files takes one too. */
    volatile __u64* cached =
        &scope_cache[(id * 0x9e3779b97f4a7c15ULL >> 32) % LEDGER_CACHED_SCOPES];
    __u64 word = *cached;

    if ((word ^ stamp << 16) >> 16 == 0) return word;

    __u16 scope = scope_of(task);

    /* If the task has just moved, the answer is for another cgroup. */
    barrier();
    if (task->cgroups->dfl_cgrp->kn->id == id) *cached = stamp << 16 | scope;
    return scope;
}
