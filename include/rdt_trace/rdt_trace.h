/* librdt-trace: L3 occupancy and memory traffic of this program, or of anything else, by phase.
 *
 * It uses a running `rdt-trace serve` if there is one, and otherwise needs root. It starts no
 * thread and touches no signal. Any thread may make any call. A forked child may only close.
 *
 * Functions that return int give a negative errno on failure, and rdt_trace_error() says more. */
#ifndef RDT_TRACE_RDT_TRACE_H
#define RDT_TRACE_RDT_TRACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RDT_TRACE_API __attribute__((visibility("default")))

/* In place of a `value` that was not measured, or of a `high` that is not known. */
#define RDT_TRACE_NULL UINT64_MAX

/* A flag of rdt_trace_open(): times and conflicts only, on any machine. */
#define RDT_TRACE_NO_COUNTERS 1U

struct rdt_trace;

enum rdt_trace_kind {
    RDT_TRACE_PROCESS,      /* "12,34", with every thread and descendant; NULL is this process */
    RDT_TRACE_THREAD,       /* "12,34"; NULL is the calling thread */
    RDT_TRACE_CGROUP,       /* "system.slice/nginx.service" */
    RDT_TRACE_CPU,          /* "0-3,8" */
    RDT_TRACE_SYSTEM,       /* NULL */
    RDT_TRACE_RESCTRL_GROUP /* "gold/mon_groups/db" */
};

struct rdt_trace_monitor {
    const char* name;
    enum rdt_trace_kind kind;
    const char* target;
};

enum rdt_trace_quality {
    RDT_TRACE_EXACT,
    RDT_TRACE_ESTIMATED,
    RDT_TRACE_LOWER_BOUND,
    RDT_TRACE_UNAVAILABLE
};

/* The truth lies in [low, high]. */
struct rdt_trace_figure {
    uint64_t value;
    uint64_t low;
    uint64_t high;
    enum rdt_trace_quality quality;
    char reason[28]; /* why it is not exact, as in the JSON output; otherwise empty */
};

struct rdt_trace_usage {
    uint64_t elapsed_ns;  /* wall time */
    uint64_t enabled_ns;  /* on-CPU time of tasks, online time of CPUs */
    uint64_t running_ns;  /* the part under its own RMIDs */
    uint64_t borrowed_ns; /* the part under another readable RMID */
    struct rdt_trace_figure mbm_total_bytes;
    struct rdt_trace_figure mbm_local_bytes;
    struct rdt_trace_figure llc_occupancy_bytes; /* at the end */
};

/* An episode in which a thread kept a monitor from a CPU. Times are CLOCK_MONOTONIC. */
struct rdt_trace_conflict {
    int cpu;
    int tid; /* 0: many threads */
    const char* comm;
    const char* wanted_by;
    const char* held_by;
    const char* cause;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t lost_ns;
    uint64_t switches;
};

/* Starts counting. With no monitors, there is one of this process, named "self". */
RDT_TRACE_API int rdt_trace_open(struct rdt_trace** trace, const struct rdt_trace_monitor* monitors,
                                 size_t count, unsigned flags);

/* Gives back every RMID. NULL is allowed. */
RDT_TRACE_API void rdt_trace_close(struct rdt_trace* trace);

/* Each returns once the counters have been read. Phases may nest and overlap, and the passes
 * through one phase add up. */
RDT_TRACE_API int rdt_trace_begin(struct rdt_trace* trace, const char* phase);
RDT_TRACE_API int rdt_trace_end(struct rdt_trace* trace, const char* phase);

/* What a monitor used in a phase that has ended or, if `phase` is NULL, from the start until now.
 * A NULL `monitor` is the first. */
RDT_TRACE_API int rdt_trace_read(struct rdt_trace* trace, const char* monitor, const char* phase,
                                 struct rdt_trace_usage* usage);

/* 1 and the oldest conflict not yet taken, or 0 if there is none; it never waits. -EOVERFLOW, once,
 * means that some were dropped. The strings last until the next call of this function. */
RDT_TRACE_API int rdt_trace_next_conflict(struct rdt_trace* trace,
                                          struct rdt_trace_conflict* conflict);

/* The calling thread's last failure: the operation, the cause and the remedy. */
RDT_TRACE_API const char* rdt_trace_error(void);

#ifdef __cplusplus
}
#endif

#endif
