/* As consumer.cpp, in C. */
#include <inttypes.h>
#include <rdt_trace/rdt_trace.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
    struct rdt_trace* trace = NULL;
    struct rdt_trace_usage usage;
    if (argc != 2) return 2;
    const int failed = rdt_trace_open(&trace, NULL, 0, 0) || rdt_trace_begin(trace, "work") ||
                       system(argv[1]) || rdt_trace_end(trace, "work") ||
                       rdt_trace_read(trace, "self", "work", &usage);
    if (failed)
        fprintf(stderr, "%s\n", rdt_trace_error());
    else
        printf("%" PRIu64 "\n", usage.mbm_total_bytes.value);
    rdt_trace_close(trace);
    return failed;
}
