#include "ir/primitives.h"

namespace lanewise::ir {
namespace {

template <class F, class Definition, class R, class... A>
u64 apply(F f, R (Definition::*)(A...) const, const std::array<u64, 3>& args) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) -> u64 {
    const R result = f(static_cast<A>(args[I])...);
    if constexpr (kIsFloatArithmetic<F>) {
      if (Float<R>::is_nan(result)) return Float<R>::nan_from(static_cast<R>(args[I])...);
    }
    return result;
  }(std::index_sequence_for<A...>{});
}

}  // namespace

u64 evaluate(Op op, Type argument_type, u64 a, u64 b, u64 c) {
  return with_primitive(op, argument_type, [&]<class F>(F f) { return apply(f, &F::operator(), {a, b, c}); });
}

}  // namespace lanewise::ir
