#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/types.h"

// How a Host hands its streams to a Channel.
namespace lanewise::debug::dap {

inline constexpr int kLowestDescriptor = 100;  // clear of those that a shell script or a program may count on

inline u64 inode(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace lanewise::debug::dap
