// empty-hook TRACEPOINT: keeps a tp_btf program that does nothing attached until it is killed.
// What that costs is the floor for rdt-trace's own hooks.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <unistd.h>

#include <array>
#include <cstdio>

int main(int argc, char** argv) {
    if (argc != 2) errx(2, "usage: empty-hook TRACEPOINT");
    const int tracepoint = libbpf_find_vmlinux_btf_id(argv[1], BPF_TRACE_RAW_TP);
    if (tracepoint < 0) err(1, "cannot find the tracepoint %s", argv[1]);

    const std::array return_zero{bpf_insn{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                 bpf_insn{.code = BPF_JMP | BPF_EXIT}};
    bpf_prog_load_opts options{};
    options.sz = sizeof options;
    options.expected_attach_type = BPF_TRACE_RAW_TP;
    options.attach_btf_id = static_cast<__u32>(tracepoint);
    const int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "Dual MIT/GPL",
                                      return_zero.data(), return_zero.size(), &options);
    if (program < 0 || bpf_raw_tracepoint_open(nullptr, program) < 0) err(1, "cannot attach");
    std::fputs("attached\n", stderr);
    pause();
}
