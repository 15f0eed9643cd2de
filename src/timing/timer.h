#pragma once

#include <memory>

#include "base/settings.h"
#include "runtime/device.h"
#include "timing/options.h"
#include "timing/result.h"

namespace lanewise::timing {

/// Times one launch: make it, run `dispatch`, then call `finish`.
class Timer {
 public:
  /// Makes `dispatch` record its waves here, and count executions.
  Timer(runtime::Device& device, runtime::Dispatch& dispatch, const Options& options);
  ~Timer();

  /// For a launch that did not fault. Throws Unsupported if its record outgrew the host's memory.
  Result finish(const runtime::DispatchResult& run);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// From --exact, --clock-mhz and --cache-state. Throws InputError.
Options options_from(const Settings& settings);

}  // namespace lanewise::timing
