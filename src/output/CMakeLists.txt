add_part(output rdt_records PRIVATE nlohmann_json::nlohmann_json)
