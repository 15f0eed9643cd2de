#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "launch/module.h"

namespace lanewise::driver {

/// The code objects that the runtime has loaded. Any thread may use it.
class LoadedCode {
 public:
  struct Place {
    u64 executable;
    u64 address, size;  // in device memory
    u64 base;           // as in launch::Module
  };

  /// Keeps a copy of `elf`, and reads it only if one of its kernels is launched.
  void add(const Place& place, std::string_view elf);
  /// Returns the address of each code object of that executable.
  std::vector<u64> remove(u64 executable);
  /// The one that holds `address`. The runtime's copy and fill shaders are in none. Throws as CodeObject::parse does.
  std::optional<launch::Module> at(u64 address);

 private:
  struct Entry {
    Place place;
    Bytes elf;
    std::shared_ptr<const object::CodeObject> code;
  };

  std::mutex mutex_;
  std::map<u64, Entry> entries_;  // by address
};

}  // namespace lanewise::driver
