// What the ledger's and the audit's programs both need from user space.
#pragma once

#include <cstdint>
#include <optional>

#include "base/result.h"

namespace rdt {

// Runs a raw_tp program once, here or on `cpu`.
std::optional<uint32_t> run_program(int program, uint64_t argument, std::optional<int> cpu = {});

// Lets the programs find each CPU's ids. `program` is their locate_pqr_state.
Result<> locate_pqr_state(int program);

}  // namespace rdt
