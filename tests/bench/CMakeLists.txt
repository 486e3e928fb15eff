find_package(benchmark REQUIRED)
add_executable(model_bench model_bench.cpp)
target_link_libraries(model_bench PRIVATE rdt_model benchmark::benchmark_main)
