add_part(base fmt::fmt tl::expected)
target_compile_definitions(rdt_base PUBLIC RDT_TRACE_VERSION="${PROJECT_VERSION}")
