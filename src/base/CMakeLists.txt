add_part(base fmt::fmt tl::expected)
target_compile_definitions(rdt_base PUBLIC RDT_TRACE_VERSION="${PROJECT_VERSION}")
target_include_directories(rdt_base PUBLIC ${PROJECT_SOURCE_DIR})  # for bpf/
