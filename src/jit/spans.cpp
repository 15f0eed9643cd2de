#include "jit/spans.h"

#include <algorithm>

#include "ir/verify.h"

namespace lanewise::jit {
namespace {

using ir::Id;
using ir::kNone;
using ir::Node;
using ir::Op;
using ir::Value;

/// Copies the fused program, less what the guards take over. Building it anew simplifies what depended on that.
class SpanPlacer {
 public:
  SpanPlacer(Trace& trace, const ir::Program& fused, LinearForms& forms, const Recording& recording)
      : guards_(trace.guards), fused_(fused), forms_(forms), recording_(recording), builder_(fused.lanes) {
    ir::Program& out = builder_.program();
    out.accesses = fused.accesses;
    out.calls = fused.calls;
    out.tables = fused.tables;
    out.functions = fused.functions;
    guards_.span_of.assign(fused.accesses.size(), kNone);
    values_.resize(fused.nodes.size());
  }

  ir::Program run() && {
    if (recording_.speculation != Speculation::none) {
      for (Id id = 0; id < fused_.nodes.size(); ++id) {
        if (fused_[id].op == Op::load || fused_[id].op == Op::store) consider(id);
        if (recording_.block && ir::is_memory(fused_[id].op)) note_if_shown_late(fused_[id]);
      }
    }
    const std::vector<bool> used = find_used();
    for (Id id = 0; id < fused_.nodes.size(); ++id) {
      if (used[id] && !values_[id]) values_[id] = copy(fused_[id]);
    }
    ir::Exit& exit = builder_.program().exit = fused_.exit;
    if (exit.value != kNone) exit.value = values_[exit.value].id;
    return std::move(builder_).finish("placing spans");
  }

  u32 score = 0;

 private:
  void consider(Id id) {
    const Node& node = fused_[id];
    const ir::Access& access = fused_.access(node);
    if (access.rare && !recording_.block) return;
    std::optional<bool> mask;
    if (const Linear form = forms_[node.args[1]]; forms_.holds(form)) {
      mask = forms_.observed(form.base);
      forms_.require(form.holds & (*mask ? form.base : ~form.base));
      score += !values_[node.args[1]] && fused_[node.args[1]].op != Op::constant;
      values_[node.args[1]] = builder_.b1(*mask);
    }
    if (recording_.block && (access.rare || mask != true || must_be_shown_late(node))) return;
    // The guards may have read a load's words, and so need its span even if the trace does not.
    const Linear address = forms_[id];
    if ((mask == false && !forms_.is_hoisted(id)) || !forms_.is_in_bounds(id)) return;

    const Extent extent = forms_.extent(address);
    const bool is_scratch = access.space == ir::Space::scratch;
    const auto [base, constant] = is_scratch ? std::pair(address.base, 0) : without_constant(address.base);
    const i64 offset = i64{access.offset} + constant;
    Span span{static_cast<u32>(node.immediate),
              node.op == Op::store,
              offset,
              offset + access.bytes,
              base.id,
              {},
              extent.below,
              extent.above.id};
    for (const Value step : address.steps) span.steps.push_back(step.id);
    if (!can_move_inline(recording_.host, access, span.writes, forms_.known_steps(address), mask != true)) return;

    forms_.require(extent.holds);
    if (is_scratch) forms_.require(eq(base + offset & 3, 0));
    builder_.program().accesses[node.immediate].offset = offset;
    const auto [number, is_new] =
        numbers_.try_emplace({span.writes, access.space, span.address, span.steps}, numbers_.size());
    if (is_new) guards_.spans.push_back(span);
    guards_.span_of[node.immediate] = number->second;
    Span& shared = guards_.spans[number->second];
    shared.begin = std::min(shared.begin, span.begin);
    shared.end = std::max(shared.end, span.end);
    ++score;
  }

  /// A bit for global memory, for LDS and for scratch.
  u32 memories_of(const Node& node) const {
    const ir::Space space = fused_.access(node).space;
    return space == ir::Space::flat ? ~0u : 1 << static_cast<u32>(space);
  }

  /// An observer is shown the spans before all else, which must not put an access ahead of one that it depends on.
  bool must_be_shown_late(const Node& node) const {
    return (memories_of(node) & (node.op == Op::load ? written_late_ : accessed_late_)) != 0;
  }

  void note_if_shown_late(const Node& node) {
    const Value mask = values_[node.args[1]];
    if (has_span(node) || (mask && mask.known() == 0)) return;
    // A device address may lie in scratch, though a span's does not.
    const u32 scratch = fused_.access(node).has_wide_address() ? 1 << static_cast<u32>(ir::Space::scratch) : 0;
    accessed_late_ |= memories_of(node) | scratch;
    if (node.op != Op::load) written_late_ |= memories_of(node) | scratch;
  }

  bool has_span(const Node& node) const { return ir::is_memory(node.op) && guards_.span_of[node.immediate] != kNone; }

  std::vector<bool> find_used() const {
    std::vector<bool> used(fused_.nodes.size());
    if (fused_.exit.value != kNone) used[fused_.exit.value] = true;
    for (Id id = used.size(); id-- > 0;) {
      const Node& node = fused_[id];
      used[id] = used[id] || ir::has_effect(node.op);
      if (!used[id] || values_[id]) continue;
      for (const Id arg : node.arguments().subspan(has_span(node))) used[arg] = true;
    }
    return used;
  }

  Value copy(Node node) {
    for (u32 i = has_span(node); i < node.arity; ++i) node.args[i] = values_[node.args[i]].id;
    if (has_span(node)) node.args[0] = builder_.make(Op::span_address, ir::Type::none, {}).id;
    const auto is_off = [&] { return builder_.node(node.args[1]).is_constant(0); };
    if (ir::is_memory(node.op) && is_off())
      return builder_.constant(node.op == Op::atomic ? node.type : ir::Type::b32, 0);
    if (node.op == Op::word && builder_.node(node.args[0]).op != Op::load) return builder_.b32(0);
    if (node.op == Op::write_vgpr && is_off()) return {};
    if (ir::is_computed(node.op) || node.op == Op::constant) return builder_.make(node);
    return builder_.append(node);
  }

  Guards& guards_;
  const ir::Program& fused_;
  LinearForms& forms_;
  const Recording& recording_;
  ir::Builder builder_;
  std::vector<Value> values_;
  u32 accessed_late_ = 0, written_late_ = 0;
  std::map<std::tuple<bool, ir::Space, Id, std::vector<Id>>, u32> numbers_;
};

}  // namespace

bool is_contiguous(std::span<const std::optional<i64>> steps, u32 bytes) {
  for (u32 k = 0; k < steps.size(); ++k) {
    if (steps[k] != bytes << k) return false;
  }
  return true;
}

bool can_move_inline(const Host& host, const ir::Access& access, bool writes, std::span<const std::optional<i64>> steps,
                     bool masked) {
  const auto in_slice = steps.first(std::countr_zero(host.slice_lanes));
  const auto is_zero = [](std::optional<i64> step) { return step == 0; };
  if (access.space == ir::Space::scratch) return access.bytes >= 4 && std::ranges::all_of(steps, is_zero);
  if (!writes) return access.bytes != 12 || std::ranges::all_of(in_slice, is_zero);
  if (access.scalar) return false;
  // AVX2's masked store is slow on many CPUs. No other thread can reach LDS, so there a blend will do.
  if (masked)
    return access.bytes == 4 && is_contiguous(in_slice, 4) && (host.has_avx512() || access.space == ir::Space::lds);
  return access.bytes != 12;
}

u32 place_spans(Trace& trace, const ir::Program& fused, LinearForms& forms, const Recording& recording) {
  SpanPlacer placer(trace, fused, forms, recording);
  trace.program = std::move(placer).run();
  forms.finish(trace.guards);
  ir::verify_after("making guards", trace.guards.program);
  return placer.score;  // NOLINT(bugprone-use-after-move)
}

}  // namespace lanewise::jit
