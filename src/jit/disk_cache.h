#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "jit/host.h"
#include "jit/region.h"

namespace lanewise::jit {

/// Compiled regions on disk, for later runs. Any number of processes may share it. It never fails: what cannot be
/// read, or is damaged, is a miss, and what cannot be written is not kept.
class DiskCache {
 public:
  static constexpr u64 kDefaultBytes = 256 << 20;

  /// In LANEWISE_CACHE_DIR, else in the user's cache folder.
  DiskCache();
  DiskCache(std::filesystem::path folder, u64 most_bytes);

  /// A digest of all that a region's host code depends on, this build of lanewise included.
  static std::string key(const Region& region, const semantics::Context& context, const Assumptions& assumptions,
                         const Host& host);

  std::optional<std::string> find(const std::string& key) const;
  void keep(const std::string& key, std::string_view object) const;

 private:
  void trim(const std::filesystem::path& shelf) const;

  std::filesystem::path folder_;  // empty if there is none
  u64 most_bytes_;
};

}  // namespace lanewise::jit
