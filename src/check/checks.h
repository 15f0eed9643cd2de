#pragma once

// Each check is defined in the file of its name. One that the target has no use for is null.

#include <memory>

#include "check/context.h"

namespace lanewise::check {

std::unique_ptr<Check> check_bounds(Context& context);
std::unique_ptr<Check> check_waits(Context& context);
std::unique_ptr<Check> check_wait_states(Context& context);
std::unique_ptr<Check> check_scalar_waits(Context& context);
std::unique_ptr<Check> check_rdna1_errata(Context& context);
std::unique_ptr<Check> check_rdna3_errata(Context& context);
std::unique_ptr<Check> check_uninitialised(Context& context);
std::unique_ptr<Check> check_races(Context& context);
std::unique_ptr<Check> check_barriers(Context& context);
std::unique_ptr<Check> check_deadlock(Context& context);
std::unique_ptr<Check> check_matrix_lanes(Context& context);

}  // namespace lanewise::check
