add_test(NAME library/exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-exports
         $<TARGET_FILE:rdt-trace-shared> ${PROJECT_SOURCE_DIR}/include/rdt_trace/rdt_trace.h)
set_tests_properties(library/exports PROPERTIES LABELS unit)

# In strict C, which also shows that the header is.
add_executable(rdt-call-cost call_cost.c)
target_compile_options(rdt-call-cost PRIVATE -std=gnu99 -pedantic-errors)
target_link_libraries(rdt-call-cost PRIVATE rdt-trace-shared)
