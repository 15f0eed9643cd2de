#pragma once

// What can be said of an access's addresses as a whole, so that a check need not look at each lane.

#include "machine/block_observer.h"

namespace lanewise::check {

using machine::ByteRange;

/// All its bytes lie in the range.
struct Extent : ByteRange {
  /// It has every one of them. Lanes that have addresses cover them once each and in order, or all have one address.
  bool is_dense = false;
};

/// `addresses` has `count` of them, a multiple of 32. Only those of `lanes` matter, of which there is at least one.
Extent extent_of(const u64* addresses, u32 count, LaneMask lanes, u32 bytes);

/// Lanes with the address of the one before, or of the one 16 before, as the rows and columns of a tile mostly have.
LaneMask find_repeats(const u64* addresses, u32 count, LaneMask lanes);

}  // namespace lanewise::check
