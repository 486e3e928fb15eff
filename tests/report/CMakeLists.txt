# `report` on a kept recording, read back by the real consumers of its formats.
add_test(NAME report/version1
         COMMAND bash -c ". scripts/lab/common.sh && $(python_tools)/python -B tests/report/report_test.py"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(report/version1 PROPERTIES LABELS unit
                     ENVIRONMENT RDT_TRACE=$<TARGET_FILE:rdt-trace>)
