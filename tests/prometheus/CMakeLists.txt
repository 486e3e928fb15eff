add_test(NAME prometheus/rules COMMAND promtool test rules rules_test.yml
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(prometheus/rules PROPERTIES LABELS unit)

add_test(NAME prometheus/dashboard COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dashboard_test
         ${PROJECT_SOURCE_DIR}/scripts/packaging/dashboard.json)
set_tests_properties(prometheus/dashboard PROPERTIES LABELS unit)
