find_package(tsl-robin-map REQUIRED)

add_part(engine rdt_model rdt_interfaces tsl::robin_map)
