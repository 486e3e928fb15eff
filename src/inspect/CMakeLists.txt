add_bpf_skeleton(audit)
add_part(inspect rdt_client rdt_ledger rdt_output rdt_system
         PRIVATE audit_skeleton nlohmann_json::nlohmann_json)
