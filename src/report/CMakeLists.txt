find_package(nlohmann_json REQUIRED)
lanewise_part(report USES target)
target_link_libraries(lanewise_report PRIVATE nlohmann_json::nlohmann_json)
