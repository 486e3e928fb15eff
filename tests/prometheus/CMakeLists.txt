add_test(NAME prometheus/rules COMMAND promtool test rules rules_test.yml
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(prometheus/rules PROPERTIES LABELS unit)
