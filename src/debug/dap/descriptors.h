#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <string>

#include "base/error.h"
#include "base/types.h"

// How a Host hands its streams to a Channel.
namespace lanewise::debug::dap {

inline constexpr int kLowestDescriptor = 100;  // clear of those that a shell script or a program may count on

inline u64 inode(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

inline int open_or_throw(const std::string& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC);
  if (descriptor < 0) throw InputError("cannot open {}: {}", path, std::strerror(errno));
  return descriptor;
}

}  // namespace lanewise::debug::dap
