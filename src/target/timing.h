#pragma once

#include "base/types.h"

namespace lanewise::target {

/// The timing model's figures for a card: its generation's, from devices/timing/generations.toml, then those in its own
/// [timing] table. docs/timing.md gives their sources. Times are in shader cycles unless a name says otherwise.
struct Timing {
  // How long a vector instruction occupies its ALU: for a wave64 on GCN and CDNA, for 32 lanes on RDNA.
  u32 issue_cycles = 0;   // the usual case, and the least time between two instructions of a wave
  u32 simple_cycles = 0;  // FP32 add, multiply and FMA, moves and logic, without scalar operands
  u32 fma_cycles = 0;
  u32 multiply_cycles = 0;  // of 32-bit integers
  u32 wide_cycles = 0;      // 64-bit shifts and comparisons
  u32 transcendental_cycles = 0;
  u32 fp64_cycles = 0;
  u32 matrix_cycles = 0;  // 16 by 16, of 16-bit inputs
  u32 matrix_fp64_cycles = 0;
  u32 matrix_issue_cycles = 0;  // for which an MFMA keeps other vector instructions out

  // From an instruction's last cycle in its ALU to when another there can use the result.
  u32 valu_latency = 0, transcendental_latency = 0, salu_latency = 0;
  // What a reader in another unit waits beyond that.
  u32 vector_to_scalar = 0, vector_to_memory = 0, scalar_to_vector = 0, scalar_to_branch = 0;

  u32 valu_queue = 0;  // instructions that the sequencer may send ahead of the vector ALU
  u32 nop_after_valu = 0;
  u32 taken_branch = 0, untaken_branch = 0;  // from a branch to the next issue
  u32 barrier_latency = 0;

  u32 lds_banks = 0, lds_latency = 0;
  u32 scalar_latency = 0, vector_latency = 0;   // of a hit
  u32 graphics_l1_latency = 0, l2_latency = 0;  // what a hit there adds to one in the level before it
  double infinity_ns = 0, dram_ns = 0;          // likewise
  u32 store_latency = 0;                        // what a store's acknowledgement adds to a hit in L2
  u32 atomic_cycles = 0;                        // of an L2 channel, for each operation on one address

  u32 line_bytes = 0, l2_line_bytes = 0;
  u32 fetch_bytes = 0;  // of code, that one instruction-cache miss brings in
  // Sustained rates: into one vector cache, out of one graphics L1, and of one L2 channel.
  double fill_bytes_per_cycle = 0, graphics_l1_bytes_per_cycle = 0, l2_bytes_per_cycle = 0;
  double infinity_gb_per_second = 0;
  double dram_efficiency = 0;  // the share of the published bandwidth that a stream reaches

  double workgroup_cycles = 0;  // between workgroups, on one die
  double wave_cycles = 0;       // between waves, in one shader engine
  u32 refill_cycles = 0;        // from the end of a workgroup to the start of the next in its place
  double launch_ns = 0;         // what HIP events round a lone launch read, beyond its waves
};

/// Calls `visit(key, field, least, most)` for each figure.
void for_each_figure(Timing& t, auto visit) {
  constexpr double kLong = 10'000;
  visit("issue_cycles", t.issue_cycles, 1, 16);
  visit("simple_cycles", t.simple_cycles, 1, kLong);
  visit("fma_cycles", t.fma_cycles, 1, kLong);
  visit("multiply_cycles", t.multiply_cycles, 1, kLong);
  visit("wide_cycles", t.wide_cycles, 1, kLong);
  visit("transcendental_cycles", t.transcendental_cycles, 1, kLong);
  visit("fp64_cycles", t.fp64_cycles, 1, kLong);
  visit("matrix_cycles", t.matrix_cycles, 4, kLong);
  visit("matrix_fp64_cycles", t.matrix_fp64_cycles, 4, kLong);
  visit("matrix_issue_cycles", t.matrix_issue_cycles, 0, kLong);
  visit("valu_latency", t.valu_latency, 1, kLong);
  visit("transcendental_latency", t.transcendental_latency, 1, kLong);
  visit("salu_latency", t.salu_latency, 1, kLong);
  visit("vector_to_scalar", t.vector_to_scalar, 0, kLong);
  visit("vector_to_memory", t.vector_to_memory, 0, kLong);
  visit("scalar_to_vector", t.scalar_to_vector, 0, kLong);
  visit("scalar_to_branch", t.scalar_to_branch, 0, kLong);
  visit("valu_queue", t.valu_queue, 0, 16);
  visit("nop_after_valu", t.nop_after_valu, 0, kLong);
  visit("taken_branch", t.taken_branch, 1, kLong);
  visit("untaken_branch", t.untaken_branch, 1, kLong);
  visit("barrier_latency", t.barrier_latency, 0, kLong);
  visit("lds_banks", t.lds_banks, 32, 64);
  visit("lds_latency", t.lds_latency, 1, kLong);
  visit("scalar_latency", t.scalar_latency, 1, kLong);
  visit("vector_latency", t.vector_latency, 1, kLong);
  visit("graphics_l1_latency", t.graphics_l1_latency, 0, kLong);
  visit("l2_latency", t.l2_latency, 0, kLong);
  visit("infinity_ns", t.infinity_ns, 0, kLong);
  visit("dram_ns", t.dram_ns, 0, kLong);
  visit("store_latency", t.store_latency, 0, kLong);
  visit("atomic_cycles", t.atomic_cycles, 1, kLong);
  visit("line_bytes", t.line_bytes, 64, 128);
  visit("l2_line_bytes", t.l2_line_bytes, 64, 128);
  visit("fetch_bytes", t.fetch_bytes, 64, 256);
  visit("fill_bytes_per_cycle", t.fill_bytes_per_cycle, 1, kLong);
  visit("graphics_l1_bytes_per_cycle", t.graphics_l1_bytes_per_cycle, 1, kLong);
  visit("l2_bytes_per_cycle", t.l2_bytes_per_cycle, 1, kLong);
  visit("infinity_gb_per_second", t.infinity_gb_per_second, 1, 1e6);
  visit("dram_efficiency", t.dram_efficiency, 0.01, 1);
  visit("workgroup_cycles", t.workgroup_cycles, 0, kLong);
  visit("wave_cycles", t.wave_cycles, 0, kLong);
  visit("refill_cycles", t.refill_cycles, 0, kLong);
  visit("launch_ns", t.launch_ns, 0, 1e6);
}

}  // namespace lanewise::target
