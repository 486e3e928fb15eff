file(GLOB sources CONFIGURE_DEPENDS *.cpp checkers/*.cpp answers/*.cpp)
file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM sources ${tests})

# Of rdt_machine it uses only the page turn.
add_library(rdt_sim STATIC ${sources})
target_include_directories(rdt_sim PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rdt_sim PUBLIC rdt_engine rdt_experiment rdt_machine rdt_output)
target_compile_options(rdt_sim PUBLIC -fno-strict-aliasing) # as BPF programs are written

add_executable(sim_test ${tests})
target_compile_options(sim_test PRIVATE -O1)
target_link_libraries(sim_test PRIVATE rdt_sim GTest::gmock_main)
gtest_discover_tests(sim_test TEST_PREFIX sim/ DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

add_subdirectory(commands)
