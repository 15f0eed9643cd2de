#include "check/checker.h"

#include "check/checks.h"
#include "ir/primitives.h"

namespace lanewise::check {
namespace {

using Addresses = std::array<u64, ir::kMaxLanes>;

void find_addresses(const machine::Step& step, const ir::Node& memory, Addresses& addresses) {
  const ir::Access& access = step.program.access(memory);
  const u32 lanes = step.program.lanes;
  if (!step.program[memory.args[0]].varying) {
    std::fill_n(addresses.begin(), memory.varying ? lanes : 1, step.address(memory, 0));
    return;
  }
  const u32* low = step.row(memory.args[0], 0);
  const i32 offset = access.offset;
  if (access.has_wide_address()) {
    const u32* high = step.row(memory.args[0], 1);
    for (u32 lane = 0; lane < lanes; ++lane) addresses[lane] = ir::join(low[lane], high[lane]) + offset;
  } else {
    for (u32 lane = 0; lane < lanes; ++lane) addresses[lane] = low[lane] + offset;
  }
}

/// The lanes that go to each area. Their addresses become the area's own.
std::array<LaneMask, 3> sort_by_area(const machine::Wave& wave, ir::Space space, LaneMask lanes, Addresses& addresses) {
  if (space == ir::Space::lds) return {0, lanes, 0};
  if (space == ir::Space::global && wave.scratch_bytes == 0) return {lanes, 0, 0};

  LaneMask lds = 0, scratch = 0;
  const u32 lane_bits = std::countr_zero(wave.registers.lanes);
  const bool flat = space == ir::Space::flat;
  for_each_lane(lanes, [&](u32 lane) {
    u64& address = addresses[lane];
    if (space == ir::Space::scratch || (flat && address >> 32 == ir::kPrivateAperture >> 32)) {
      scratch |= lane_bit(lane);
      address = u64{lane} * wave.scratch_bytes + static_cast<u32>(address);
    } else if (flat && address >> 32 == ir::kSharedAperture >> 32) {
      lds |= lane_bit(lane);
      address = static_cast<u32>(address);
    } else if (const u64 offset = address - wave.scratch_address; offset < u64{wave.scratch_bytes} << lane_bits) {
      scratch |= lane_bit(lane);  // through a buffer descriptor, which interleaves the lanes' words
      address = bit_field(offset, 2, lane_bits) * u64{wave.scratch_bytes} + (offset >> 2 >> lane_bits) * 4 + offset % 4;
    }
  });
  return {lanes & ~lds & ~scratch, lds, scratch};
}

}  // namespace

Checker::Checker(const launch::Launch& launch, Filter filter, Findings::Callback on_finding)
    : filter_(std::move(filter)),
      context_(launch, filter_, std::move(on_finding)),
      waves_in_a_group_(divide_up(launch.block().product(), context_.lanes)) {
  using enum Kind;
  const auto add = [&](auto make, auto... kinds) {
    if ((filter_.wants(kinds) || ...)) checks_.push_back(make(context_));
  };
  checks_.push_back(check_bounds(context_));
  add(check_waits, missing_wait);
  add(check_wait_states, missing_nop);
  add(check_scalar_waits, missing_nop);
  add(check_races, lds_race, global_race, missing_wait);
  add(check_uninitialised, uninitialised_read);
  add(check_barriers, barrier_divergence);
  add(check_matrix_lanes, wmma_lane_mismatch);
  checks_.push_back(check_deadlock(context_));
}

Group Checker::group_of(const machine::Workgroup& workgroup) {
  const u32 slot = slots_.try_emplace(&workgroup, slots_.size()).first->second;
  return {workgroup, slot, slot * waves_in_a_group_};
}

Checker::Watched& Checker::watch(const machine::Step& step) {
  Watched& watched = watched_[&step.program];
  if (watched.site) return watched;
  const Site& site =
      context_.sites.emplace_back(step.instruction, step.program, context_.target, context_.sites.size());
  watched = {&step.program, &site};
  watched.ticks =
      isa::is_memory(site.instruction.encoding) || site.signals_barrier() || site.exits(ir::Exit::Kind::end);
  for (const auto& check : checks_) {
    const Check::Interest interest = check->prepare(site);
    if (interest.accesses) watched.accesses.push_back(check.get());
    if (interest.steps) watched.steps.push_back(check.get());
  }
  return watched;
}

[[gnu::always_inline]] inline Event Checker::event_of(const machine::Step& step) {
  if (current_->program != &step.program) {
    if (!current_->next || current_->next->program != &step.program) current_->next = &watch(step);
    current_ = current_->next;
  }
  if (wave_ != &step.wave) [[unlikely]] {
    wave_ = &step.wave;
    const Group group = group_of(*step.wave.workgroup);
    group_slot_ = group.slot;
    wave_slot_ = group.first_wave_slot + step.wave.index;
  }
  return {step, *current_->site, group_slot_, wave_slot_, step.wave.registers.exec(), tick_};
}

void Checker::on_workgroup_start(const machine::Workgroup& workgroup) {
  const Group group = group_of(workgroup);
  for (Outstanding& outstanding : context_.outstanding.waves(group)) outstanding.reset();
  for (const auto& check : checks_) check->on_workgroup_start(group);
}

void Checker::on_workgroup_end(const machine::Workgroup& workgroup) {
  const Group group = group_of(workgroup);
  for (const auto& check : checks_) check->on_workgroup_end(group);
}

void Checker::on_barrier_open(const machine::Workgroup& workgroup) {
  const Group group = group_of(workgroup);
  for (const auto& check : checks_) check->on_barrier_open(group, tick_);
  tick_ += 2;
}

void Checker::on_access(const machine::Step& step, const ir::Node& memory) {
  const LaneMask active = step.mask(memory.args[1]) & (memory.varying ? ~LaneMask{0} : 1);
  if (active == 0) return;
  const Event event = event_of(step);
  const ir::Access& how = step.program.access(memory);
  Addresses addresses;
  find_addresses(step, memory, addresses);
  const std::array<LaneMask, 3> lanes = sort_by_area(step.wave, how.space, active, addresses);
  lds_lanes_ = lanes[static_cast<u32>(Area::lds)];
  for (u32 area = 0; area < lanes.size(); ++area) {
    if (lanes[area] == 0) continue;
    const Access access{memory, static_cast<Area>(area), how.bytes, lanes[area], addresses.data()};
    for (Check* check : current_->accesses) check->on_access(event, access);
  }
}

void Checker::on_step(const machine::Step& step) {
  const Event event = event_of(step);
  ++context_.steps;
  for (Check* check : current_->steps) check->on_step(event);
  if (event.site.raised.counters != 0) {
    context_.outstanding[wave_slot_].issue(event, std::exchange(lds_lanes_, 0), context_.target);
  } else if (event.site.wait) {
    context_.outstanding[wave_slot_].wait(*event.site.wait);
  }
  tick_ += current_->ticks;
}

}  // namespace lanewise::check
