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

  Interest prepare(const Site& site) override { return {.steps = rules_.prepare(site)}; }
  void on_workgroup_start(const Group& group) override { std::ranges::fill(states_.waves(group), State{}); }
  void on_step(const Event& event) override { rules_.advance(states_[event.wave_slot], event.site, &event); }
  std::unique_ptr<Shortcut> shortcut(Sites stretch) override { return std::make_unique<Outcomes>(*this, stretch); }

 private:
  using State = typename Rules::State;

  /// What a stretch has made of the last few states that waves entered it with.
  class Outcomes final : public Shortcut {
   public:
    Outcomes(AlongPath& check, Sites stretch) : check_(check), stretch_(stretch) {}

    bool is_open(const Passage& passage) override {
      const State& state = check_.states_[passage.wave_slot];
      for (const Outcome& outcome : known_) {
        if (outcome.before == state) return (current_ = &outcome)->is_clean;
      }
      Outcome outcome{state, state};
      for (const Site* site : stretch_) outcome.is_clean &= check_.rules_.advance(outcome.after, *site, nullptr);
      outcome.changes = !(outcome.after == state);
      if (known_.size() == kRemembered) known_.erase(known_.begin());
      return (current_ = &known_.emplace_back(std::move(outcome)))->is_clean;
    }

    void take(const Passage& passage) override {
      if (current_->changes) check_.states_[passage.wave_slot] = current_->after;
    }

   private:
    static constexpr std::size_t kRemembered = 8;

    struct Outcome {
      State before, after;
      bool is_clean = true, changes = true;
    };

    AlongPath& check_;
    Sites stretch_;
    std::vector<Outcome> known_;
    const Outcome* current_ = nullptr;
  };

  Rules rules_;
  Slots<State> states_;
};

}  // namespace lanewise::check
