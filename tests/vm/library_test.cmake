add_executable(rdt-phases programs/phases.cpp)
target_include_directories(rdt-phases PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rdt-phases PRIVATE rdt-trace-shared)
# The guest's other users reach the build tree by another path.
set_target_properties(rdt-phases PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(vm_library_test_objects rdt-phases)
