# <linux/kfd_ioctl.h> includes a header that Debian keeps in another folder.
set(forwarded ${CMAKE_CURRENT_BINARY_DIR}/include)
find_path(LIBDRM_INCLUDE_DIR amdgpu.h PATH_SUFFIXES libdrm REQUIRED)
file(CONFIGURE OUTPUT ${forwarded}/drm/drm.h CONTENT "#include \"${LIBDRM_INCLUDE_DIR}/drm.h\"\n")

lanewise_part(driver USES tools)
target_include_directories(lanewise_driver SYSTEM PUBLIC ${forwarded})
set_source_files_properties(program.cpp PROPERTIES
                            COMPILE_DEFINITIONS LANEWISE_SANITIZER_RUNTIME="${LANEWISE_SANITIZER_RUNTIME}")

add_library(lanewise-driver MODULE main.cpp)
target_link_libraries(lanewise-driver PRIVATE lanewise_driver)
target_link_options(lanewise-driver PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--wrap=__cxa_atexit LINKER:-z,nodelete)

add_library(lanewise-preload MODULE preload/main.cpp)
target_include_directories(lanewise-preload PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(lanewise-preload SYSTEM PRIVATE ${forwarded} ${LIBDRM_INCLUDE_DIR})
target_compile_options(lanewise-preload PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(lanewise-preload PRIVATE -nostdlib++ -fno-sanitize=all)

# The program finds them beside its own folder.
set_target_properties(lanewise-driver lanewise-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lanewise)
install(TARGETS lanewise-driver lanewise-preload DESTINATION lib/lanewise)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/tools/make-hip-sdk DESTINATION share/lanewise)
