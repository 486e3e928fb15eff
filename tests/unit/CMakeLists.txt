find_package(rapidcheck REQUIRED)
add_compile_options(-O1) # these take longer to compile than to run

# One test program for each folder, linked with the part of src/ that it mirrors.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(part ${folders})
    if(NOT TARGET rdt_${part})
        continue()
    endif()
    file(GLOB sources CONFIGURE_DEPENDS ${part}/*.cpp)
    add_executable(${part}_test ${sources})
    target_include_directories(${part}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_compile_definitions(${part}_test PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
    target_link_libraries(${part}_test PRIVATE rdt_${part} GTest::gmock_main rapidcheck)
    gtest_discover_tests(${part}_test TEST_PREFIX unit/${part}/ DISCOVERY_MODE PRE_TEST
                         PROPERTIES LABELS unit ENVIRONMENT RC_PARAMS=seed=1)
endforeach()
