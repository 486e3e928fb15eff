add_executable(empty-hook empty_hook.cpp)
target_link_libraries(empty-hook PRIVATE PkgConfig::libbpf)

add_executable(switch-ring switch_ring.cpp)
add_executable(bare-loop bare_loop.cpp)
