#include "check/addresses.h"

#include <algorithm>
#include <bit>
#include <cstring>

// The loader picks a clone before a sanitizer is ready.
#if defined(__x86_64__) && !__has_feature(thread_sanitizer) && !__has_feature(address_sanitizer)
#define FOR_THIS_HOST [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define FOR_THIS_HOST
#endif

namespace lanewise::check {
namespace {

constexpr u32 kOctet = 8;
using Octet = u64 __attribute__((ext_vector_type(kOctet)));
using OctetMask = bool __attribute__((ext_vector_type(kOctet)));

FOR_THIS_HOST Extent measure(const u64* addresses, u32 count, LaneMask lanes, u32 bytes) {
  const u32 leader = std::countr_zero(lanes);
  const u64 first = addresses[leader];
  Octet lowest = first, highest = first, strays = 0;
  Octet in_order = (Octet{0, 1, 2, 3, 4, 5, 6, 7} - leader) * bytes + first;
  for (u32 lane = 0; lane < count; lane += kOctet, in_order += u64{kOctet} * bytes) {
    Octet some;
    std::memcpy(&some, addresses + lane, sizeof some);
    const Octet active = -__builtin_convertvector(__builtin_bit_cast(OctetMask, static_cast<u8>(lanes >> lane)), Octet);
    strays |= (some ^ in_order) & active;
    some = (some & active) | (first & ~active);
    lowest = __builtin_elementwise_min(lowest, some);
    highest = __builtin_elementwise_max(highest, some);
  }
  const u64 least = __builtin_reduce_min(lowest), most = __builtin_reduce_max(highest);
  const bool has_no_gap = ((lanes >> leader) & ((lanes >> leader) + 1)) == 0;
  return {{least, __builtin_elementwise_add_sat(most, u64{bytes})},
          least == most || (has_no_gap && __builtin_reduce_or(strays) == 0)};
}

FOR_THIS_HOST LaneMask compare_neighbours(const u64* addresses, u32 count, LaneMask lanes) {
  LaneMask beside = 0, above = 0;
  Octet last = 0, before_last = 0;
  for (u32 lane = 0; lane < count; lane += kOctet) {
    Octet some;
    std::memcpy(&some, addresses + lane, sizeof some);
    const Octet shifted = __builtin_shufflevector(last, some, 7, 8, 9, 10, 11, 12, 13, 14);
    beside |= LaneMask{__builtin_bit_cast(u8, __builtin_convertvector(some == shifted, OctetMask))} << lane;
    above |= LaneMask{__builtin_bit_cast(u8, __builtin_convertvector(some == before_last, OctetMask))} << lane;
    before_last = last;
    last = some;
  }
  return lanes & ((beside & lanes << 1) | (above & lanes << 16));
}

}  // namespace

Extent extent_of(const u64* addresses, u32 count, LaneMask lanes, u32 bytes) {
  if (!std::has_single_bit(lanes)) return measure(addresses, count, lanes, bytes);
  const u64 only = addresses[std::countr_zero(lanes)];
  return {{only, __builtin_elementwise_add_sat(only, u64{bytes})}, true};
}

LaneMask find_repeats(const u64* addresses, u32 count, LaneMask lanes) {
  return std::has_single_bit(lanes) ? 0 : compare_neighbours(addresses, count, lanes);
}

}  // namespace lanewise::check
