/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What each CPU remembers in order to charge waits. User space maps it, but touches only `used` and
 * `lost`. Valid as BPF C and as C++. Times here are on the run queue's clock.
 */
#pragma once

#include "waits.h"

enum {
    /*
     * How many changes of holder a CPU remembers. The part of a wait that lies further back is
     * charged to "unknown". More would cost memory, and time with interrupts off.
     */
    WAIT_HOLDS = 1024,
    /* How many throttles of one cgroup on one CPU are remembered, with the same trade-off. */
    WAIT_THROTTLES = 8,
    WAIT_QUOTA_LEVELS = 4, /* Of a task's cgroups that have a quota, only the nearest are named. */
    WAIT_QUIET_TOTALS = 128,
};

/* A holder had the CPU from the end of the hold before this one until `end_ns`. */
struct wait_hold {
    struct wait_holder holder;
    __u64 end_ns;
};

struct wait_throttle {
    __u64 start_ns;
    __u64 end_ns;
    __u64 group; /* These two become the holder's name. */
    __u64 cgroup_id;
};

/* The latest throttles of one cgroup on one CPU. */
struct wait_throttles {
    __u64 total_ns;                        /* The kernel's sum of them, when last looked at. */
    __u64 level_totals[WAIT_QUOTA_LEVELS]; /* The same for each cgroup that has a quota. */
    __u64 known_since_ns;                  /* There may have been others before this time. */
    __u64 began_ns;                        /* The start of the one in progress, if it was seen. */
    __u64 guessed_after_ns; /* If the last start is a guess, it cannot be earlier than this. */
    __u64 count;            /* How many have been put into `ring`. */
    struct wait_throttle ring[WAIT_THROTTLES];
};

/* One wait, while it is being charged from its end back to its start. */
struct wait_cursor {
    struct wait_labels waiter;
    struct wait_holder holder; /* Who is to be charged next. */
    __u64 from_ns;
    __u64 until_ns;  /* The wait has been charged from here on. */
    __u64 length_ns; /* The length of the whole wait, until it has been counted. */
    __u32 cpu;       /* The CPU that was waited for. */
    __u32 side;      /* The page to charge. */
    __u32 hold;      /* The hold before the one that `until_ns` lies in. */
    __u32 throttles_left;
    struct wait_holder running;
    __u32 newest_hold;
    __u32 quota_level; /* How many quotas find_quota() has looked at. */
    struct wait_throttles throttles;
};

/* A cgroup's throttled time had this total at `seen_ns`, with no throttle in progress. */
struct wait_quiet_total {
    __u64 total_ns;
    __u64 seen_ns;
};

/* Each CPU has one of these. One more serves the listing of the waits that are still open. */
struct wait_cpu {
    __u32 used[2];          /* How many entries of each page are in use. */
    __u64 lost;             /* Parts of waits that found no room in their page. */
    __u64 newest_hold;      /* This counts up for ever, and indexes `holds` modulo its size. */
    __u64 last_throttle_ns; /* When a throttle of any cgroup last began here. */
    __u64 worker_tid; /* The running task, if it is a kernel worker that has served the engine. */
    struct wait_cursor cursor;
    struct wait_quiet_total quiet[WAIT_QUIET_TOTALS];
    struct wait_hold holds[WAIT_HOLDS];
} __attribute__((aligned(64)));

/* What describe_task_group says of a group of the CPU controller. */
struct wait_task_group {
    __u64 cgroup_id;
    __u64 parent; /* The address of its parent, or 0. */
    __u64 quota_ns;
    __u64 period_ns;
    __u64 hierarchy; /* This is 0 unless the cpu controller is on cgroup v1. */
    char name[256];
};
