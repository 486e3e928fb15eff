add_bpf_skeleton(ledger)
add_part(machine rdt_records PkgConfig::libbpf PRIVATE ledger_skeleton)
target_include_directories(rdt_machine PUBLIC ${PROJECT_SOURCE_DIR})
