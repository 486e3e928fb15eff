/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the ledger's programs share with user space. Valid as BPF C and as C++.
 * The maps cpus, monitors and slots are pinned, so their field names are an interface.
 */
#pragma once

#include <linux/types.h>

enum {
    LEDGER_MAX_TIDS = 4 * 1024 * 1024, /* PID_MAX_LIMIT */
    LEDGER_MAX_LABELS = 65536,         /* tags, and scopes */
    LEDGER_NEWBORN_SCOPES = 32768,     /* from here up, scopes are BPF's to give out */
    LEDGER_MAX_CGROUP_DEPTH = 256,
    LEDGER_PATH_SIZE = 1024, /* TRACE_CGROUP_PATH_LEN */
    LEDGER_MOVES = 8,
    LEDGER_CACHED_SCOPES = 16384,
    LEDGER_NAME_SIZE = 256,
    LEDGER_MAX_NAMES = 32,   /* labels of watched process names; 0 is for all others */
    LEDGER_NAME_SHIFT = 3,   /* where that label is in a key's flags */
    LEDGER_CPU_CLOSID = 128, /* in a key's closid: the task has no class, so this is its CPU's */
};

enum ledger_flag {
    LEDGER_IDLE = 1,
    LEDGER_CPU_RMID = 2, /* the task has no RMID of its own, so the CPU's counts it */
    LEDGER_CONFLICT = 4,
};

enum ledger_watch {
    LEDGER_UNWATCHED,
    LEDGER_WATCHED,         /* by one of this engine's monitors */
    LEDGER_WATCHED_FOREIGN, /* by another tool's group */
};

/* What time is charged to. User space knows which monitors a tag and a scope stand for. */
struct ledger_key {
    __u16 rmid;  /* loaded */
    __u16 tag;   /* inherited from task to task; 0 for none */
    __u16 scope; /* the nearest monitored cgroup; 0 for none */
    __u8 closid; /* loaded; see LEDGER_CPU_CLOSID */
    __u8 flags;  /* enum ledger_flag, and the label of its name */
} __attribute__((aligned(8)));

/* The time of one key on one CPU. Conflicts are also told apart by thread. */
struct ledger_entry {
    struct ledger_key key;
    __u64 ns; /* 0 marks a free entry */
    __u64 start_ns;
    __u64 end_ns;
    __u32 tid;
    __u32 switches;
    char comm[16];
    __u32 next; /* chains the used entries of a page: index + 1, or 0 */
    __u32 unused;
};

/* A CPU charges one of its two pages, while user space empties the other. */
struct ledger_page {
    __u64 start_ns; /* time before this has been reported */
    __u64 end_ns;   /* of the latest charge */
    __u32 first;    /* as ledger_entry.next */
    __u32 used;
};

/* The running task changed cgroup. */
struct ledger_move {
    __u64 time_ns;
    __u32 id; /* tgid if `group`, else tid */
    __u16 scope;
    __u16 group;
};

/* The open slice: what has run since `start_ns`, and is not charged yet. */
struct ledger_slice {
    struct ledger_key key;
    __u64 start_ns;
    __u32 tid;
    __u32 tgid;
    char comm[16];
    __u32 switched;  /* it began with a context switch */
    __u32 predicted; /* key.rmid is about to be loaded */
};

struct ledger_cpu {
    struct ledger_slice running;
    __u32 sequence;     /* odd while the slice or a page changes */
    __u32 page;         /* set by user space */
    __u32 watch;        /* set by user space: enum ledger_watch */
    __u32 rmid;         /* loaded */
    __u32 closid;       /* loaded */
    __u32 default_rmid; /* for tasks that have none */
    __u32 incoming_tid; /* as running.tid and tgid, but published before the cgroup is read */
    __u32 incoming_tgid;
    __u32 moves_posted;
    __u32 moves_applied;
    __u32 overridden; /* the loaded ids are not the kernel's choice */
    __u32 default_closid;
    __u64 conflicts;
    __u64 conflict_ns;
    __u64 foreign_writes; /* of IA32_PQR_ASSOC, behind the kernel's back */
    __u64 lost_slices;
    __u64 lost_switches;
    struct ledger_page pages[2];
    struct ledger_move moves[LEDGER_MOVES];
    __u64 lost_moves;      /* so some time went to the wrong scope */
    __u64 interrupt_loads; /* of an RMID, other than at a context switch */
    __u64 padding[7];      /* CPUs share no cache line */
};

/* Each counts up. Those but `exits` also wake user space, once per time that it sets `armed`. */
struct ledger_signals {
    __u32 armed;
    __u32 regroups; /* a thread may now have the wrong RMID */
    __u32 hotplugs;
    __u32 group_exits; /* of the process that a group was made for, which may now be removed */
    __u32 exits;       /* of monitored threads */
};

/* A cgroup was made or removed. A record ends with its path's NUL. */
struct ledger_cgroup {
    __u64 time_ns;
    __u64 id;
    __u32 scope; /* 0 if it was removed */
    __u32 depth; /* below the watched root, which is so many names from the end of the path */
    char path[LEDGER_PATH_SIZE];
};

/* Text for a system call, which is spoiled if the thread is switched out before the call. */
struct ledger_guard {
    __u32 tid;
    char text[12];
};

/* What a tag becomes. */
struct ledger_heirs {
    __u16 child;
    __u16 privileged; /* on running a set-user-id program */
};

/* The ring holds these, and shorter records that only wake the reader. */
struct ledger_switch {
    struct ledger_key key;
    __u64 time_ns;
    __u32 cpu;
    __u32 tid;
    char comm[16];
};

/* One row of the list of threads. */
struct ledger_thread {
    __u32 tid;
    __u32 tgid;
    __u32 parent_tgid;
    __u16 rmid; /* this and closid are the task's own; 0 defers to the CPU */
    __u16 closid;
    __u16 tag;
    __u16 scope;
    __u8 name;
    __u8 nascent; /* still being forked, so its tag may not be set yet */
    __u8 dying;
    __u8 starting; /* runc is still setting it up, and may be about to give it a group */
};

/* For people and tools; the programs do not read these two. Long names are cut. */
struct ledger_monitor {
    char name[LEDGER_NAME_SIZE];
    char target[LEDGER_NAME_SIZE];
    __u32 kind; /* as TargetKind */
    __u32 pinned;
};

struct ledger_slot {
    char owner[LEDGER_NAME_SIZE]; /* monitor names joined by "+" */
};

#ifdef __cplusplus
#define LEDGER_SIZE(type, bytes) static_assert(sizeof(struct type) == (bytes))
#else
#define LEDGER_SIZE(type, bytes) _Static_assert(sizeof(struct type) == (bytes), #type)
#endif
LEDGER_SIZE(ledger_key, 8);
LEDGER_SIZE(ledger_entry, 64);
LEDGER_SIZE(ledger_cpu, 384);
LEDGER_SIZE(ledger_switch, 40);
LEDGER_SIZE(ledger_thread, 24);
