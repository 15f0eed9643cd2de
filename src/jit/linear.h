#pragma once

#include <vector>

#include "ir/builder.h"
#include "jit/address.h"

namespace lanewise::jit {

/// A value as scalars: in each lane it is `base`, plus `steps[k]` for each bit k of the lane's number.
struct Linear {
  ir::Value base;                // there is none if the value has no such form
  std::vector<ir::Value> steps;  // none if it is the same in every lane
  ir::Value holds;               // the form is exact if this is true in every lane

  explicit operator bool() const { return static_cast<bool>(base); }
};

/// How far a linear value's lanes lie below and above its base.
struct Extent {
  i64 below = 0;  // not positive
  ir::Value above, holds;
};

/// The linear forms of a block's values, in a program of their own that needs only the state before the block.
/// Where a form would depend on the data, as at a carry or a comparison, it is assumed that all lanes go the same way.
class LinearForms {
 public:
  /// With `guessing`, only the steps count, and so scalars need not be known before the block.
  LinearForms(const ir::Program& program, const Shapes& shapes, bool guessing = false);

  /// A memory access has its address's form, which holds only if every lane takes part.
  const Linear& operator[](ir::Id id) const { return forms_[id]; }
  /// Only for a form whose steps are small, as an access's are.
  Extent extent(const Linear& x);
  ir::Builder& builder() { return builder_; }

 private:
  using Value = ir::Value;

  struct Split {
    Linear low, high;  // their sum is the whole
  };

  /// Whether one value is less than another in every lane, and whether in none.
  struct Order {
    Value always, never, holds;
  };

  Linear derive(const ir::Node& node);
  Linear derive_low_word(ir::Id id);
  Linear read_register(const ir::Node& read, const Shape& shape);
  Linear access(const ir::Node& node);
  Linear term(const Term& term, bool sign_extends = false);
  Linear index(const Linear& x, bool is_signed);
  Linear apply(ir::Op op, ir::Type type, const std::vector<Linear>& args);
  Linear apply_to_varying(ir::Op op, const std::vector<Linear>& args);

  Linear uniform(Value value) { return {value, {}, builder_.b1(true)}; }
  Linear widened(const Linear& x);
  Linear not_wrapping(const Linear& x);
  Split split(const Linear& x, u32 bit);
  Linear masked(const Linear& x, u64 mask);
  Linear shifted_right(const Linear& x, u32 count, bool is_signed);
  Linear joined(const Linear& a, const Linear& b);
  Linear equal(const Linear& a, const Linear& b);
  Order compare(Linear a, Linear b, bool is_signed);
  Linear less(const Linear& a, const Linear& b, bool is_signed);
  Linear extreme(ir::Op op, const Linear& a, const Linear& b);
  Linear chosen(const Linear& condition, const Linear& a, const Linear& b);

  const ir::Program& program_;
  ir::Builder builder_;
  bool guessing_;
  bool memory_may_differ_ = false;         // by now, from what it was before the block
  std::vector<Linear> forms_, low_words_;  // a b64's low word may have a form where the whole has none
};

/// A scalar as another and a small constant, so that neighbouring addresses can be told.
std::pair<ir::Value, i32> without_constant(ir::Value x);

/// From the shapes of the vector registers before a block to those after it.
Shapes shapes_after(const ir::Program& program, Shapes shapes);

}  // namespace lanewise::jit
