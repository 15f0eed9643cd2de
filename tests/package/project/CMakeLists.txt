# A user's HIP project, for the recipe in docs/install.md.
cmake_minimum_required(VERSION 3.20)
project(reverse LANGUAGES CXX)

add_executable(reverse reverse.cc)
enable_testing()
add_test(NAME reverse COMMAND reverse)
