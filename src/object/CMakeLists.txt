find_package(ZLIB REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
lanewise_part(object USES target LLVM Object BinaryFormat DebugInfoDWARF Demangle)
target_link_libraries(lanewise_object PRIVATE ZLIB::ZLIB ${ZSTD_LIBRARY})
