#pragma once

#include "interpreter/routine.h"

namespace lanewise::interpreter {

/// For a pure node other than on masks. Every result and argument has two locations, and they all vary or none does.
MicroOp::Handler pure_handler(ir::Op op, ir::Type argument_type, bool varying);

/// For the other nodes that take any work: see handlers.cpp for their locations.
MicroOp::Handler state_handler(const ir::Node& node);

// Each with one location for the result, and one for the argument.
MicroOp::Handler copy_handler(bool varying);
MicroOp::Handler broadcast_handler();

/// A handler is compiled twice, for any host and for one with AVX2, and the better is picked.
template <MicroOp::Handler body>
MicroOp::Handler for_this_host() {
#ifdef __x86_64__
  struct Avx2 {
    [[gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"), gnu::flatten]] static void run(const MicroOp& op,
                                                                                         const Frame& frame) {
      body(op, frame);
    }
  };
  if (__builtin_cpu_supports("x86-64-v3")) return Avx2::run;
#endif
  return body;
}

}  // namespace lanewise::interpreter
