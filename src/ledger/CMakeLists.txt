add_bpf_skeleton(ledger)
add_part(ledger rdt_base PkgConfig::libbpf PRIVATE ledger_skeleton)
target_include_directories(rdt_ledger PUBLIC ${PROJECT_SOURCE_DIR})
