#pragma once

#include "capture/capture.h"
#include "report/json.h"

namespace lanewise::capture {

inline constexpr std::size_t kMaxUninitialisedRanges = 1 << 16;

/// All but the code object and the memory's bytes.
report::Json manifest_of(const Capture& capture);

/// The reverse. Throws InputError, which gives only the cause, if it contradicts itself.
Capture from_manifest(const report::Json& manifest);

}  // namespace lanewise::capture
