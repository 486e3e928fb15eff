add_executable(engine_bench engine_bench.cpp)
target_link_libraries(engine_bench PRIVATE rdt_history rdt_sim)

add_executable(verdict_bench verdict_bench.cpp)
target_link_libraries(verdict_bench PRIVATE rdt_sim)

add_executable(size_bench size_bench.cpp)
target_link_libraries(size_bench PRIVATE rdt_sim)

add_executable(history_bench history_bench.cpp)
target_link_libraries(history_bench PRIVATE rdt_history rdt_sim)

add_executable(scrape_bench scrape_bench.cpp)
target_link_libraries(scrape_bench PRIVATE rdt_service rdt_sim)
