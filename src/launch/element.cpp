#include "launch/element.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace lanewise::launch {
namespace {

using enum ElementType::Kind;

struct Row {
  std::string_view name;
  ElementType::Kind kind;
  u32 size;
  std::string_view numpy, declared;
  u32 fraction_bits = 0;
};
constexpr Row kTypes[] = {
    {"bool", boolean, 1, "b1", "bool"},
    {"i8", signed_integer, 1, "i1", "char|signed char"},
    {"u8", unsigned_integer, 1, "u1", "uchar|unsigned char"},
    {"i16", signed_integer, 2, "i2", "short"},
    {"u16", unsigned_integer, 2, "u2", "ushort|unsigned short"},
    {"i32", signed_integer, 4, "i4", "int"},
    {"u32", unsigned_integer, 4, "u4", "uint|unsigned int"},
    {"i64", signed_integer, 8, "i8", "long|long long"},
    {"u64", unsigned_integer, 8, "u8", "ulong|unsigned long|unsigned long long"},
    {"f16", real, 2, "f2", "half|_Float|__half", 10},
    {"bf16", real, 2, "u2", "__bf|__hip_bfloat|hip_bfloat", 7},
    {"f32", real, 4, "f4", "float", 23},
    {"f64", real, 8, "f8", "double", 52},
    {"c64", complex, 8, "c8"},
    {"c128", complex, 16, "c16"},
};

std::optional<ElementType> find_row(const auto& matches) {
  for (const Row& row : kTypes) {
    if (!matches(row)) continue;
    return ElementType{std::string(row.name), row.kind, row.size,
                       fmt::format("'{}{}'", row.size == 1 ? '|' : '<', row.numpy), row.fraction_bits};
  }
  return std::nullopt;
}

double decode_16(u32 bits, int fraction_bits) {
  const int top = (1 << (15 - fraction_bits)) - 1, exponent = bit_field(bits, fraction_bits, 15 - fraction_bits);
  const u32 fraction = bit_field(bits, 0, fraction_bits);
  const double finite =
      std::ldexp(fraction + (exponent ? 1 << fraction_bits : 0), std::max(exponent, 1) - top / 2 - fraction_bits);
  return std::copysign(exponent < top ? finite : fraction ? NAN : INFINITY, bits >> 15 ? -1 : 1);
}

u32 encode_16(double value, int fraction_bits) {
  const u32 sign = u32{std::signbit(value)} << 15, infinity = 0x7fff >> fraction_bits << fraction_bits;
  if (!std::isfinite(value)) return sign | infinity | u32{std::isnan(value)} << (fraction_bits - 1);
  const int least = 1 - static_cast<int>(infinity >> fraction_bits) / 2, exponent = std::max(std::ilogb(value), least);
  // A significand that rounds up to the next power of two carries into the exponent.
  const auto significand = static_cast<u32>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | std::min((static_cast<u32>(exponent - least) << fraction_bits) + significand, infinity);
}

}  // namespace

std::optional<ElementType> ElementType::find(std::string_view name) {
  return find_row([wanted = lower(trim(name))](const Row& row) { return row.name == wanted && row.kind != complex; });
}

std::optional<ElementType> ElementType::from_numpy(std::string_view code) {
  return find_row([&](const Row& row) { return row.numpy == code; });
}

std::optional<ElementType> ElementType::from_declaration(std::string_view declared) {
  std::string bare = replace_all(replace_all(declared, " const", ""), " volatile", "");
  if (bare.ends_with('*')) bare.pop_back();
  while (!bare.empty() && is_digit(bare.back())) bare.pop_back();
  return find_row([&](const Row& row) {
    return !bare.empty() && fmt::format("|{}|", row.declared).find("|" + bare + "|") != std::string::npos;
  });
}

long double ElementType::read(const std::byte* bytes) const {
  u64 bits = 0;
  std::memcpy(&bits, bytes, size);
  if (kind == signed_integer) return static_cast<i64>(bits << (64 - 8 * size)) >> (64 - 8 * size);
  if (kind != real) return bits;
  if (size == 2) return decode_16(bits, fraction_bits);
  return size == 4 ? std::bit_cast<float>(static_cast<u32>(bits)) : std::bit_cast<double>(bits);
}

u64 ElementType::encode(double value) const {
  if (kind != real) return kind == boolean ? value != 0 : static_cast<u64>(value) & low_bits(8 * size);
  if (size == 2) return encode_16(value, fraction_bits);
  return size == 4 ? std::bit_cast<u32>(static_cast<float>(value)) : std::bit_cast<u64>(value);
}

u64 ElementType::parse(std::string_view given) const {
  const std::string text = lower(trim(given));
  const u64 all = kind == boolean ? 1 : low_bits(8 * size);
  if (kind == boolean && (text == "true" || text == "false")) return text == "true";
  const bool negative = text.starts_with('-');
  const std::optional<u64> magnitude = parse_unsigned(text.substr(negative || text.starts_with('+')));
  if (magnitude && text.starts_with("0x")) {
    if (*magnitude > all) throw InputError("{} does not fit in {}", given, name);
    return *magnitude;
  }
  if (kind == real) {
    const std::optional<double> value = parse_double(text);
    if (!value) throw InputError("'{}' is not a number such as 2.5 or 1e-3", given);
    const u64 bits = encode(*value);
    if (std::isfinite(*value) && std::isinf(read(reinterpret_cast<const std::byte*>(&bits)))) {
      throw InputError("{} does not fit in {}", given, name);
    }
    return bits;
  }
  const u64 most = kind == signed_integer ? all / 2 : all, least = kind == signed_integer ? most + 1 : 0;
  if (!magnitude || *magnitude > (negative ? least : most)) {
    throw InputError("{} takes a whole number from {}{} to {}, not '{}'", name, least ? "-" : "", least, most, given);
  }
  return (negative ? -*magnitude : *magnitude) & all;
}

std::string ElementType::format(const std::byte* bytes) const {
  if (kind == complex) {
    const ElementType part = *find(size == 8 ? "f32" : "f64");
    return fmt::format("({}, {})", part.format(bytes), part.format(bytes + part.size));
  }
  if (kind == record) {
    std::string text;
    for (u64 i = 0; i < size; ++i) text += fmt::format("{:02x}", static_cast<u8>(bytes[i]));
    return text;
  }
  const long double value = read(bytes);
  if (kind != real)
    return value < 0 ? std::to_string(static_cast<i64>(value)) : std::to_string(static_cast<u64>(value));
  return size == 8 ? fmt::format("{}", static_cast<double>(value)) : fmt::format("{}", static_cast<float>(value));
}

}  // namespace lanewise::launch
