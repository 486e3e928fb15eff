/* rdt-call-cost [--no-counters]: how long the library's calls take, and how much of that a phase
 * sees. It measures whichever engine it gets: its own, or a running server's. */
#include <rdt_trace/rdt_trace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kPasses = 1000 };

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((double)now.tv_sec * 1e6) + ((double)now.tv_nsec / 1e3);
}

static int ascending(const void* a, const void* b) {
    return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static int failed(struct rdt_trace* trace) {
    (void)fprintf(stderr, "rdt-call-cost: %s\n", rdt_trace_error());
    rdt_trace_close(trace);
    return 1;
}

int main(int argc, char** argv) {
    const int bare = argc > 1 && strcmp(argv[1], "--no-counters") == 0;
    struct rdt_trace* trace = NULL;
    double start = now_us();
    if (rdt_trace_open(&trace, NULL, 0, bare ? RDT_TRACE_NO_COUNTERS : 0) < 0) return failed(trace);
    const double open_us = now_us() - start;

    double call_us[kPasses];
    for (int pass = 0; pass < kPasses; pass++) {
        start = now_us();
        if (rdt_trace_begin(trace, "empty") < 0 || rdt_trace_end(trace, "empty") < 0)
            return failed(trace);
        call_us[pass] = (now_us() - start) / 2;
    }
    struct rdt_trace_usage usage;
    if (rdt_trace_read(trace, NULL, "empty", &usage) < 0) return failed(trace);
    rdt_trace_close(trace);

    qsort(call_us, kPasses, sizeof call_us[0], ascending);
    printf(
        "open %.1f ms; begin or end: median %.1f us, 99th percentile %.1f us; empty phase %.1f "
        "us\n",
        open_us / 1e3, call_us[kPasses / 2], call_us[kPasses * 99 / 100],
        (double)usage.elapsed_ns / 1e3 / kPasses);
    return 0;
}
