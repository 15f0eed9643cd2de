cmake_minimum_required(VERSION 3.25)

# The interpreter relies on clang's vector extensions, and clang 22 is needed to compile kernels anyway.
if(NOT DEFINED CMAKE_CXX_COMPILER)
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()
project(lanewise VERSION 0.1.0 LANGUAGES C CXX)

option(LANEWISE_TESTS "Build the unit tests" ON)
set(LANEWISE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# No contraction: a fused multiply-add must happen only where the guest asks for one.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-missing-designated-field-initializers
                    -ffp-contract=off -ffunction-sections)
add_link_options(-fuse-ld=lld LINKER:--gc-sections LINKER:--exclude-libs,ALL LINKER:--as-needed
                 LINKER:-z,pack-relative-relocs LINKER:--build-id)
if(LANEWISE_SANITIZE)
  add_compile_options(-fsanitize=${LANEWISE_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${LANEWISE_SANITIZE})
endif()

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
include(cmake/parts.cmake)

# Each folder names the folders that it may use, so this list reads bottom-up.
add_subdirectory(src/base)
add_subdirectory(src/target)
add_subdirectory(src/toolchain)
add_subdirectory(src/object)
add_subdirectory(src/report)
add_subdirectory(src/ir)
add_subdirectory(src/isa)
add_subdirectory(src/semantics)
add_subdirectory(src/machine)
add_subdirectory(src/interpreter)
add_subdirectory(src/jit)
add_subdirectory(src/runtime)
add_subdirectory(src/launch)
add_subdirectory(src/tools)
add_subdirectory(src/driver)
add_subdirectory(src/cli)

if(LANEWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
