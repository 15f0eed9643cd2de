#include "check/speculation/atomics.h"

#include <algorithm>

#include "machine/atomics.h"

namespace lanewise::check {

bool DeferredAtomics::add(const Event& event, const Access& access, const machine::Allocation& allocation) {
  constexpr std::size_t kMostLanes = 1 << 19;
  instructions_.push_back({event.wave().workgroup->number, &access.detail, static_cast<u32>(lanes_.size()),
                           static_cast<u32>(std::popcount(access.lanes))});
  bool are_aligned = true;
  for_each_lane(access.lanes, [&](u32 lane) {
    const u64 address = access.addresses[lane];
    are_aligned &= address % access.bytes == 0;
    lanes_.push_back({allocation.host + (address - allocation.address), event.step.value(access.node.args[2], lane),
                      event.step.value(access.node.args[3], lane)});
  });
  return are_aligned && lanes_.size() <= kMostLanes;
}

void DeferredAtomics::apply(std::span<const DeferredAtomics* const> threads) {
  std::vector<std::pair<const Instruction*, const Lane*>> all;
  for (const DeferredAtomics* thread : threads) {
    for (const Instruction& each : thread->instructions_) all.emplace_back(&each, &thread->lanes_[each.first]);
  }
  std::ranges::sort(all, {}, [](const auto& each) { return std::pair(each.first->workgroup, each.first->first); });
  for (const auto& [instruction, lanes] : all) {
    machine::with_update(*instruction->access, [&]<class T>(T, auto update) {
      for (const Lane& lane : std::span(lanes, instruction->count))
        update(*reinterpret_cast<T*>(lane.place), static_cast<T>(lane.data), static_cast<T>(lane.other));
    });
  }
}

}  // namespace lanewise::check
