#pragma once

// What compiled code calls. Each takes the number of its node's Site.

#include <string_view>

#include "jit/region.h"

namespace lanewise::jit {

inline constexpr u32 kMaxSliceLanes = 16;

/// Where a slice's lanes go, if its quick checks have failed.
struct SliceAddresses {
  alignas(64) u32 low[kMaxSliceLanes];
  alignas(64) u32 high[kMaxSliceLanes];
  u64 base, scale;  // in a space with wide addresses, a lane's is base + scale * (high, low)
  u32 window, mask, first_lane;
};

/// What compiled code and helpers pass each other.
struct Frame {
  SliceAddresses addresses;
  alignas(64) u32 words[4][kMaxSliceLanes];  // a slice's data; a scalar load's runs on through all four
  u64 address, bytes;                        // of a scalar load or a span
  std::byte* located;

  // An operation on the whole wave: the result's two rows, then each argument's. A scalar or a mask is in its row's
  // first word, like the first lane's value.
  u32* rows[14];

  machine::Wave* wave;
  machine::Core* core;
  const Region* region;
};

/// A slice's access, by way of machine::Port.
inline constexpr std::string_view kSliceHelper = "lanewise_slice";
void slice_helper(Frame* frame, u32 site, const SliceAddresses* addresses);

/// A scalar load from `frame->address`.
inline constexpr std::string_view kScalarLoadHelper = "lanewise_scalar_load";
void scalar_load_helper(Frame* frame, u32 site, u64 window);

/// Finds a span that its window does not hold. If none can, `frame->located` is null.
inline constexpr std::string_view kLocateHelper = "lanewise_locate";
void locate_helper(Frame* frame, u32 site, u64 window);

/// Any node that runs before a loop and is not compiled inline.
inline constexpr std::string_view kWaveHelper = "lanewise_wave";
void wave_helper(Frame* frame, u32 site, u64 window);

/// The address of a helper, or of a C library function that LLVM may call. Null if there is none.
const void* find_helper(std::string_view name);

}  // namespace lanewise::jit
