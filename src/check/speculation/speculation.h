#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "check/checker.h"
#include "check/speculation/guard.h"

namespace lanewise::check {

/// How a launch is tried. Each attempt that is undone leaves it one step slower.
struct Attempt {
  enum class Order : u8 {
    on_every_core,
    in_order,  // on one thread, so it stands even if it has errors
    for_good,  // with no Speculation
  };

  Order order = Order::on_every_core;
  bool screens = true;
};

/// One attempt at a launch, with a Checker for each thread. If it cannot vouch for giving what one Checker would that
/// stepped every instruction in order, it puts memory back as it was. docs/checker.md has the design.
class Speculation final : public machine::Observer {
 public:
  /// Whether the launch may be tried this way.
  static bool suits(const launch::Launch& launch, const Filter& filter);

  Speculation(const launch::Launch& launch, const Filter& filter, EarlierInfinities& infinities, Attempt& attempt)
      : launch_(launch),
        filter_(filter),
        infinities_(infinities),
        attempt_(attempt),
        shared_(attempt.order == Attempt::Order::in_order) {}

  /// Nothing if the launch has been undone. The attempt then says what to try next.
  std::optional<runtime::DispatchResult> run();
  /// After a run that stands: the threads' checkers. The first has the findings of all.
  std::vector<std::unique_ptr<Checker>> take_checkers();

  bool has_one_for_each_thread() const override { return !shared_.is_in_order; }
  machine::Observer& for_this_thread() override;

 private:
  bool threads_have_met() const;
  void apply_atomics() const;
  void undo() const;
  /// Undoes the launch and runs it again, to learn whether its races can change its result.
  runtime::DispatchResult judge_races();

  const launch::Launch& launch_;
  const Filter& filter_;
  EarlierInfinities& infinities_;
  Attempt& attempt_;
  SharedMemoryState shared_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Checker>> checkers_;
};

}  // namespace lanewise::check
