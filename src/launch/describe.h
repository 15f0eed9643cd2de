#pragma once

#include "launch/input.h"

namespace lanewise::launch {

/// An entry of a report's "kernels": arguments, resources and occupancy. Uses --block and --dynamic-lds.
report::Json kernel_json(const Input& input, const KernelChoice& choice, const Settings& settings);

}  // namespace lanewise::launch
