# What `cmake --install` adds to the binaries. No installed file names the prefix, so the tree can be moved.

set(completions ${PROJECT_SOURCE_DIR}/packaging/completions)
install(FILES ${completions}/lanewise.bash DESTINATION share/bash-completion/completions RENAME lanewise)
install(FILES ${completions}/lanewise.zsh DESTINATION share/zsh/site-functions RENAME _lanewise)
install(FILES ${completions}/lanewise.fish DESTINATION share/fish/vendor_completions.d)

install(FILES README.md CONTRIBUTING.md DESTINATION share/doc/lanewise)
install(DIRECTORY docs examples DESTINATION share/doc/lanewise PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE)

# Our licence, and those of the libraries that are compiled in. Their texts are Debian's, so elsewhere they are only named.
file(READ LICENSE copyright)
foreach(package llvm-${LLVM_VERSION_MAJOR}-dev libcli11-dev nlohmann-json3-dev libfmt-dev libtomlplusplus-dev)
  string(APPEND copyright "\n==== lanewise contains code from ${package}, under that library's own licence ====\n\n")
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(READ /usr/share/doc/${package}/copyright text)
    string(APPEND copyright "${text}")
  endif()
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/copyright "${copyright}")
install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION share/doc/lanewise)
