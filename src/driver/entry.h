#pragma once

#include <cstddef>
#include <cstdint>

namespace lanewise::driver {

/// Names the folder of the session that a process belongs to.
inline constexpr char kSessionVariable[] = "LANEWISE_SESSION";
/// The library's name in that folder, beside the preloaded one's.
inline constexpr char kDriverLibrary[] = "liblanewise-driver.so";
inline constexpr char kPreloadLibrary[] = "liblanewise-preload.so";

/// What the small preloaded library calls in the large one, which it loads only into processes that use a GPU.
struct Entry {
  /// A new descriptor for /dev/kfd or a render node.
  int (*open_device)();
  /// Zero or an errno value; negative if the file is not ours.
  int (*ioctl)(int file, unsigned long request, void* arguments);
  const char* (*topology_folder)();
  const char* (*card_name)();
  std::uint32_t (*family_id)();
  void (*unmapping)(void* address, std::size_t size);
  /// See fat_binaries.h. Each returns what to give HIP instead, which lasts for ever.
  const void* (*adapt_image)(const void* image);
  const void* (*adapt_file)(const char* path);
};

}  // namespace lanewise::driver
