add_compile_options(-fsanitize=${LANEWISE_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -fno-omit-frame-pointer)
# UBSan's check of calls reads from before a function, where the JIT's have no memory. Checked loops are not vectorised.
add_compile_options(-fno-sanitize=function -Wno-pass-failed)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${LANEWISE_SANITIZE})

# The runtime is a shared library, since it must also be given to the programs that the driver is loaded into.
set(runtime ubsan_standalone)
if(LANEWISE_SANITIZE MATCHES address)
  set(runtime asan)
elseif(LANEWISE_SANITIZE MATCHES thread)
  set(runtime tsan)
endif()
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.${runtime}-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE LANEWISE_SANITIZER_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(runtime_folder ${LANEWISE_SANITIZER_RUNTIME} DIRECTORY)
add_link_options(-shared-libsan LINKER:-rpath,${runtime_folder})
