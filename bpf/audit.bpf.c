// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Checks each write of IA32_PQR_ASSOC against what resctrl implies.
 *
 * The kernel works out a CPU's ids from its task's group and its own, and notes them in pqr_state
 * just before it writes them. So a write that differs from that note was made behind its back.
 * Working the ids out again here would be racy: another CPU may be moving the task.
 *
 * The msr driver writes by IPI, where the current task is a bystander. So the writer is noted
 * earlier, in its own context, as it asks for the IPI.
 */
// clang-format off
#include "kernel_types.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>
#include "kernel_compat.h"
#include "audit.h"
// clang-format on

#define REQUEST_LIFE_NS 1000000000ULL

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile bool every_write = true;

struct request {
    __u64 time_ns;
    __u32 rmid;
    struct audit_task writer;
};

/* By the CPU to be written. The loader sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct request);
} requests SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct audit_counts);
} counts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 22);
} ring SEC(".maps");

static __always_inline int note_request(__u32 cpu, __u32 msr, __u32 rmid) {
    struct request* request = bpf_map_lookup_elem(&requests, &cpu);

    if (msr != MSR_IA32_PQR_ASSOC || !request) return 0;
    request->time_ns = bpf_ktime_get_ns();
    request->rmid = rmid;
    request->writer.id = bpf_get_current_pid_tgid() >> 32;
    bpf_get_current_comm(request->writer.comm, sizeof(request->writer.comm));
    return 0;
}

/* The driver calls one or the other, depending on the kernel. */
SEC("fentry/wrmsr_safe_on_cpu")
int BPF_PROG(on_request, __u32 cpu, __u32 msr, __u32 low) { return note_request(cpu, msr, low); }

SEC("fentry/wrmsrq_safe_on_cpu")
int BPF_PROG(on_request_q, __u32 cpu, __u32 msr, __u64 value) {
    return note_request(cpu, msr, value);
}

SEC("tp_btf/write_msr")
int BPF_PROG(on_write_msr, unsigned int msr, __u64 value, int failed) {
    if (msr != MSR_IA32_PQR_ASSOC || failed) return 0;

    struct resctrl_pqr_state kernel = kernel_ids();
    bool finding = value != ((__u64)kernel.cur_closid << 32 | kernel.cur_rmid);
    __u32 zero = 0;
    struct audit_counts* count = bpf_map_lookup_elem(&counts, &zero);

    if (!count) return 0;
    count->writes++;
    count->findings += finding;
    if (!finding && !every_write) return 0;

    struct audit_write write = {
        .time_ns = bpf_ktime_get_ns(),
        .cpu = bpf_get_smp_processor_id(),
        .rmid = value,
        .closid = value >> 32,
        .implied_rmid = kernel.cur_rmid,
        .implied_closid = kernel.cur_closid,
        .running.id = bpf_get_current_pid_tgid(),
    };
    struct request* request = bpf_map_lookup_elem(&requests, &write.cpu);

    bpf_get_current_comm(write.running.comm, sizeof(write.running.comm));
    if (finding && request && request->rmid == write.rmid &&
        write.time_ns - request->time_ns < REQUEST_LIFE_NS)
        write.writer = request->writer;
    /* The reader polls: waking it would cause switches, and so more writes. */
    if (bpf_ringbuf_output(&ring, &write, sizeof(write), BPF_RB_NO_WAKEUP)) count->unlisted++;
    return 0;
}
