#include "machine/fault.h"

namespace lanewise::machine {

std::string_view name(FaultKind kind) {
  switch (kind) {
    case FaultKind::out_of_bounds: return "out-of-bounds";
    case FaultKind::misaligned: return "misaligned";
    case FaultKind::use_after_free: return "use-after-free";
    case FaultKind::illegal_instruction: return "illegal-instruction";
    case FaultKind::unsupported_instruction: return "unsupported-instruction";
    case FaultKind::trap: return "trap";
    case FaultKind::deadlock: return "deadlock";
    case FaultKind::timeout: return "timeout";
    case FaultKind::interrupted: return "interrupted";
  }
  return {};
}

}  // namespace lanewise::machine
