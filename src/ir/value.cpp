#include "ir/value.h"

#include <bit>
#include <cassert>

#include "ir/builder.h"

namespace lanewise::ir {
namespace {

Value typed(const Arg& arg, Builder& builder, Type type) {
  if (arg.value) {
    assert(arg.value.type() == type);
    return arg.value;
  }
  if (!arg.real) return builder.constant(type, arg.bits);
  return builder.constant(
      type, type == Type::b64 ? std::bit_cast<u64>(*arg.real) : std::bit_cast<u32>(static_cast<float>(*arg.real)));
}

Value binary(Op op, const Arg& a, const Arg& b, Type result = Type::none) {
  const Value model = a.value ? a.value : b.value;
  Builder& builder = *model.builder;
  const Type type = model.type();
  return builder.make(op, result == Type::none ? type : result, {typed(a, builder, type), typed(b, builder, type)});
}

Value shift(Op op, const Arg& a, const Arg& count) {
  Builder& builder = *(a.value ? a.value : count.value).builder;
  const Type type = a.value ? a.value.type() : Type::b32;
  return builder.make(op, type, {typed(a, builder, type), typed(count, builder, Type::b32)});
}

Value unary(Op op, Value a) { return a.builder->make(op, a.type(), {a}); }

Value convert(Op op, Type from, Type to, Value a) { return a.builder->make(op, to, {typed(a, *a.builder, from)}); }

u64 sign_bit(Value a) { return u64{1} << (bit_count(a.type()) - 1); }

}  // namespace

Type Value::type() const { return builder->node(id).type; }
bool Value::varying() const { return builder->node(id).varying; }
std::optional<u64> Value::known() const {
  const Node& node = builder->node(id);
  return node.op == Op::constant ? std::optional(node.immediate) : std::nullopt;
}

Value operator+(Arg a, Arg b) { return binary(Op::add, a, b); }
Value operator-(Arg a, Arg b) { return binary(Op::sub, a, b); }
Value operator*(Arg a, Arg b) { return binary(Op::mul, a, b); }
Value operator&(Arg a, Arg b) { return binary(Op::bit_and, a, b); }
Value operator|(Arg a, Arg b) { return binary(Op::bit_or, a, b); }
Value operator^(Arg a, Arg b) { return binary(Op::bit_xor, a, b); }
Value operator~(Value a) { return a ^ -1; }
Value operator-(Value a) { return 0 - a; }
Value mul_high_unsigned(Arg a, Arg b) { return binary(Op::mul_high_unsigned, a, b); }
Value mul_high_signed(Arg a, Arg b) { return binary(Op::mul_high_signed, a, b); }
Value min_unsigned(Arg a, Arg b) { return binary(Op::min_unsigned, a, b); }
Value min_signed(Arg a, Arg b) { return binary(Op::min_signed, a, b); }
Value max_unsigned(Arg a, Arg b) { return binary(Op::max_unsigned, a, b); }
Value max_signed(Arg a, Arg b) { return binary(Op::max_signed, a, b); }

Value operator<<(Arg a, Arg count) { return shift(Op::shift_left, a, count); }
Value operator>>(Arg a, Arg count) { return shift(Op::shift_right, a, count); }
Value shift_right_signed(Arg a, Arg count) { return shift(Op::shift_right_signed, a, count); }

Value count_ones(Value a) { return convert(Op::count_ones, Type::b32, Type::b32, a); }
Value leading_zeros(Value a) { return convert(Op::leading_zeros, Type::b32, Type::b32, a); }
Value trailing_zeros(Value a) { return convert(Op::trailing_zeros, Type::b32, Type::b32, a); }
Value reverse_bits(Value a) { return convert(Op::reverse_bits, Type::b32, Type::b32, a); }

Value eq(Arg a, Arg b) {
  return (a.value ? a.value : b.value).type() == Type::b1 ? ~(a ^ b) : binary(Op::equal, a, b, Type::b1);
}
Value ne(Arg a, Arg b) { return ~eq(a, b); }
Value operator<(Arg a, Arg b) { return binary(Op::less_unsigned, a, b, Type::b1); }
Value operator>(Arg a, Arg b) { return b < a; }
Value operator<=(Arg a, Arg b) { return ~(b < a); }
Value operator>=(Arg a, Arg b) { return ~(a < b); }
Value less_signed(Arg a, Arg b) { return binary(Op::less_signed, a, b, Type::b1); }

Value select(Value condition, Arg if_true, Arg if_false) {
  Builder& builder = *condition.builder;
  const Value model = if_true.value ? if_true.value : if_false.value;
  const Type type = model ? model.type() : Type::b32;
  if (type == Type::b1) return (condition & if_true) | (~condition & if_false);
  return builder.make(
      Op::select, type,
      {typed(condition, builder, Type::b1), typed(if_true, builder, type), typed(if_false, builder, type)});
}

Value low(Value b64) { return convert(Op::low, Type::b64, Type::b32, b64); }
Value high(Value b64) { return convert(Op::high, Type::b64, Type::b32, b64); }
Value pack(Arg low, Arg high) {
  assert((low.value ? low.value : high.value).type() == Type::b32);
  return binary(Op::pack, low, high, Type::b64);
}
Value zero_extend(Value b32) { return pack(b32, 0); }
Value sign_extend(Value b32) { return pack(b32, shift_right_signed(b32, 31)); }
Value to_b32(Value b1) { return select(b1, 1, 0); }

Value field(Value a, u32 lowest, u32 count) { return (a >> lowest) & low_bits(count); }
Value signed_field(Value a, u32 lowest, u32 count) {
  const u32 width = bit_count(a.type());
  return shift_right_signed(a << (width - lowest - count), width - count);
}
Value with_field(Value a, u32 lowest, u32 count, Arg bits) {
  return (a & ~(low_bits(count) << lowest)) | ((typed(bits, *a.builder, a.type()) & low_bits(count)) << lowest);
}

Value fadd(Arg a, Arg b) { return binary(Op::fadd, a, b); }
Value fsub(Arg a, Arg b) { return binary(Op::fsub, a, b); }
Value fmul(Arg a, Arg b) { return binary(Op::fmul, a, b); }
Value fdiv(Arg a, Arg b) { return binary(Op::fdiv, a, b); }
Value fma(Arg a, Arg b, Arg c) {
  const Value model = a.value ? a.value : b.value ? b.value : c.value;
  Builder& builder = *model.builder;
  const Type type = model.type();
  return builder.make(Op::fma, type, {typed(a, builder, type), typed(b, builder, type), typed(c, builder, type)});
}
Value fsqrt(Value a) { return unary(Op::fsqrt, a); }
Value floor(Value a) { return unary(Op::floor, a); }
Value ceil(Value a) { return unary(Op::ceil, a); }
Value trunc(Value a) { return unary(Op::trunc, a); }
Value round_even(Value a) { return unary(Op::round_even, a); }
Value fequal(Arg a, Arg b) { return binary(Op::fequal, a, b, Type::b1); }
Value fless(Arg a, Arg b) { return binary(Op::fless, a, b, Type::b1); }
Value fless_equal(Arg a, Arg b) { return binary(Op::fless_equal, a, b, Type::b1); }
Value unordered(Arg a, Arg b) { return binary(Op::unordered, a, b, Type::b1); }
Value is_nan(Value a) { return unordered(a, a); }
Value fabs(Value a) { return a & ~sign_bit(a); }
Value fneg(Value a) { return a ^ sign_bit(a); }

Value f32_from_f16(Value a) { return convert(Op::f32_from_f16, Type::b32, Type::b32, a); }
Value f16_from_f32(Value a) { return convert(Op::f16_from_f32, Type::b32, Type::b32, a); }
Value f64_from_f32(Value a) { return convert(Op::f64_from_f32, Type::b32, Type::b64, a); }
Value f32_from_f64(Value a) { return convert(Op::f32_from_f64, Type::b64, Type::b32, a); }
Value f32_from_i32(Value a) { return convert(Op::f32_from_i32, Type::b32, Type::b32, a); }
Value f32_from_u32(Value a) { return convert(Op::f32_from_u32, Type::b32, Type::b32, a); }
Value f64_from_i32(Value a) { return convert(Op::f64_from_i32, Type::b32, Type::b64, a); }
Value f64_from_u32(Value a) { return convert(Op::f64_from_u32, Type::b32, Type::b64, a); }
Value i32_from_float(Value a) { return convert(Op::i32_from_float, a.type(), Type::b32, a); }
Value u32_from_float(Value a) { return convert(Op::u32_from_float, a.type(), Type::b32, a); }

}  // namespace lanewise::ir
