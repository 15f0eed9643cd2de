// What an observer is shown of the spans of a block.

#include "jit/shown.h"

#include <algorithm>

namespace lanewise::jit {
namespace {

using machine::ByteRange;

void join_neighbours(std::vector<ByteRange>& runs) {
  std::ranges::sort(runs, {}, &ByteRange::first);
  std::vector<ByteRange> joined;
  for (const ByteRange& run : runs) {
    if (joined.empty() || run.first > joined.back().end) joined.push_back(run);
    joined.back().end = std::max(joined.back().end, run.end);
  }
  runs = std::move(joined);
}

std::vector<ByteRange> runs_of(const Guards& guards, const Span& span, const ir::Access& access) {
  const u64 first = access.offset - span.begin - span.below;
  std::vector<ByteRange> runs{{first, first + access.bytes}};
  for (const std::optional<i64> step : guards.known_steps(span)) {
    for (std::size_t i = 0, count = step ? runs.size() : 0; i < count; ++i)
      runs.push_back({runs[i].first + *step, runs[i].end + *step});
    join_neighbours(runs);
  }
  return runs;
}

}  // namespace

std::vector<u32> value_places(const Guards& guards) {
  std::vector<u32> places{0};
  for (const Span& span : guards.spans)
    places.push_back(places.back() + 1 + std::ranges::count(guards.known_steps(span), std::optional<i64>()));
  return places;
}

std::vector<machine::LinearAccess> linear_accesses(const Trace& trace) {
  const std::vector<u32> places = value_places(trace.guards);
  std::vector<machine::LinearAccess> all;
  std::map<u32, u32> lds_loads;  // by span: the one that takes in the others, until LDS is written
  for (const ir::Node& node : trace.program.nodes) {
    if (!ir::is_memory(node.op) || !trace.span_of(node)) continue;
    const ir::Access& access = trace.program.access(node);
    const u32 span = trace.guards.span_of[node.immediate];
    const std::vector<ByteRange> runs = runs_of(trace.guards, trace.guards.spans[span], access);
    u32 index = all.size();
    if (access.space == ir::Space::lds && node.op == ir::Op::load)
      index = lds_loads.try_emplace(span, index).first->second;
    if (access.space == ir::Space::lds && node.op != ir::Op::load) lds_loads.clear();
    if (index == all.size())
      all.push_back({node.instruction, node.op, &access, {}, places[span], places[span + 1] - places[span] - 1});
    all[index].runs.insert(all[index].runs.end(), runs.begin(), runs.end());
    join_neighbours(all[index].runs);
  }
  return all;
}

}  // namespace lanewise::jit
