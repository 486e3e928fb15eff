# `report` on a kept recording, read back by the real consumers of its formats.
add_test(NAME report/version1
         COMMAND bash -c ". scripts/lab/common.sh && $(python_tools)/python -B tests/report/report_test.py"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
# `report` on recordings of several runs, on curves and on histories, and how `pqos` finds the real pqos.
foreach(name compare curve history real_pqos)
    add_test(NAME report/${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
endforeach()
set_tests_properties(report/version1 report/compare report/curve report/history report/real_pqos
                     PROPERTIES LABELS unit ENVIRONMENT RDT_TRACE=$<TARGET_FILE:rdt-trace>)
# `report --emit`, read back by real parsers. PyYAML is Debian's, so this needs Debian's Python.
add_test(NAME report/emit COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/emit_test.py)
set_tests_properties(report/emit PROPERTIES LABELS unit ENVIRONMENT RDT_TRACE=$<TARGET_FILE:rdt-trace>)
