#include "machine/linux/bpf_setup.h"

#include <bpf/bpf.h>

#include <fstream>
#include <string>

#include "base/text.h"
#include "machine/linux/libbpf_log.h"

namespace rdt {
namespace {

// Per-CPU symbols come first, so this reads little of the file.
Result<uint64_t> pqr_state_symbol() {
    std::ifstream symbols("/proc/kallsyms");
    for (std::string line; std::getline(symbols, line);) {
        if (!line.ends_with(" pqr_state")) continue;
        if (const uint64_t value = parse_number(line.substr(0, line.find(' ')), 16).value_or(0))
            return value;
        return fail(EPERM,
                    "cannot find each CPU's RMID: the kernel's BTF lacks pqr_state, and "
                    "/proc/kallsyms hides its address; grant CAP_SYSLOG, and set "
                    "kernel.kptr_restrict to 0 or 1");
    }
    return fail(ENOTSUP,
                "cannot find each CPU's RMID: neither the kernel's BTF nor /proc/kallsyms has "
                "pqr_state; unmask that file, or boot a kernel with CONFIG_KALLSYMS_ALL");
}

}  // namespace

std::optional<uint32_t> run_program(int program, uint64_t argument, std::optional<int> cpu) {
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    options.ctx_in = &argument;
    options.ctx_size_in = sizeof argument;
    options.flags = cpu ? BPF_F_TEST_RUN_ON_CPU : 0;
    options.cpu = cpu.value_or(0);
    if (bpf_prog_test_run_opts(program, &options) != 0) return std::nullopt;
    return options.retval;
}

Result<> locate_pqr_state(int program) {
    std::optional<uint32_t> wanted = run_program(program, 0);
    if (wanted.value_or(0) != 0) wanted = run_program(program, TRY(pqr_state_symbol()));
    if (!wanted) return fail_bpf("run a BPF program");
    return {};
}

}  // namespace rdt
