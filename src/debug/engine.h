#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/device.h"

namespace lanewise::debug {

/// A dispatch that can be left between two instructions and taken up again. It has a thread for its stack, but that
/// and the caller's never run at once.
class Engine {
 public:
  Engine(runtime::Device& device, runtime::Dispatch dispatch);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  /// Abandons the launch, if it has not ended.
  ~Engine();

  /// Runs until the dispatch's observer calls `pause`, or to its end. It throws what the dispatch throws.
  void resume();
  /// For the observer.
  void pause();
  /// Once the dispatch has returned. Its time leaves out the pauses.
  const std::optional<runtime::DispatchResult>& result() const { return result_; }
  /// How long it has run so far.
  double seconds() const { return seconds_; }

 private:
  struct Abandoned {};

  void give_turn(bool to_engine);
  void await_turn(bool as_engine);

  std::mutex mutex_;
  std::condition_variable turn_changed_;
  bool engines_turn_ = false, ended_ = false, abandoned_ = false;
  double seconds_ = 0;
  std::optional<runtime::DispatchResult> result_;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace lanewise::debug
