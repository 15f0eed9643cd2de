include("${CMAKE_CURRENT_LIST_DIR}/lanewise-targets.cmake")
