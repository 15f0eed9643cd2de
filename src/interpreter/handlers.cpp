// The primitives that move words between lanes and registers.

#include "interpreter/handlers.h"

#include <atomic>
#include <cstring>

#include "ir/lanes.h"

namespace lanewise::interpreter {
namespace {

using ir::Op;

void copy_word(const MicroOp& op, const Frame& frame) { *frame[op.at[0]] = *frame[op.at[1]]; }

[[gnu::always_inline]] inline void copy_row(const MicroOp& op, const Frame& frame) {
  u32* to = frame[op.at[0]];
  const u32* from = frame[op.at[1]];
  std::memmove(to, from, 4 * kHalf);
  if (frame.lanes > kHalf) std::memmove(to + kHalf, from + kHalf, 4 * kHalf);
}

[[gnu::always_inline]] inline void broadcast(const MicroOp& op, const Frame& frame) {
  u32* to = frame[op.at[0]];
  const u32 value = *frame[op.at[1]];
  std::fill_n(to, kHalf, value);
  if (frame.lanes > kHalf) std::fill_n(to + kHalf, kHalf, value);
}

/// Register, value, mask (two).
[[gnu::always_inline]] inline void write_vgpr(const MicroOp& op, const Frame& frame) {
#pragma nounroll
  for (u32 half = 0; half < frame.lanes / kHalf; ++half) {
    u32* to = frame[op.at[0]] + half * kHalf;
    const u32* from = frame[op.at[1]] + half * kHalf;
    const u32 mask = *frame[op.at[2 + half]];
    if (mask == ~0u) {
      std::memmove(to, from, 4 * kHalf);
      continue;
    }
#pragma clang loop vectorize(assume_safety) vectorize_width(kHalf) unroll(disable)
    for (u32 i = 0; i < kHalf; ++i) to[i] ^= (to[i] ^ from[i]) & (mask & 1u << i ? ~0u : 0);
  }
}

// From here on the result and each argument have two locations, as for pure nodes.

void call(const MicroOp& op, const Frame& frame) {
  const ir::Node& node = node_of(op, frame);
  const ir::Program& program = frame.routine->program;
  const ir::LaneCall callee = program.calls[node.immediate];
  for (u32 lane = 0; lane < (node.varying ? frame.lanes : 1); ++lane) {
    u64 args[3] = {};
    for (u32 i = 0; i < node.arity; ++i)
      args[i] = ir::join(frame[op.at[2 + 2 * i]][lane], frame[op.at[3 + 2 * i]][lane]);
    const u64 result = callee.function(args[0], args[1], args[2], callee.constant);
    frame[op.at[0]][lane] = result;
    if (node.type == ir::Type::b64) frame[op.at[1]][lane] = result >> 32;
  }
}

void read_lane(const MicroOp& op, const Frame& frame) {
  *frame[op.at[0]] = frame[op.at[2]][*frame[op.at[4]] & (frame.lanes - 1)];
}

void permute(const MicroOp& op, const Frame& frame) {
  const ir::LaneTable& table = frame.routine->program.tables[node_of(op, frame).immediate];
  u32* result = frame[op.at[0]];
  const u32* value = frame[op.at[2]];
  for (u32 i = 0, lanes = frame.lanes; i < lanes; ++i) result[i] = value[table[i]];
}

void shuffle(const MicroOp& op, const Frame& frame) {
  ir::shuffle_lanes(frame[op.at[0]], frame[op.at[2]], frame[op.at[4]], frame.lanes);
}

void push(const MicroOp& op, const Frame& frame) {
  ir::push_lanes(frame[op.at[0]], frame[op.at[2]], frame[op.at[4]], pair_at(op, frame, 6), frame.lanes);
}

void read_sgpr_at(const MicroOp& op, const Frame& frame) {
  *frame[op.at[0]] = ir::read_sgpr_at(frame.wave->registers, *frame[op.at[2]]);
}

void write_sgpr_at(const MicroOp& op, const Frame& frame) {
  ir::write_sgpr_at(frame.wave->registers, *frame[op.at[4]], *frame[op.at[2]]);
}

void read_vgpr_at(const MicroOp& op, const Frame& frame) {
  ir::read_vgpr_at(frame[op.at[0]], frame.wave->registers, *frame[op.at[2]]);
}

void write_vgpr_at(const MicroOp& op, const Frame& frame) {
  ir::write_vgpr_at(frame.wave->registers, *frame[op.at[6]], frame[op.at[2]], pair_at(op, frame, 4));
}

void clock(const MicroOp& op, const Frame& frame) {
  const u64 ticks = frame.core->clock(node_of(op, frame).immediate != 0);
  *frame[op.at[0]] = ticks;
  *frame[op.at[1]] = ticks >> 32;
}

void wave_call(const MicroOp& op, const Frame& frame) {
  frame.routine->program.functions[node_of(op, frame).immediate]->run(frame.wave->registers);
}

void fence(const MicroOp& /*op*/, const Frame& /*frame*/) { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace

MicroOp::Handler copy_handler(bool varying) { return varying ? for_this_host<copy_row>() : copy_word; }
MicroOp::Handler broadcast_handler() { return for_this_host<broadcast>(); }

MicroOp::Handler state_handler(const ir::Node& node) {
  switch (node.op) {
    case Op::write_vgpr: return for_this_host<write_vgpr>();
    case Op::call: return call;
    case Op::read_lane: return read_lane;
    case Op::permute: return permute;
    case Op::shuffle: return shuffle;
    case Op::push: return push;
    case Op::read_sgpr_at: return read_sgpr_at;
    case Op::write_sgpr_at: return write_sgpr_at;
    case Op::read_vgpr_at: return read_vgpr_at;
    case Op::write_vgpr_at: return write_vgpr_at;
    case Op::clock: return clock;
    case Op::wave_call: return wave_call;
    default: return fence;
  }
}

}  // namespace lanewise::interpreter
