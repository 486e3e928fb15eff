# The empty programs that scripts/bench compares rdt-trace's hooks with.
foreach(tracepoint sched_switch write_msr)
    add_custom_command(
        OUTPUT empty_${tracepoint}.o
        COMMAND ${BPF_CLANG} -target bpf -O2 -g -DTRACEPOINT="${tracepoint}"
                -c ${CMAKE_CURRENT_SOURCE_DIR}/empty.bpf.c -o empty_${tracepoint}.o
        DEPENDS empty.bpf.c VERBATIM)
endforeach()
add_custom_target(peers DEPENDS empty_sched_switch.o empty_write_msr.o)
