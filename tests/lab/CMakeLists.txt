pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)

# The lab is the measuring instrument: always fast, and never under a sanitizer.
add_compile_options(-O2 -fno-sanitize=all)
add_link_options(-fno-sanitize=all)
include_directories(${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)

add_library(rdt-plugin MODULE plugin/cpuid.cpp plugin/l3.cpp plugin/machine.cpp plugin/plugin.cpp)
set_target_properties(rdt-plugin PROPERTIES PREFIX "")
target_link_libraries(rdt-plugin PRIVATE PkgConfig::glib)

# Static, because an emulated CPU is slow to link a program and to fork a large one.
add_executable(rdt-workload workload/main.cpp workload/worker.cpp)
target_link_options(rdt-workload PRIVATE -static)

add_custom_target(lab DEPENDS rdt-plugin rdt-workload)
