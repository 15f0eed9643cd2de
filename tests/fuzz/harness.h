#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "launch/execute.h"
#include "machine/observer.h"

namespace lanewise::fuzz {

/// What LLVMFuzzerTestOneInput returns. A dull input stays out of the corpus.
constexpr int kDone = 0, kDull = -1;

inline std::string_view text_of(const u8* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// lanewise may refuse any input, in one of its two ways. Any other exception ends the process, as a crash does.
bool attempt(const auto& work) {
  try {
    work();
    return true;
  } catch (const InputError&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

inline void require(bool holds, std::string_view otherwise) {
  if (holds) return;
  std::fputs(fmt::format("{}\n", otherwise).c_str(), stderr);
  std::abort();
}

/// Runs a launch an instruction at a time, and throws GivenUp if it goes on. Random code is free to loop for ever.
class StepLimit : public launch::Tool, public machine::Observer {
 public:
  struct GivenUp {};

  void begin(launch::Launch& launch) override { launch.dispatch.observer = this; }
  void before_step(machine::Wave& /*wave*/) override {
    if (--steps_left_ == 0) throw GivenUp{};
  }

 private:
  u32 steps_left_ = 500;
};

}  // namespace lanewise::fuzz
