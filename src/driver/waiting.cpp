#include "driver/waiting.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace lanewise::driver {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using std::chrono::steady_clock;

// Waking a thread costs more than a whole small launch, so a queue stays up this long for the next one.
constexpr nanoseconds kSpin = 100us;
constexpr nanoseconds kShortestSleep = 100us, kLongestSleep = 1s;

}  // namespace

void Waiting::until(const std::function<bool()>& ready) {
  if (ready()) return;
  const auto start = steady_clock::now();
  while (steady_clock::now() - start < kSpin) {
    std::this_thread::yield();
    if (ready()) return;
  }

  Sleeper sleeper{ready};
  std::unique_lock lock(mutex_);
  sleepers_.push_back(&sleeper);
  while (!ready()) {
    const nanoseconds patience = vigils_ ? 0ns : (steady_clock::now() - start) / 8;
    sleeper.wake.wait_for(lock, std::clamp(patience, kShortestSleep, kLongestSleep));
  }
  std::erase(sleepers_, &sleeper);
}

void Waiting::poke() {
  const std::lock_guard lock(mutex_);
  for (Sleeper* sleeper : sleepers_) {
    if (sleeper->ready()) sleeper->wake.notify_one();
  }
}

Waiting::Vigil::Vigil(Waiting& waiting) : waiting_(waiting) {
  const std::lock_guard lock(waiting.mutex_);
  if (waiting.vigils_++ > 0) return;
  for (Sleeper* sleeper : waiting.sleepers_) sleeper->wake.notify_one();
}

}  // namespace lanewise::driver
