#include "ir/program.h"

#include <fmt/core.h>

#include <string_view>

namespace lanewise::ir {
namespace {

std::string_view name(Op op) {
  std::string_view names =
      "constant code_address lane_id add sub mul mul_high_unsigned mul_high_signed bit_and bit_or bit_xor shift_left "
      "shift_right shift_right_signed min_unsigned min_signed max_unsigned max_signed count_ones leading_zeros "
      "trailing_zeros reverse_bits equal less_unsigned less_signed select low high pack fadd fsub fmul fdiv fma fsqrt "
      "floor ceil trunc round_even fequal fless fless_equal unordered f32_from_f16 f16_from_f32 f64_from_f32 "
      "f32_from_f64 f32_from_i32 f32_from_u32 f64_from_i32 f64_from_u32 i32_from_float u32_from_float call ballot "
      "lanes read_lane permute shuffle push read_sgpr read_vgpr read_vgpr_all read_sgpr_at read_vgpr_at clock "
      "write_sgpr write_vgpr write_sgpr_at write_vgpr_at wave_call load word store atomic fence";
  for (int i = 0; i < static_cast<int>(op); ++i) names.remove_prefix(names.find(' ') + 1);
  return names.substr(0, names.find(' '));
}

}  // namespace

void remove_unused(Program& program) {
  std::vector<Node>& nodes = program.nodes;
  std::vector<Id> moved(nodes.size(), kNone);
  if (program.exit.value != kNone) moved[program.exit.value] = 0;
  for (Id id = nodes.size(); id-- > 0;) {
    if (has_effect(nodes[id].op)) moved[id] = 0;
    if (moved[id] == kNone) continue;
    for (const Id arg : nodes[id].arguments()) moved[arg] = 0;
  }
  Id kept = 0;
  for (Id id = 0; id < nodes.size(); ++id) {
    if (moved[id] == kNone) continue;
    Node node = nodes[id];
    for (u32 i = 0; i < node.arity; ++i) node.args[i] = moved[node.args[i]];
    moved[id] = kept;
    nodes[kept++] = node;
  }
  nodes.resize(kept);
  nodes.shrink_to_fit();
  if (program.exit.value != kNone) program.exit.value = moved[program.exit.value];
}

std::string to_string(const Program& program) {
  std::string text;
  for (Id id = 0; id < program.nodes.size(); ++id) {
    const Node& node = program[id];
    text += fmt::format("%{} = {}{} {}", id, node.varying ? 'v' : 's', bit_count(node.type), name(node.op));
    for (const Id arg : node.arguments()) text += fmt::format(" %{}", arg);
    if (is_memory(node.op)) {
      const Access& access = program.access(node);
      text += fmt::format(" space {}, {} bytes at {:+}", static_cast<int>(access.space), access.bytes, access.offset);
    } else if (!is_pure(node.op)) {
      text += fmt::format(" {:#x}", node.immediate);
    }
    text += '\n';
  }
  text += fmt::format("exit {} {:#x}", static_cast<int>(program.exit.kind), program.exit.target);
  return text + (program.exit.value == kNone ? "\n" : fmt::format(" %{}\n", program.exit.value));
}

}  // namespace lanewise::ir
