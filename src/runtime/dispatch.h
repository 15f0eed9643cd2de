#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/registers.h"
#include "machine/code.h"
#include "machine/fault.h"
#include "machine/memory.h"
#include "target/descriptor.h"

namespace lanewise::machine {
class Observer;
class Safepoint;
}  // namespace lanewise::machine

namespace lanewise::runtime {

/// HSA's kernel dispatch packet.
struct DispatchPacket {
  u16 header = 2;
  u16 dimensions = 1;
  u16 workgroup_size[3] = {1, 1, 1};
  u16 reserved0 = 0;
  u32 grid_size[3] = {1, 1, 1};  // in work-items
  u32 private_segment_size = 0;
  u32 group_segment_size = 0;  // static and dynamic
  u64 kernel_object = 0;       // the address of the kernel descriptor
  u64 kernarg_address = 0;
  u64 reserved1 = 0;
  u64 completion_signal = 0;
};
static_assert(sizeof(DispatchPacket) == 64);

/// One launch, as a card's command processor sees it. lanewise provides the LDS and the scratch memory.
struct Dispatch {
  DispatchPacket packet;
  u64 packet_address = 0;  // where kernels can read it
  u64 queue_address = 0;   // of an amd_queue_t; if zero, one that holds only the apertures is provided
  u64 id = 0;
  Dim3 cluster{1, 1, 1};  // in workgroups
  /// What the code was compiled for, where that is a sibling of the card's own target.
  const target::Target* target = nullptr;

  /// A launch that is given as register values (PM4) has no descriptor in memory, and its user SGPRs as they are.
  struct Registers {
    target::KernelDescriptor descriptor;
    std::vector<u32> user_sgprs;
  };
  std::optional<Registers> registers;

  /// Sees every instruction, unless it lets some pass. The launch then runs in a repeatable order.
  machine::Observer* observer = nullptr;
  /// If given, the observer sees only the workgroups whose numbers pass. The others run at full speed, in their turn.
  std::function<bool(u64)> observes;
  /// Runs at full speed, but as under an observer: on the calling thread, with clocks that count instructions.
  bool repeatable = false;
  bool waits_by_host_time = false;  // see ThreadState
  machine::OnTouch on_touch;
  bool count_executions = false;  // for DispatchResult::executions
  /// For snippets: called when a wave's registers are set up, and with all of them true when it has ended.
  std::function<void(ir::Registers&)> on_wave_start;
  std::function<void(const ir::Registers&)> on_wave_end;
  /// A wave sent an interrupt message (that is how device code wakes the host), with this in M0. Any thread calls it.
  std::function<void(u32)> on_interrupt;
  /// Called on the launching thread about ten times a second, with the workgroups finished and their total.
  std::function<void(u64, u64)> on_progress;
  /// All the waves that there is room for are polling memory, so they may be waiting for another launch or the host.
  /// Any thread calls it, again and again.
  std::function<void()> on_stall;
  /// Stops the launch soon after it becomes true. A signal handler may set it.
  const std::atomic<bool>* interrupt = nullptr;
  machine::Safepoint* safepoint = nullptr;
};

/// Nothing if it is not in memory.
std::optional<target::KernelDescriptor> descriptor_of(const Dispatch& dispatch, const machine::Memory& memory);

struct DispatchResult {
  std::optional<machine::Fault> fault;
  u64 wave_instructions = 0;
  double compile_seconds = 0;  // that the launch waited for the JIT
  double execute_seconds = 0;  // launch to completion, less that
  /// The mnemonics that ran whose results are within the manual's error, not bit-exact. Sorted.
  std::vector<std::string> approximate;
  std::vector<machine::Executions> executions;  // by address, in a launch without a fault exactly
  /// If those are counted: the wave instructions that ran as compiled code, and the accesses that it moved itself.
  u64 compiled = 0, accesses_in_spans = 0;
};

}  // namespace lanewise::runtime
