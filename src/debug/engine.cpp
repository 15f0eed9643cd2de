#include "debug/engine.h"

#include <chrono>
#include <utility>

namespace lanewise::debug {

Engine::Engine(runtime::Device& device, runtime::Dispatch dispatch)
    : thread_([this, &device, dispatch = std::move(dispatch)] {
        await_turn(true);
        try {
          if (!abandoned_) result_ = device.dispatch(dispatch);
        } catch (...) {
          if (!abandoned_) error_ = std::current_exception();
        }
        ended_ = true;
        give_turn(false);
      }) {}

Engine::~Engine() {
  abandoned_ = true;
  give_turn(true);
}

void Engine::give_turn(bool to_engine) {
  const std::lock_guard lock(mutex_);
  engines_turn_ = to_engine;
  turn_changed_.notify_one();
}

void Engine::await_turn(bool as_engine) {
  std::unique_lock lock(mutex_);
  turn_changed_.wait(lock, [&] { return engines_turn_ == as_engine; });
}

void Engine::resume() {
  if (ended_) return;
  const auto start = std::chrono::steady_clock::now();
  give_turn(true);
  await_turn(false);
  seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (result_) result_->execute_seconds = std::max(0.0, seconds_ - result_->compile_seconds);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Engine::pause() {
  give_turn(false);
  await_turn(true);
  if (abandoned_) throw Abandoned{};
}

}  // namespace lanewise::debug
