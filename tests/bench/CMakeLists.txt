add_executable(engine_bench engine_bench.cpp)
target_link_libraries(engine_bench PRIVATE rdt_sim)
