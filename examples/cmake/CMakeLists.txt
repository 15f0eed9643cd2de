# Builds saxpy.c against an installed lanewise:
#   cmake -S examples/cmake -B saxpy && cmake --build saxpy && saxpy/saxpy
cmake_minimum_required(VERSION 3.16)
project(saxpy LANGUAGES C)

find_package(lanewise REQUIRED)
add_executable(saxpy ../saxpy.c)
target_link_libraries(saxpy PRIVATE lanewise::lanewise)
