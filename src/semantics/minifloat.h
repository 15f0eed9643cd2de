#pragma once

#include "base/types.h"

namespace lanewise::semantics {

/// A floating-point format narrower than f32. Every value of one is exact as a double, and as a float.
struct Minifloat {
  enum class Specials : u8 {
    ieee,          // the highest exponent holds infinities and NaNs
    top_nan,       // no infinity; all ones, with either sign, is NaN
    negative_nan,  // no infinity and no negative zero, whose code is the only NaN
    none,          // every code is a number
  };

  u8 exponent_bits, mantissa_bits, bias;
  Specials specials;

  constexpr u32 bits() const { return 1 + exponent_bits + mantissa_bits; }
  constexpr u32 sign_bit() const { return 1u << (bits() - 1); }
  bool operator==(const Minifloat&) const = default;

  /// Ignores the bits above the format's.
  double decode(u32 code) const;
  /// Rounds to nearest even. What is too large, infinity included, gives the largest number with `saturate` or where
  /// the format has nothing else; otherwise infinity or, lacking that, NaN.
  u32 encode(double value, bool saturate = false) const;
  /// The same, but adds `random` / 2^32 of a unit in the last place to the magnitude, and then truncates.
  u32 encode_stochastic(double value, u32 random, bool saturate = false) const;
  u32 encode_toward_zero(double value) const;
};

inline constexpr Minifloat kF16{5, 10, 15, Minifloat::Specials::ieee};
inline constexpr Minifloat kBf16{8, 7, 127, Minifloat::Specials::ieee};
// The Open Compute Project's formats, of CDNA 4 and RDNA 4.
inline constexpr Minifloat kFp8{4, 3, 7, Minifloat::Specials::top_nan};
inline constexpr Minifloat kBf8{5, 2, 15, Minifloat::Specials::ieee};
inline constexpr Minifloat kFp6{2, 3, 1, Minifloat::Specials::none};
inline constexpr Minifloat kBf6{3, 2, 3, Minifloat::Specials::none};
inline constexpr Minifloat kFp4{2, 1, 1, Minifloat::Specials::none};
// What CDNA 3 means by fp8 and bf8.
inline constexpr Minifloat kFp8Fnuz{4, 3, 8, Minifloat::Specials::negative_nan};
inline constexpr Minifloat kBf8Fnuz{5, 2, 16, Minifloat::Specials::negative_nan};

/// A format as 16 bits, for the constant of an ir::LaneFunction, and back.
constexpr u32 to_constant(Minifloat f) {
  return f.exponent_bits | f.mantissa_bits << 4 | static_cast<u32>(f.specials) << 14 |
         (f.bias - ((1u << (f.exponent_bits - 1)) - 1)) << 8;
}
constexpr Minifloat minifloat_from(u32 constant) {
  const u8 exponent_bits = bit_field(constant, 0, 4);
  return {exponent_bits, static_cast<u8>(bit_field(constant, 4, 4)),
          static_cast<u8>((1u << (exponent_bits - 1)) - 1 + bit_field(constant, 8, 6)),
          static_cast<Minifloat::Specials>(bit_field(constant, 14, 2))};
}

}  // namespace lanewise::semantics
