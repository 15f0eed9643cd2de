#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/access.h"
#include "ir/registers.h"

namespace lanewise::ir {

/// Values are plain bits. A float operation takes b32 as f32 and b64 as f64; narrower types live in b32.
enum class Type : u8 { none, b1, b32, b64 };

constexpr u32 bit_count(Type type) { return type == Type::b64 ? 64 : type == Type::b32 ? 32 : 1; }

/// The primitives. Builder and value.h say what each means.
// clang-format off
enum class Op : u8 {
  constant, code_address, lane_id,
  // Pure and lane by lane: a result varies by lane if any argument does. ir/primitives.h defines them.
  add, sub, mul, mul_high_unsigned, mul_high_signed, bit_and, bit_or, bit_xor, shift_left, shift_right, shift_right_signed,
  min_unsigned, min_signed, max_unsigned, max_signed, count_ones, leading_zeros, trailing_zeros, reverse_bits,
  equal, less_unsigned, less_signed, select, low, high, pack,
  fadd, fsub, fmul, fdiv, fma, fsqrt, floor, ceil, trunc, round_even, fequal, fless, fless_equal, unordered,
  f32_from_f16, f16_from_f32, f64_from_f32, f32_from_f64, f32_from_i32, f32_from_u32, f64_from_i32, f64_from_u32,
  i32_from_float, u32_from_float,
  call,
  // Between lanes.
  ballot, lanes, read_lane, permute, shuffle, push,
  // State, in program order.
  read_sgpr, read_vgpr, read_vgpr_all, read_sgpr_at, read_vgpr_at, clock,
  write_sgpr, write_vgpr, write_sgpr_at, write_vgpr_at, wave_call,
  load, word, store, atomic, fence,
};
// clang-format on

constexpr bool is_pure(Op op) { return op >= Op::add && op <= Op::u32_from_float; }
constexpr bool is_memory(Op op) { return op == Op::load || op == Op::store || op == Op::atomic; }
constexpr bool is_write(Op op) { return op >= Op::write_sgpr && op <= Op::write_vgpr_at; }
/// A load counts, since it may fault.
constexpr bool has_effect(Op op) { return op >= Op::write_sgpr && op != Op::word; }

/// A node's place in its program.
using Id = u32;
inline constexpr Id kNone = ~Id{0};

/// Memory nodes take the address, the mask, then the data. `write_vgpr` takes the value and the mask; `_at` forms
/// take the register's number last. `word` takes the load.
struct Node {
  Op op = Op::constant;
  Type type = Type::none;
  bool varying = false;  // one value for each lane, not one for the wave
  /// Of a `write_vgpr` in a block: nothing will read the lanes outside the mask, so they may be written too.
  bool loose = false;
  u8 arity = 0;
  u32 instruction = 0;  // which of a block's instructions it came from
  std::array<Id, 6> args{};
  /// A constant, a register's number, a word's index, or an index into one of the program's tables.
  u64 immediate = 0;

  std::span<const Id> arguments() const { return {args.data(), arity}; }
  bool is_constant(u64 value) const { return op == Op::constant && immediate == value; }
  bool is_add32() const { return op == Op::add && type == Type::b32; }
};

struct LaneCall {
  LaneFunction function;
  u32 constant;
};

struct RegisterRange {
  u32 first, count;
};

/// An operation on whole blocks of vector registers, such as a matrix product, which both engines call.
class WaveFunction {
 public:
  virtual ~WaveFunction() = default;
  /// Reads and writes only the vector registers below, in any lane, and may read EXEC.
  virtual void run(Registers& registers) const = 0;

  std::vector<RegisterRange> reads, writes;
};

/// For each lane, the lane that it reads.
using LaneTable = std::array<u8, kMaxLanes>;

/// Where the wave goes after a program.
struct Exit {
  enum class Kind : u8 {
    next,
    branch,  // to `target` if `value` is true
    jump,    // to the address in `value`
    call,    // a jump that is expected to come back to the next instruction
    // The rest hand the wave to the scheduler, which resumes it at the next instruction.
    end,
    barrier,         // signal, then wait
    barrier_signal,  // if `target` is 1, SCC becomes whether this wave was the first to arrive
    barrier_wait,
    sleep,
    trap,         // `target` is the trap's id
    halt,         // until a debugger resumes it
    message,      // s_sendmsg: `target` is the message, `value` is M0
    gws_init,     // `value` is the resource in its high word, and the number of waves less one in its low word
    gws_barrier,  // likewise
    illegal,      // `reason` says why
    unsupported,  // `reason` says what
  };

  Kind kind = Kind::next;
  Id value = kNone;  // not varying
  u64 target = 0;
  std::string reason;
};

/// Straight-line code: what one instruction does, or a block of them. Arguments come before their users.
struct Program {
  u32 lanes = 0;
  std::vector<Node> nodes;
  std::vector<Access> accesses;
  std::vector<LaneCall> calls;
  std::vector<LaneTable> tables;
  std::vector<std::shared_ptr<const WaveFunction>> functions;
  Exit exit;
  /// The result is within the manual's stated error, and may differ from a card's in its last bits.
  bool approximate = false;

  const Node& operator[](Id id) const { return nodes[id]; }
  const Access& access(const Node& node) const { return accesses[node.immediate]; }
};

/// Drops the nodes that no effect depends on, and renumbers the rest.
void remove_unused(Program& program);

}  // namespace lanewise::ir
