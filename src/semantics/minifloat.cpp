#include "semantics/minifloat.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lanewise::semantics {
namespace {

using Specials = Minifloat::Specials;

constexpr u32 kDoubleMantissaBits = 52;

double power_of_two(int exponent) { return std::bit_cast<double>(u64(1023 + exponent) << kDoubleMantissaBits); }

u32 infinity_code(Minifloat f) { return low_bits(f.exponent_bits) << f.mantissa_bits; }

u32 largest_code(Minifloat f) {
  if (f.specials == Specials::ieee) return infinity_code(f) - 1;
  return f.sign_bit() - (f.specials == Specials::top_nan ? 2 : 1);
}

u32 nan_code(Minifloat f, u32 sign, double value) {
  if (f.specials == Specials::negative_nan) return f.sign_bit();
  if (f.specials != Specials::ieee) return sign | (f.sign_bit() - 1);
  const u32 payload = bit_field(std::bit_cast<u64>(value), kDoubleMantissaBits - f.mantissa_bits, f.mantissa_bits);
  return sign | infinity_code(f) | payload | 1u << (f.mantissa_bits - 1);
}

/// `round` takes the magnitude, in units of the last place, to a whole number.
template <class Round>
u32 encode_with(Minifloat f, double value, bool saturate, Round round) {
  const u32 sign = std::signbit(value) ? f.sign_bit() : 0;
  if (std::isnan(value)) return nan_code(f, sign, value);

  const double magnitude = std::min(std::fabs(value), 0x1p200);
  const int least = 1 - f.bias;
  const int exponent = std::max(static_cast<int>(std::bit_cast<u64>(magnitude) >> kDoubleMantissaBits) - 1023, least);
  // The leading one, and a carry out of the mantissa, add themselves to the exponent.
  const u32 code = ((exponent - least) << f.mantissa_bits) +
                   static_cast<u32>(round(magnitude * power_of_two(f.mantissa_bits - exponent)));

  if (code == 0 && f.specials == Specials::negative_nan) return 0;
  if (code <= largest_code(f)) return sign | code;
  if (saturate || f.specials == Specials::none) return sign | largest_code(f);
  return f.specials == Specials::ieee ? sign | infinity_code(f) : nan_code(f, sign, value);
}

}  // namespace

double Minifloat::decode(u32 code) const {
  const bool negative = code & sign_bit();
  const u32 magnitude = code & (sign_bit() - 1);
  const u32 exponent = magnitude >> mantissa_bits, mantissa = bit_field(code, 0, mantissa_bits);

  double value = 0;
  if (specials == Specials::negative_nan && negative && magnitude == 0) {
    value = NAN;
  } else if (magnitude <= largest_code(*this)) {
    const u32 significand = exponent == 0 ? mantissa : mantissa | 1u << mantissa_bits;
    value = significand * power_of_two(static_cast<int>(std::max(exponent, 1u)) - bias - mantissa_bits);
  } else if (specials == Specials::ieee) {
    value =
        std::bit_cast<double>(std::bit_cast<u64>(HUGE_VAL) | u64{mantissa} << (kDoubleMantissaBits - mantissa_bits));
  } else {
    value = NAN;
  }
  return negative ? -value : value;
}

u32 Minifloat::encode(double value, bool saturate) const {
  return encode_with(*this, value, saturate, [](double units) { return units + 0x1p52 - 0x1p52; });
}

u32 Minifloat::encode_stochastic(double value, u32 random, bool saturate) const {
  return encode_with(*this, value, saturate, [&](double units) { return units + random * 0x1p-32; });
}

u32 Minifloat::encode_toward_zero(double value) const {
  return encode_with(*this, value, std::isfinite(value), [](double units) { return units; });
}

}  // namespace lanewise::semantics
