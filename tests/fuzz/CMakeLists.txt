# Watching comparisons leads a fuzzer to magic numbers and keywords. Where there are none, it only costs time.
if(LANEWISE_SANITIZE MATCHES fuzzer)
  foreach(part ir semantics machine interpreter jit runtime timing)
    target_compile_options(lanewise_${part} PRIVATE -fno-sanitize-coverage=trace-cmp)
  endforeach()
endif()

# `make fuzz` builds these. They are named in every build, so that the linter knows their flags.
add_custom_target(fuzzers)
foreach(name parsers loader instructions)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(fuzz-${name} PRIVATE ..)
  target_compile_definitions(fuzz-${name} PRIVATE LANEWISE_SOURCE="${PROJECT_SOURCE_DIR}")
  target_link_libraries(fuzz-${name} PRIVATE lanewise_launch stdc++)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer -nostdlib++)  # or that would load before ASan
  add_dependencies(fuzzers fuzz-${name})
endforeach()
target_link_libraries(fuzz-parsers PRIVATE lanewise_tools)
target_link_libraries(fuzz-instructions PRIVATE lanewise_tools)
target_sources(fuzz-instructions PRIVATE ../support/outcome.cpp)
