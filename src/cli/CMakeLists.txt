find_package(CLI11 REQUIRED)
lanewise_part(cli USES pipeline driver tools)
target_link_libraries(lanewise_cli PRIVATE CLI11::CLI11)
set_source_files_properties(parse.cpp PROPERTIES COMPILE_OPTIONS -O0)  # CLI11 takes four times as long to optimise

add_executable(lanewise main.cpp)
target_link_libraries(lanewise PRIVATE lanewise_cli)
target_compile_definitions(lanewise PRIVATE LANEWISE_VERSION="${PROJECT_VERSION}")
add_dependencies(lanewise lanewise-driver lanewise-preload)
install(TARGETS lanewise)
set_source_files_properties(check.cpp PROPERTIES COMPILE_DEFINITIONS LANEWISE_VERSION="${PROJECT_VERSION}")
