// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The ledger records how long each CPU ran which monitors' tasks under which RMID, and how long
 * those tasks waited behind whom. If asked, it also sums their core counters.
 *
 * It guarantees that every nanosecond of every CPU is charged once, to the task and the RMID that
 * really had it, or else that a loss is counted. It sums in the kernel, so a context switch never
 * wakes user space, and user space reads the sums without interrupting any CPU.
 *
 * The programs are in the headers below, so that the tests can compile the same code for a
 * simulated machine. Each header uses only those before it.
 */
// clang-format off
#include "kernel_types.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
#include "kernel_compat.h"
#include "ledger.h"
#include "core.h"
#include "wait_state.h"

#include "ledger_classify.h"
#include "ledger_pages.h"
#include "ledger_core.h"
#include "ledger_wait_pages.h"
#include "ledger_throttles.h"
#include "ledger_waits.h"
#include "ledger_slices.h"
#include "ledger_names.h"
#include "ledger_tasks.h"
#include "ledger_cgroups.h"
#include "ledger_groups.h"
// clang-format on

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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
