#pragma once

#include <array>
#include <unordered_map>

#include "machine/memory.h"

namespace lanewise::check {

/// What a check keeps for each page of memory that has been touched. The last few, by a hash, are quick to find.
template <class T, u32 kRecentBits = 7>
class PageMap {
 public:
  /// `make` gives the first value for a page, from its address.
  template <class Make>
  [[gnu::always_inline]] T& at(u64 address, Make make) {
    const u64 page = address / machine::kPageBytes;
    Recent& recent = recent_[page * 0x9e37'79b9'7f4a'7c15 >> (64 - kRecentBits)];
    if (recent.page != page) [[unlikely]]
      recent = {page, &find(page, make)};
    return *recent.value;
  }

  /// Calls `visit(address, value)` for each page, in no order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [page, value] : pages_) visit(page * machine::kPageBytes, value);
  }

 private:
  struct Recent {
    u64 page = ~u64{0};
    T* value = nullptr;
  };

  template <class Make>
  [[gnu::noinline]] T& find(u64 page, Make make) {
    const auto known = pages_.find(page);
    return (known != pages_.end() ? known : pages_.emplace(page, make(page * machine::kPageBytes)).first)->second;
  }

  std::array<Recent, 1 << kRecentBits> recent_;
  std::unordered_map<u64, T> pages_;
};

}  // namespace lanewise::check
