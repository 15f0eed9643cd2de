#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>

#include "ir/program.h"
#include "jit/host.h"

namespace lanewise::jit {

using Ir = llvm::IRBuilder<>;

/// A value in one slice. A b64 has both words, because the guest's own registers do, and because hosts are far
/// better at 32-bit lanes. A b1 has all ones or all zeros in each lane, which passes between blocks at no cost.
struct Slice {
  llvm::Value* low = nullptr;
  llvm::Value* high = nullptr;
};

/// Lowers the pure primitives.
class Arithmetic {
 public:
  Arithmetic(Ir& ir, const Host& host) : ir_(ir), host_(host) {}

  /// On scalars, or on vectors of whole values.
  llvm::Value* whole(ir::Op op, std::span<llvm::Value* const> args);
  /// `argument_type` as in ir/primitives.h.
  Slice slice(ir::Op op, ir::Type argument_type, std::span<const Slice> args);

  /// To and from a vector of i64. A value that was split is joined again for nothing.
  llvm::Value* join(Slice value);
  Slice split(llvm::Value* wide);
  void remember(Slice halves, llvm::Value* wide) { wide_[{halves.low, halves.high}] = wide; }
  bool was_split(Slice value) const { return wide_.contains({value.low, value.high}); }
  void forget() { wide_.clear(); }

  llvm::Value* is_true(llvm::Value* mask) { return ir_.CreateIsNeg(mask); }
  llvm::Value* as_mask(llvm::Value* condition) { return ir_.CreateSExt(condition, like(condition, ir_.getInt32Ty())); }

 private:
  static llvm::Type* like(llvm::Value* model, llvm::Type* element) { return model->getType()->getWithNewType(element); }

  std::optional<Slice> in_halves(ir::Op op, std::span<const Slice> args);
  std::optional<Slice> shift_halves(ir::Op op, Slice value, llvm::Value* count);
  llvm::Value* multiply_high(llvm::Value* a, llvm::Value* b, bool is_signed);
  llvm::Value* float_arithmetic(ir::Op op, std::span<llvm::Value* const> args);
  llvm::Value* x86_float_arithmetic(ir::Op op, std::span<llvm::Value* const> args);
  llvm::Value* conversion(ir::Op op, llvm::Value* a);
  llvm::Value* saturate(llvm::Value* real, bool is_signed);
  llvm::Value* real(llvm::Value* bits);
  llvm::Value* bits(llvm::Value* real);

  Ir& ir_;
  const Host& host_;
  llvm::DenseMap<std::pair<llvm::Value*, llvm::Value*>, llvm::Value*> wide_;
};

}  // namespace lanewise::jit
