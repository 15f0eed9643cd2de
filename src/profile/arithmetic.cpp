#include "profile/arithmetic.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "isa/matrix_fields.h"
#include "semantics/matrix/shape.h"

namespace lanewise::profile {
namespace {

using Kind = Arithmetic::Kind;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// From a type as mnemonics spell it.
Precision precision_of(std::string_view type) {
  using enum Precision;
  constexpr std::pair<std::string_view, Precision> kTypes[] = {
      {"f64", f64}, {"f32", f32},   {"xf32", xf32}, {"f16", f16}, {"bf16", bf16}, {"fp8", f8},
      {"bf8", f8},  {"f8f6f4", f8}, {"i8", i8},     {"u8", i8},   {"iu8", i8},    {"i4", i4},
      {"u4", i4},   {"iu4", i4},    {"i16", i32},   {"u16", i32}, {"i24", i32},   {"u24", i32},
      {"i32", i32}, {"u32", i32},   {"i64", i64},   {"u64", i64}};
  const auto* found = std::ranges::find(kTypes, type, &std::pair<std::string_view, Precision>::first);
  return found == std::end(kTypes) ? none : found->second;
}

Arithmetic matrix_arithmetic(const isa::Instruction& instruction, const target::Target& target) {
  using namespace semantics::matrix;
  const Shape* shape = find_shape(instruction.mnemonic, target.isa);
  if (!shape) return {};
  Precision precision = precision_of(name(shape->a));
  if (shape->a == Element::f8f6f4) {
    constexpr u8 kFirstNarrowFormat = 2;  // after FP8 and BF8
    const isa::MatrixFields fields = isa::matrix_fields(instruction, target);
    if (std::min(fields.cbsz, fields.blgp) >= kFirstNarrowFormat) precision = Precision::f6f4;
  }
  return {Kind::matrix, precision, 2 * shape->m * shape->n * shape->stored_k() * shape->blocks};
}

/// A mnemonic reads v_[dual_][pk_]VERB_..._TYPE.
Arithmetic vector_arithmetic(std::string_view mnemonic) {
  std::vector<std::string_view> words = split(mnemonic, '_');
  const u32 elements = words.size() > 1 && words[1] == "pk" ? 2 : 1;
  std::erase_if(words, [](std::string_view word) { return is_among(word, {"v", "dual", "pk"}); });
  if (words.size() < 2) return {};
  const std::string_view verb = words[0];
  const Precision precision = words[1].starts_with("mix") ? Precision::f32 : precision_of(words.back());

  if (verb == "cvt") return {Kind::convert};
  if (verb.starts_with("dot") && verb.size() > 3) return {Kind::dot, precision, 2u * (verb[3] - '0')};
  if (precision == Precision::none) return {};
  if (!is_float(precision)) {
    const bool wide = std::ranges::count(words, Precision::i64, precision_of) > 0;
    return {Kind::integer, wide ? Precision::i64 : Precision::i32};
  }
  if (is_among(verb, {"add", "sub", "subrev"})) return {Kind::add, precision, elements};
  if (verb == "mul") return {Kind::multiply, precision, elements};
  if (verb.starts_with("fma") || verb.starts_with("mad") || verb == "mac" || words[1] == "fmas") {
    return {Kind::fma, precision, 2 * elements};
  }
  if (is_among(verb, {"exp", "log", "rcp", "rsq", "sqrt", "sin", "cos"})) return {Kind::transcendental, precision, 1};
  return {};
}

}  // namespace

std::string_view name(Precision precision) {
  constexpr std::array<std::string_view, kPrecisions> kNames{"F64",  "F32", "XF32", "F16",   "BF16",  "F8",
                                                             "F6F4", "I8",  "I4",   "INT32", "INT64", ""};
  return kNames[static_cast<u32>(precision)];
}

std::vector<Arithmetic> arithmetic_of(const isa::Instruction& instruction, const target::Target& target) {
  if (isa::is_matrix(instruction)) return {matrix_arithmetic(instruction, target)};
  if (!isa::is_vector_alu(instruction.encoding)) return {};
  if (instruction.halves.empty()) return {vector_arithmetic(instruction.mnemonic)};
  return {vector_arithmetic(instruction.halves[0].mnemonic), vector_arithmetic(instruction.halves[1].mnemonic)};
}

u32 matrix_peak(Precision precision, target::Isa isa) {
  using enum target::Isa;
  struct Peaks {
    target::Isa isa;
    std::array<u32, kPrecisions> by_precision;
  };
  // clang-format off
  constexpr Peaks kPeaks[] = {
      //         F64  F32  XF32  F16   BF16  F8    F6F4   I8    I4
      {cdna1,   {0,   256, 0,    1024, 512,  0,    0,     1024, 0}},
      {cdna2,   {256, 256, 0,    1024, 1024, 0,    0,     1024, 0}},
      {cdna3,   {256, 256, 1024, 2048, 2048, 4096, 0,     4096, 0}},
      {cdna4,   {128, 256, 0,    4096, 4096, 8192, 16384, 8192, 0}},
      {rdna3,   {0,   0,   0,    512,  512,  0,    0,     512,  1024}},
      {rdna3_5, {0,   0,   0,    512,  512,  0,    0,     512,  1024}},
      {rdna4,   {0,   0,   0,    1024, 1024, 2048, 0,     2048, 4096}},
  };
  // clang-format on
  const Peaks* found = std::ranges::find(kPeaks, isa, &Peaks::isa);
  return found == std::end(kPeaks) ? 0 : found->by_precision[static_cast<u32>(precision)];
}

}  // namespace lanewise::profile
