#pragma once

#include <span>
#include <vector>

#include "jit/strides.h"

namespace lanewise::jit {

/// A b32 node, or half of a b64 one. Without a node, it is zero.
struct Word {
  ir::Id id = ir::kNone;
  bool high = false;

  auto operator<=>(const Word&) const = default;
};

/// A 64-bit number times a constant.
struct Term {
  Word low, high;
  u64 scale = 1;

  auto operator<=>(const Term&) const = default;
};

/// A vector access's address in the lanes of its mask: scalar terms plus one term that varies. Where a slice of lanes
/// proves to have `stride` in that term's low word, and one high word, no address but the first need be worked out.
struct Address {
  std::vector<Term> scalars;
  Term varying;
  Stride stride = kIrregular;  // if it is irregular, `varying` is the whole address
  bool sign_extends = false;   // the varying term's high word is its low word's sign

  bool regular() const { return stride != kIrregular; }
  u64 byte_stride() const { return stride * varying.scale; }
  auto operator<=>(const Address&) const = default;
};

/// The 32-bit sum, if any, such that `id` is 1 in the lanes of `mask` where it carried, and 0 in the mask's other
/// lanes.
ir::Id carried_sum(const ir::Program& program, ir::Id id, ir::Id mask);

/// The terms alone, whatever their strides.
Address split_address(const ir::Program& program, const ir::Node& memory);

Address analyse_address(const ir::Program& program, const ir::Node& memory, std::span<const Stride> strides);

}  // namespace lanewise::jit
