#pragma once

#include <bpf/libbpf.h>

#include <string_view>

#include "base/result.h"

namespace rdt {

// Silences libbpf while it lives, unless RDT_TRACE_DEBUG is set: a failure gets one line.
class QuietLibbpf {
public:
    QuietLibbpf();
    QuietLibbpf(const QuietLibbpf&) = delete;
    QuietLibbpf& operator=(const QuietLibbpf&) = delete;
    ~QuietLibbpf();

private:
    libbpf_print_fn_t previous_;
};

// Why BPF programs could not be loaded or attached, from errno, with the remedy.
Failure fail_bpf(std::string_view operation);

}  // namespace rdt
