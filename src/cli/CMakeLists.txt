find_package(CLI11 REQUIRED)

add_part(cli rdt_client rdt_output rdt_perf rdt_pictures rdt_recording rdt_top
         $<TARGET_NAME_IF_EXISTS:rdt_serve> $<TARGET_NAME_IF_EXISTS:rdt_inspect> PRIVATE CLI11::CLI11)

if(EXISTS ${PROJECT_SOURCE_DIR}/src/engine/CMakeLists.txt)
    add_executable(rdt-trace main.cpp)
    target_link_libraries(rdt-trace PRIVATE rdt_cli)
    if(NOT EXISTS ${PROJECT_SOURCE_DIR}/src/inspect/CMakeLists.txt)
        target_link_options(rdt-trace PRIVATE LINKER:--unresolved-symbols=ignore-in-object-files)
    endif()
    set_target_properties(rdt-trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
