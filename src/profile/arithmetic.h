#pragma once

#include <string_view>
#include <vector>

#include "isa/instruction.h"
#include "target/target.h"

namespace lanewise::profile {

/// Of an operation's inputs.
enum class Precision : u8 { f64, f32, xf32, f16, bf16, f8, f6f4, i8, i4, i32, i64, none };
inline constexpr u32 kPrecisions = 12;

/// As in the names of counters: "F32".
std::string_view name(Precision precision);
constexpr bool is_float(Precision precision) { return precision <= Precision::f6f4; }

/// The arithmetic of one vector or matrix operation.
struct Arithmetic {
  enum class Kind : u8 { other, add, multiply, fma, transcendental, dot, convert, integer, matrix };

  Kind kind = Kind::other;
  Precision precision = Precision::none;
  /// In each active lane, or in all for a matrix. A multiply-add is two; moves, comparisons and conversions are none.
  u32 operations = 0;
};

/// One for a vector-ALU instruction, two for VOPD, and none for any other.
std::vector<Arithmetic> arithmetic_of(const isa::Instruction& instruction, const target::Target& target);

/// Dense operations in a cycle of one compute unit. Zero where there is no such matrix instruction.
u32 matrix_peak(Precision precision, target::Isa isa);

}  // namespace lanewise::profile
