#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "base/types.h"

namespace lanewise::driver {

/// Puts off the freeing of the latest allocations, since the runtime would give their addresses out again at once.
class Quarantine {
 public:
  /// Calls `free` later, or now if the allocation is too large.
  void hold(u64 bytes, std::function<void()> free);
  /// For when memory runs short. False if it held nothing.
  bool free_all() { return shrink_to(0); }
  /// For when the runtime has shut down, and freed everything itself.
  void forget();

 private:
  struct Held {
    u64 bytes;
    std::function<void()> free;
  };

  bool shrink_to(u64 bytes);

  std::mutex mutex_;
  std::deque<Held> held_;
  u64 bytes_ = 0;
};

}  // namespace lanewise::driver
