#pragma once

#include <algorithm>

#include "check/context.h"

namespace lanewise::check {

/// A check that depends on nothing but the instructions that a wave has run. `Rules` has
/// - `State`, what it remembers of them, which can be compared;
/// - `bool prepare(site)`, false if it need not see the site;
/// - `bool advance(state, site, event)`, false if something may be wrong, which it reports unless `event` is null.
template <class Rules>
class AlongPath final : public Check {
 public:
  explicit AlongPath(Context& context) : rules_(context) {}

  Interest prepare(const Site& site) override { return {.steps = rules_.prepare(site), .can_skip = true}; }
  void on_workgroup_start(const Group& group) override { std::ranges::fill(states_.waves(group), State{}); }
  void on_step(const Event& event) override { rules_.advance(states_[event.wave_slot], event.site, &event); }
  std::unique_ptr<BlockSummary> summarise(Sites block) override { return std::make_unique<Outcomes>(*this, block); }

 private:
  using State = typename Rules::State;

  /// What a block has made of the last few states that waves entered it with.
  class Outcomes final : public BlockSummary {
   public:
    Outcomes(AlongPath& check, Sites block) : check_(check), block_(block) {}

    bool is_clean(const SiteEvent& entry) override {
      const State& state = check_.states_[entry.wave_slot];
      for (const Outcome& outcome : known_) {
        current_ = &outcome;
        if (outcome.before == state) return outcome.is_clean;
      }
      Outcome outcome{state, state};
      for (const Site* site : block_) outcome.is_clean &= check_.rules_.advance(outcome.after, *site, nullptr);
      outcome.changes = !(outcome.after == state);
      if (known_.size() == kRemembered) known_.erase(known_.begin());
      current_ = &known_.emplace_back(std::move(outcome));
      return current_->is_clean;
    }

    void apply(const SiteEvent& entry) override {
      if (current_->changes) check_.states_[entry.wave_slot] = current_->after;
    }

   private:
    static constexpr std::size_t kRemembered = 8;

    struct Outcome {
      State before, after;
      bool is_clean = true, changes = true;
    };

    AlongPath& check_;
    Sites block_;
    std::vector<Outcome> known_;
    const Outcome* current_ = nullptr;
  };

  Rules rules_;
  Slots<State> states_;
};

}  // namespace lanewise::check
