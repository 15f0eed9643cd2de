#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "ir/registers.h"

namespace lanewise::trace {

/// How to read bits.
struct Type {
  enum class Kind : u8 {
    unknown,  // whatever it looks like: a small number, an address, a float (with an "f" after it) or bits
    bits,     // a small number, or else hexadecimal
    hex,
    binary,
    mask,
    address,
    natural,
    integer,
    real,
    bfloat,
  };

  Kind kind = Kind::unknown;
  u8 bytes = 0;  // of an element; zero for all there is

  bool is_float() const { return kind == Kind::real || kind == Kind::bfloat; }
  bool operator==(const Type&) const = default;

  /// "f32" as on the command line, or "unsigned int" and "float4" as in source; a vector gives its element's type.
  static std::optional<Type> parse(std::string_view name);
};

/// One number for the wave, or one for each lane.
struct Values {
  Type type;
  u32 bytes = 4;       // at most 8. Narrower elements are packed, the first lowest
  LaneMask lanes = 0;  // those that count, if it is varying
  bool varying = false;
  std::array<u64, ir::kMaxLanes> bits{};

  u64 operator[](u32 lane) const { return bits[varying ? lane : 0]; }
};

/// One or two registers. A vector register has the lanes given.
Values read_registers(const ir::Registers& registers, bool vector, u32 first, u32 count, LaneMask lanes);

i64 sign_extend(u64 bits, u32 bytes);
double to_double(u64 bits, Type type);
/// Rounds to nearest.
u64 from_double(double value, Type type);

/// A number in a type of known size. An address or a mask comes out in hexadecimal.
std::string number_text(u64 bits, Type type);

}  // namespace lanewise::trace
