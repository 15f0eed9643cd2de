#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "launch/execute.h"
#include "profile/arithmetic.h"
#include "target/occupancy.h"
#include "timing/card.h"
#include "timing/result.h"

namespace lanewise::profile {

/// An instruction that ran, with its place in the source and what it computes.
struct Site : timing::InstructionTiming {
  enum class Access : u8 { none, load, store, atomic };

  u64 pc = 0;  // in the code object
  std::optional<SourceLine> source;
  std::vector<Arithmetic> arithmetic;
  Access access = Access::none;
  bool scratch = false;  // it reaches private memory
  bool returns = false;  // it is an atomic that gives back what memory held
  double count = 0;      // `executions`, to calculate with
  /// The wave cycles that it is to blame for: its own issue and queueing, and others' waits for its result.
  double cost = 0;

  bool is_vector_alu() const { return unit <= timing::Unit::matrix; }
};

/// All that is known of one timed launch. Each part of the report is a function of it.
struct Profile {
  Profile(const launch::Launch& launch, const timing::Options& options, timing::Result result);

  timing::Card card;
  timing::Result time;  // its instructions have moved to `sites`
  std::vector<Site> sites;
  target::Resources resources;
  u32 agprs = 0, spilled_vgprs = 0, scratch_bytes_per_lane = 0;
  bool snippet = false;  // then the resources are what every snippet gets, and not its own choice

  double sum(const std::function<double(const Site&)>& of) const;
  double sum(timing::Unit unit, double Site::* field) const;
  double stalls(timing::Cause cause) const;

  double nanoseconds() const { return time.seconds * 1e9; }
  /// Without the launch overhead.
  double running_cycles() const { return static_cast<double>(time.cycles - time.overhead_cycles); }
  /// So much in each cycle of each compute unit, as billions a second for the whole card at its top clock.
  double card_rate(double per_cu_cycle) const {
    return per_cu_cycle * card.gpu.compute_units * card.gpu.clock_mhz / 1000;
  }
  /// Operations in a cycle of one compute unit, from multiply-adds that each occupy a SIMD for `cycles`.
  double fma_rate(u32 cycles) const { return 2.0 * card.gpu.simds_per_cu * card.target.default_wave_size() / cycles; }
  /// What passes between L2 and the level below it.
  const timing::Traffic& fabric() const {
    return time.at(card.gpu.caches.infinity_bytes != 0 ? timing::Level::infinity : timing::Level::dram);
  }
};

/// Zero where there is no whole.
constexpr double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace lanewise::profile
