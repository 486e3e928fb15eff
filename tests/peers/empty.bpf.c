// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What any program on the tracepoint TRACEPOINT costs: the floor for rdt-trace's hooks. */
__attribute__((section("tp_btf/" TRACEPOINT), used)) int empty(void* context) { return 0; }

__attribute__((section("license"), used)) char licence[] = "Dual MIT/GPL";
