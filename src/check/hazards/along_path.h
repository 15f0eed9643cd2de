#pragma once

#include <algorithm>
#include <deque>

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
  void on_workgroup_start(const Group& group) override {
    for (WaveState& wave : waves_.waves(group)) wave.known = &at_start_;
  }
  void on_step(const Event& event) override {
    WaveState& wave = waves_[event.wave_slot];
    if (const State* known = std::exchange(wave.known, nullptr)) wave.own = *known;
    rules_.advance(wave.own, event.site, &event);
  }
  std::unique_ptr<BlockSummary> summarise(Sites block) override { return std::make_unique<Outcomes>(*this, block); }

 private:
  using State = typename Rules::State;

  /// From block to block, a wave only points to a state that some wave has been in before.
  struct WaveState {
    const State* known = nullptr;
    State own;  // after a step
  };

  /// What a block has made of the states that waves entered it with.
  class Outcomes final : public BlockSummary {
   public:
    Outcomes(AlongPath& check, Sites block) : check_(check), block_(block) {}

    bool is_clean(const SiteEvent& entry) override {
      const WaveState& wave = check_.waves_[entry.wave_slot];
      for (const auto [before, after] : transitions_) {
        if (before == wave.known) return (after_ = after) != nullptr;
      }
      after_ = outcome_of(wave.known ? *wave.known : wave.own);
      if (wave.known && transitions_.size() < kMost) transitions_.emplace_back(wave.known, after_);
      return after_ != nullptr;
    }

    void apply(const SiteEvent& entry) override { check_.waves_[entry.wave_slot].known = after_; }

   private:
    static constexpr std::size_t kMost = 32;

    /// Null if the block is not clean, or has met too many states.
    [[gnu::noinline]] const State* outcome_of(const State& before) {
      for (const auto& [known, after] : outcomes_) {
        if (known == before) return after;
      }
      if (outcomes_.size() == kMost) return nullptr;
      State state = before;
      const auto advance = [&](const Site* site) { return check_.rules_.advance(state, *site, nullptr); };
      return outcomes_.emplace_back(before, std::ranges::all_of(block_, advance) ? keep(state) : nullptr).second;
    }

    const State* keep(const State& state) {
      if (state == check_.at_start_) return &check_.at_start_;
      for (const auto& [known, after] : outcomes_) {
        if (after && *after == state) return after;
      }
      return &check_.kept_.emplace_back(state);
    }

    AlongPath& check_;
    Sites block_;
    std::vector<std::pair<const State*, const State*>> transitions_;
    std::vector<std::pair<State, const State*>> outcomes_;
    const State* after_ = nullptr;
  };

  Rules rules_;
  const State at_start_{};
  std::deque<State> kept_;
  Slots<WaveState> waves_;
};

}  // namespace lanewise::check
