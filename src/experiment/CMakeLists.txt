add_part(experiment rdt_analysis rdt_machine PRIVATE nlohmann_json::nlohmann_json)
