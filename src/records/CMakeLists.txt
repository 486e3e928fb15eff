find_package(simdjson REQUIRED)

add_part(records rdt_base PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)
