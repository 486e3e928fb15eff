/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the audit's programs share with user space. Valid as BPF C and as C++. */
#pragma once

#include <linux/types.h>

struct audit_task {
    __u32 id;
    char comm[16];
};

/* One write of IA32_PQR_ASSOC. */
struct audit_write {
    __u64 time_ns;
    __u32 cpu;
    __u32 rmid;
    __u32 closid;
    __u32 implied_rmid; /* by resctrl; a write that differs is a finding */
    __u32 implied_closid;
    struct audit_task running; /* a thread */
    struct audit_task writer;  /* a process; its id is 0 if unknown */
    __u32 unused;
};

struct audit_counts {
    __u64 writes;
    __u64 findings;
    __u64 unlisted; /* counted above, but the ring was full */
};

#ifdef __cplusplus
static_assert(sizeof(audit_write) == 72);
#else
_Static_assert(sizeof(struct audit_write) == 72, "audit_write");
#endif
