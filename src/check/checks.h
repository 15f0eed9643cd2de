#pragma once

// Each check is defined in the file of its name. One that the target has no use for is null.

#include <memory>
#include <vector>

#include "check/context.h"

namespace lanewise::check {

std::unique_ptr<Check> check_bounds(Context& context);
std::unique_ptr<Check> check_waits(Context& context);
std::unique_ptr<Check> check_copies_from_lds(Context& context);
std::unique_ptr<Check> check_wait_states(Context& context);
std::unique_ptr<Check> check_scalar_waits(Context& context);
std::unique_ptr<Check> check_rdna1_errata(Context& context);
std::unique_ptr<Check> check_rdna3_errata(Context& context);
std::unique_ptr<Check> check_mask_writes(Context& context);
std::unique_ptr<Check> check_clauses(Context& context);
std::unique_ptr<Check> check_uninitialised(Context& context);
std::unique_ptr<Check> check_nans(Context& context);
std::unique_ptr<Check> check_races(Context& context);
std::unique_ptr<Check> check_barriers(Context& context);
std::unique_ptr<Check> check_deadlock(Context& context);
std::unique_ptr<Check> check_matrix_lanes(Context& context);
std::unique_ptr<Check> record_footprint(Context& context);

/// Reports nothing, but sets Context::uses_raced_value. It shares a file with check_uninitialised.
std::unique_ptr<Check> follow_raced_values(Context& context, const RacedWords& words);

/// The lanes of an access that run past the workgroup's LDS. There are none if they all give one round address that is
/// far beyond any LDS: the hardware then reads zero and drops writes, and Tensile clears its accumulators that way.
LaneMask lanes_beyond_lds(const Context& context, const Event& event, const Access& access);

/// Those that can find something that the user wants, or a fault.
inline std::vector<std::unique_ptr<Check>> make_checks(Context& context, const Filter& filter) {
  std::vector<std::unique_ptr<Check>> checks;
  using enum Kind;
  const auto add = [&](auto make, auto... kinds) {
    if (auto check = (filter.wants(kinds) || ...) ? make(context) : nullptr) checks.push_back(std::move(check));
  };
  checks.push_back(check_bounds(context));
  add(check_waits, missing_wait);
  if (!context.screens) add(check_copies_from_lds, missing_wait);
  add(check_wait_states, missing_nop);
  add(check_scalar_waits, missing_nop);
  add(check_rdna1_errata, missing_nop);
  add(check_rdna3_errata, missing_nop);
  add(check_mask_writes, missing_nop);
  add(check_clauses, missing_nop);
  if (!context.screens) add(check_races, lds_race, global_race, missing_wait);
  add(check_uninitialised, uninitialised_read, inactive_lane, out_of_bounds);
  add(check_nans, nan);
  add(check_barriers, barrier_divergence);
  add(check_matrix_lanes, wmma_lane_mismatch);
  if (context.launch.footprint) checks.push_back(record_footprint(context));
  checks.push_back(check_deadlock(context));
  return checks;
}

}  // namespace lanewise::check
