#include "machine/block_observer.h"

#include <algorithm>

namespace lanewise::machine {
namespace {

/// As much as the JIT takes as one trace.
constexpr std::size_t kMostInstructions = 256, kMostNodes = 6000, kMostWideAccesses = 48;

bool suits_block(const ir::Program& program) {
  using enum ir::Exit::Kind;
  constexpr std::array kExits{next, branch, jump, call, end, barrier, barrier_signal, barrier_wait};
  return std::ranges::count(kExits, program.exit.kind) != 0 &&
         std::ranges::count(program.nodes, ir::Op::clock, &ir::Node::op) == 0;
}

bool may_write_exec(const ir::Program& program) {
  return std::ranges::any_of(program.nodes, [](const ir::Node& node) {
    return node.op == ir::Op::write_sgpr_at ||
           (node.op == ir::Op::write_sgpr && node.immediate / 2 == ir::sreg::exec / 2);
  });
}

bool is_scalar(isa::Encoding encoding) { return isa::is_scalar_alu(encoding) || encoding == isa::Encoding::smem; }

}  // namespace

Block find_block(Code& code, u64 pc, u32 mode, const std::function<bool(const Translation&)>& test) {
  Block block;
  std::size_t nodes = 0, wide_accesses = 0;
  for (bool has_new_exec = false; block.instructions.size() < kMostInstructions && nodes < kMostNodes;) {
    const Translation& next = code.at(pc, mode);
    nodes += next.program.nodes.size();
    wide_accesses += std::ranges::count_if(
        next.program.accesses, [](const ir::Access& access) { return access.has_wide_address() && !access.rare; });
    if (!suits_block(next.program) || (has_new_exec && !is_scalar(next.instruction.encoding))) break;
    if (wide_accesses > kMostWideAccesses || !test(next)) break;
    block.instructions.push_back(&next);
    if (next.program.exit.kind != ir::Exit::Kind::next) break;
    has_new_exec |= may_write_exec(next.program);
    pc = next.instruction.next();
  }
  return block;
}

}  // namespace lanewise::machine
