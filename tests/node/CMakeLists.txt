set(images ${CMAKE_CURRENT_BINARY_DIR}/images)
add_test(NAME node/images COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/images ${PROJECT_BINARY_DIR} ${images})
set_tests_properties(node/images PROPERTIES LABELS node FIXTURES_SETUP images)

# add_node_test(NAME PROFILE): one boot, which runs the script of that name.
function(add_node_test name profile)
    add_test(NAME node/${name}
             COMMAND ${PROJECT_SOURCE_DIR}/scripts/vm --build ${PROJECT_BINARY_DIR} --timeout 1700
                     --profile ${profile} --output ${CMAKE_CURRENT_BINARY_DIR}/logs/${name}
                     -- ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${images})
    set_tests_properties(node/${name} PROPERTIES
                         LABELS node FIXTURES_REQUIRED images TIMEOUT 1800 RUN_SERIAL ON)
endfunction()

# This one runs a control plane on the host, and boots its node itself.
add_test(NAME node/chart COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/chart ${images}
         --build ${PROJECT_BINARY_DIR} --timeout 1700 --output ${CMAKE_CURRENT_BINARY_DIR}/logs/chart)
set_tests_properties(node/chart PROPERTIES
                     LABELS node FIXTURES_REQUIRED images TIMEOUT 1800 RUN_SERIAL ON)

add_node_test(systemd-driver intel)
add_node_test(cgroupfs-driver intel)
add_node_test(undo-under-systemd intel)
add_node_test(rmid-reserve intel)
add_node_test(service-without-rdt no-rdt)
add_node_test(docker-and-podman intel)
add_node_test(partition-scripts intel)
add_node_test(partition-containers intel)
add_node_test(partition-units intel)
add_node_test(partition-units-after-boot intel)
# The second boot starts with the files that the first has installed.
set_tests_properties(node/partition-units PROPERTIES FIXTURES_SETUP installed-partitions)
set_property(TEST node/partition-units-after-boot APPEND PROPERTY FIXTURES_REQUIRED installed-partitions)
