// Reading a CPU's ledger while it runs on, without interrupting it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "bpf/ledger.h"

namespace rdt {

struct Charge : ledger_entry {
    int cpu = 0;
};

// A consistent copy of the open slice. `predicted` is also set while a cgroup move is pending:
// either way the CPU must be settled before the slice can be believed.
ledger_slice open_slice(ledger_cpu& cpu);

// Turns the CPU's page at `now_ns`, and appends what it ran before. `open` was copied after
// `now_ns` was read.
void turn_page(ledger_cpu& cpu, int cpu_id, std::span<ledger_entry> entries,
               const ledger_slice& open, uint64_t now_ns, std::vector<Charge>& charges);

}  // namespace rdt
