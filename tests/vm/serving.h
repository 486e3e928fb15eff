#pragma once

#include "vm/support/vm_test.h"

namespace rdt::vm {

constexpr uid_t kAlice = 1001;
constexpr uid_t kBob = 1002;

// `rdt-trace serve` at its usual socket, ready for clients.
class Serving : public RdtTrace {
public:
    explicit Serving(const Args& options = {}) : RdtTrace(Args{"serve"} + options) {
        wait_for_output("serving at");
    }
};

}  // namespace rdt::vm
