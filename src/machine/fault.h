#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"

namespace lanewise::machine {

enum class FaultKind : u8 {
  out_of_bounds,
  misaligned,
  use_after_free,
  illegal_instruction,
  unsupported_instruction,
  trap,
  deadlock,
  timeout,
  interrupted,  // by whoever launched
};

/// As in reports: "out-of-bounds".
std::string_view name(FaultKind kind);

/// Where a wave is.
struct Place {
  u64 pc = 0;  // a device address
  std::string instruction;
  Dim3 workgroup{0, 0, 0};
  u32 wave = 0;  // within the workgroup
  LaneMask lanes = 0;
};

/// What stopped a launch.
struct Fault {
  FaultKind kind;
  std::string message;  // a whole sentence without the place: for memory, it names the nearest buffer
  Place place;
  u64 address = 0;             // of a memory fault, in its first lane; of a trap, its id
  std::vector<Place> related;  // of a deadlock or a time-out: where other waves stand
};

}  // namespace lanewise::machine
