#include "driver/quarantine.h"

#include <algorithm>
#include <vector>

namespace lanewise::driver {
namespace {

constexpr u64 kMostBytes = 64 << 20;
constexpr u64 kLeastCharge = 64 << 10;  // which bounds their number

}  // namespace

void Quarantine::hold(u64 bytes, std::function<void()> free) {
  if (bytes > kMostBytes) return free();
  {
    const std::lock_guard lock(mutex_);
    bytes_ += held_.emplace_back(Held{std::max(bytes, kLeastCharge), std::move(free)}).bytes;
  }
  shrink_to(kMostBytes);
}

bool Quarantine::shrink_to(u64 bytes) {
  std::vector<Held> oldest;
  {
    const std::lock_guard lock(mutex_);
    for (; bytes_ > bytes; held_.pop_front()) bytes_ -= oldest.emplace_back(std::move(held_.front())).bytes;
  }
  for (const Held& each : oldest) each.free();
  return !oldest.empty();
}

void Quarantine::forget() {
  const std::lock_guard lock(mutex_);
  held_.clear();
  bytes_ = 0;
}

}  // namespace lanewise::driver
