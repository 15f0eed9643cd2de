#include "trace/touch.h"

#include "ir/lanes.h"

namespace lanewise::trace {
namespace {

using ir::Op;

std::pair<Space, u64> resolve(const machine::Wave& wave, const ir::Access& access, u64 address, u32 lane) {
  const auto in = [&](u64 aperture) { return access.space == ir::Space::flat && address >> 32 == aperture >> 32; };
  if (access.space == ir::Space::lds || in(ir::kSharedAperture)) return {Space::lds, static_cast<u32>(address)};
  if (access.space == ir::Space::scratch || in(ir::kPrivateAperture))
    return {Space::scratch, static_cast<u32>(address)};

  const u64 offset = address - wave.scratch_address, lanes = wave.registers.lanes;
  const bool own_word = offset / 4 % lanes == lane && offset % 4 + access.bytes <= 4;
  if (offset < wave.scratch_bytes * lanes && own_word) return {Space::scratch, offset / 4 / lanes * 4 + offset % 4};
  return {Space::global, address};
}

/// Adds a higher lane to a touch, if its address is in step with the others.
bool extend(Touch& touch, Space space, u64 address, u32 lane) {
  if (touch.space != space) return false;
  if (std::has_single_bit(touch.lanes))
    touch.stride = static_cast<i64>(address - touch.first) / i64{lane - std::countr_zero(touch.lanes)};
  if (touch.at(lane) != address) return false;
  touch.lanes |= LaneMask{1} << lane;
  return true;
}

}  // namespace

void add_memory_touches(const machine::Step& step, const ir::Node& memory, std::vector<Touch>& touches) {
  const ir::Access& access = step.program.access(memory);
  const Use use = memory.op == Op::load ? Use::read : memory.op == Op::store ? Use::write : Use::atomic;
  const u32 node = &memory - step.program.nodes.data();
  const std::size_t before = touches.size();
  for_each_lane(step.mask(memory.args[1]) & (access.scalar ? 1 : ~LaneMask{0}), [&](u32 lane) {
    const auto [space, address] = resolve(step.wave, access, step.address(memory, lane), lane);
    if (touches.size() == before || !extend(touches.back(), space, address, lane))
      touches.push_back({space, use, access.bytes, access.scalar, node, LaneMask{1} << lane, address});
  });
}

void add_register_touches(const machine::Step& step, std::vector<Touch>& touches) {
  const ir::Registers& registers = step.wave.registers;
  const auto scalar = [&](Use use, u64 number) {
    touches.push_back({.space = Space::sgpr, .use = use, .scalar = true, .first = number});
  };
  const auto vector = [&](Use use, u64 row, LaneMask lanes) {
    if (row < registers.vgprs && lanes != 0)
      touches.push_back({.space = Space::vgpr, .use = use, .lanes = lanes, .first = row});
  };
  for (const ir::Node& node : step.program.nodes) {
    const auto number = [&] { return step.value(node.args[node.arity - 1]); };
    switch (node.op) {
      case Op::write_sgpr: scalar(Use::write, node.immediate); break;
      case Op::write_vgpr: vector(Use::write, node.immediate, step.mask(node.args[1])); break;
      case Op::read_sgpr_at:
      case Op::write_sgpr_at:
        if (number() < ir::kIndexedSgprs) scalar(node.op == Op::read_sgpr_at ? Use::read : Use::write, number());
        break;
      case Op::read_vgpr_at: vector(Use::read, number(), registers.exec()); break;
      case Op::write_vgpr_at: vector(Use::write, number(), step.mask(node.args[1])); break;
      case Op::wave_call:
        for (const ir::RegisterRange& rows : step.program.functions[node.immediate]->writes) {
          for (u32 i = 0; i < rows.count; ++i) vector(Use::write, rows.first + i, low_bits(registers.lanes));
        }
        break;
      default: break;
    }
  }
  // The scheduler gives s_barrier_signal_isfirst its answer.
  const ir::Exit& exit = step.program.exit;
  if (exit.kind == ir::Exit::Kind::barrier_signal && exit.target == 1) scalar(Use::write, ir::sreg::scc);
}

}  // namespace lanewise::trace
