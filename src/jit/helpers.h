#pragma once

// What compiled code calls. Each takes the number of its node's Site.

#include <string_view>

#include "jit/region.h"

namespace lanewise::jit {

inline constexpr u32 kMaxSliceLanes = 16;

/// What compiled code and helpers pass each other.
struct Frame {
  // A slice whose access failed its quick checks. Its addresses are base + scale * (high, low).
  alignas(64) u32 low[kMaxSliceLanes];
  alignas(64) u32 high[kMaxSliceLanes];
  alignas(64) u32 words[4][kMaxSliceLanes];  // a scalar load's words run on through all four
  u64 base, scale;

  // An operation on the whole wave: the result's two rows, then each argument's. A scalar or a mask is in its row's
  // first word, like the first lane's value.
  u32* rows[14];

  machine::Wave* wave;
  machine::Core* core;
  const Region* region;
};

/// A slice's access, by way of machine::Port. `lanes` has the mask, and above its 16 bits the first lane.
inline constexpr std::string_view kSliceHelper = "lanewise_slice";
void slice_helper(Frame* frame, u32 site, u32 lanes, u32 window);

/// A scalar load from `frame->base`.
inline constexpr std::string_view kScalarLoadHelper = "lanewise_scalar_load";
void scalar_load_helper(Frame* frame, u32 site, u32 unused, u32 window);

/// Any node that runs before a loop and is not compiled inline.
inline constexpr std::string_view kWaveHelper = "lanewise_wave";
void wave_helper(Frame* frame, u32 site, u32 unused, u32 window);

/// The address of a helper, or of a C library function that LLVM may call. Null if there is none.
const void* find_helper(std::string_view name);

}  // namespace lanewise::jit
