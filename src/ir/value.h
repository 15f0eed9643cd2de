#pragma once

#include <concepts>
#include <optional>

#include "ir/program.h"

namespace lanewise::ir {

class Builder;

/// A node under construction. The same operators serve scalars and lane vectors: a result varies if an argument does.
struct Value {
  Builder* builder = nullptr;
  Id id = kNone;

  explicit operator bool() const { return builder != nullptr; }
  Type type() const;
  bool varying() const;
  std::optional<u64> known() const;  // if it is a constant
};

/// A value, or a C++ number that takes the type of the values beside it. Integers give their bits (sign-extended);
/// `float` and `double` give the bits of that number as f32 or f64.
struct Arg {
  Arg(Value v) : value(v) {}
  Arg(std::integral auto n) : bits(static_cast<u64>(n)) {}
  Arg(std::floating_point auto x) : real(x) {}

  Value value;
  u64 bits = 0;
  std::optional<double> real;
};

// Integers, b32 or b64, wrapping. The bitwise ones also take b1.
Value operator+(Arg a, Arg b);
Value operator-(Arg a, Arg b);
Value operator*(Arg a, Arg b);
Value operator&(Arg a, Arg b);
Value operator|(Arg a, Arg b);
Value operator^(Arg a, Arg b);
Value operator~(Value a);
Value operator-(Value a);
Value mul_high_unsigned(Arg a, Arg b);  // b32 only
Value mul_high_signed(Arg a, Arg b);
Value min_unsigned(Arg a, Arg b);
Value min_signed(Arg a, Arg b);
Value max_unsigned(Arg a, Arg b);
Value max_signed(Arg a, Arg b);

// The count is b32, taken modulo the width of `a`. A number on the left is b32.
Value operator<<(Arg a, Arg count);
Value operator>>(Arg a, Arg count);
Value shift_right_signed(Arg a, Arg count);

// Of b32, giving b32. Zero has 32 leading and 32 trailing zeros.
Value count_ones(Value a);
Value leading_zeros(Value a);
Value trailing_zeros(Value a);
Value reverse_bits(Value a);

// Comparisons give b1. The operators are unsigned.
Value eq(Arg a, Arg b);
Value ne(Arg a, Arg b);
Value operator<(Arg a, Arg b);
Value operator>(Arg a, Arg b);
Value operator<=(Arg a, Arg b);
Value operator>=(Arg a, Arg b);
Value less_signed(Arg a, Arg b);
/// Two numbers give b32.
Value select(Value condition, Arg if_true, Arg if_false);

// Between widths.
Value low(Value b64);
Value high(Value b64);
Value pack(Arg low, Arg high);
Value zero_extend(Value b32);
Value sign_extend(Value b32);
Value to_b32(Value b1);  // 0 or 1
/// Bits `lowest` and up of a b32 or b64, in the same type.
Value field(Value a, u32 lowest, u32 count);
Value signed_field(Value a, u32 lowest, u32 count);
/// `a` with those bits replaced by the lowest of `bits`.
Value with_field(Value a, u32 lowest, u32 count, Arg bits);

// IEEE 754 on f32 or f64: rounding to nearest even, denormals kept. A NaN result is the first NaN argument, made quiet;
// with no such argument it is the default NaN, which has its sign set (0xffc00000).
Value fadd(Arg a, Arg b);
Value fsub(Arg a, Arg b);
Value fmul(Arg a, Arg b);
Value fdiv(Arg a, Arg b);
Value fma(Arg a, Arg b, Arg c);
Value fsqrt(Value a);
Value floor(Value a);
Value ceil(Value a);
Value trunc(Value a);
Value round_even(Value a);
Value fequal(Arg a, Arg b);  // these three are false for a NaN
Value fless(Arg a, Arg b);
Value fless_equal(Arg a, Arg b);
Value unordered(Arg a, Arg b);
Value is_nan(Value a);
Value fabs(Value a);  // these two only touch the sign bit
Value fneg(Value a);

// Conversions round to nearest even. A NaN is made quiet, and keeps its sign and the top of its payload.
Value f32_from_f16(Value a);  // ignores the high half
Value f16_from_f32(Value a);  // the high half is zero
Value f64_from_f32(Value a);
Value f32_from_f64(Value a);
Value f32_from_i32(Value a);
Value f32_from_u32(Value a);
Value f64_from_i32(Value a);
Value f64_from_u32(Value a);
Value i32_from_float(Value a);  // of f32 or f64: truncates and saturates; a NaN gives zero
Value u32_from_float(Value a);

}  // namespace lanewise::ir
