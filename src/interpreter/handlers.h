#pragma once

#include "interpreter/routine.h"
#include "ir/primitives.h"

namespace lanewise::interpreter {

inline constexpr u32 kHalf = 32;  // lanes: as many as one word of a mask covers

inline const ir::Node& node_of(const MicroOp& op, const Frame& frame) { return (*frame.program)[op.node]; }

inline u64 pair_at(const MicroOp& op, const Frame& frame, u32 first) {
  return ir::join(*frame[op.at[first]], *frame[op.at[first + 1]]);
}

/// For a pure node other than on masks. Every result and argument has two locations, and they all vary or none does.
MicroOp::Handler pure_handler(ir::Op op, ir::Type argument_type, bool varying);

/// Address (two), mask (two), then a load's words, a store's, or an atomic's data, other and result (two each).
/// A scalar load's words are all at the first of those.
MicroOp::Handler memory_handler(ir::Op op, const ir::Access& access);

/// Shows Frame::observer the access that a memory handler is about to make. Sets Mmu::faulted if it is refused.
MicroOp::Handler showing_handler();

/// For any node that takes work. The others' locations are in handlers.cpp.
MicroOp::Handler handler_of(const ir::Program& program, const ir::Node& node);

/// Whether a handler takes an argument as rows, even if that does not vary. A mask is always its two words.
inline bool takes_rows(const ir::Node& node, u32 argument) {
  if (node.op == ir::Op::write_vgpr_at) return argument != 2;
  return node.varying && node.op != ir::Op::read_vgpr_at;
}

// Each with one location for the result, and one for the argument.
MicroOp::Handler copy_handler(bool varying);
MicroOp::Handler broadcast_handler();

/// A handler is compiled for any host, for AVX2 and for AVX-512, and the best is picked.
template <MicroOp::Handler body>
MicroOp::Handler for_this_host() {
#ifdef __x86_64__
  struct Avx2 {
    [[gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"), gnu::flatten]] static void run(const MicroOp& op,
                                                                                         const Frame& frame) {
      body(op, frame);
    }
  };
  struct Avx512 {
    [[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx512cd,fma,f16c,bmi,bmi2,lzcnt,popcnt"), gnu::flatten,
      clang::min_vector_width(512)]] static void
    run(const MicroOp& op, const Frame& frame) {
      body(op, frame);
    }
  };
  if (__builtin_cpu_supports("x86-64-v4")) return Avx512::run;
  if (__builtin_cpu_supports("x86-64-v3")) return Avx2::run;
#endif
  return body;
}

}  // namespace lanewise::interpreter
