#include "check/speculation/screen.h"

#include <algorithm>

namespace lanewise::check {
namespace {

constexpr std::size_t kMostDeferred = 1024, kMostAddresses = 1 << 14;

}  // namespace

Screen::Screen(Context& context)
    : context_(context),
      spans_compute_units_(context.descriptor.wgp_mode(context.target)),
      lds_(divide_up(context.launch.dispatch.packet.group_segment_size, kLineBytes)),
      part_bits_(std::bit_width((std::max<u64>(lds_.size(), 1) * kLineBytes - 1) / 64)) {}

Check::Interest Screen::prepare(const Site& site) {
  // These may race with their own wave.
  if (site.memory.to_lds || site.is_any({Trait::asynchronous, Trait::tensor})) throw NeedsSteps{};
  const auto may_be_in_lds = [](const ir::Access& access) {
    return access.space == ir::Space::lds || access.space == ir::Space::flat;
  };
  const bool accesses = std::ranges::any_of(site.program.accesses, may_be_in_lds);
  return {.accesses = accesses, .exit = site.signals_barrier(), .can_skip = true, .skipped_accesses = accesses};
}

void Screen::on_workgroup_start(const Group& /*group*/) {
  device_lines_ = 0;
  has_lds_in_flight_ = false;
  start_lds_interval();
}

void Screen::on_exit(const SiteEvent& event) {
  has_lds_in_flight_ |=
      std::ranges::any_of(context_.outstanding[event.wave_slot].on(isa::Counter::lgkm), &Outstanding::Entry::in_order);
}

void Screen::on_barrier_open(const Group& group, u64 /*tick*/) {
  // One wave's second signal can stand in for another's first.
  for (const machine::Wave& wave : group.workgroup.waves) {
    if (wave.state != machine::Wave::State::ended && wave.signals != group.workgroup.barrier_phase) throw NeedsSteps{};
  }
  ++device_interval_;
  if (!std::exchange(has_lds_in_flight_, false)) start_lds_interval();
}

void Screen::start_lds_interval() {
  ++lds_interval_;
  parts_ = dropped_parts_ = {};
  deferred_parts_ = 0;
  deferred_.clear();
  addresses_.clear();
}

u32 Screen::add_line(const LineUse& before) {
  if (device_lines_ == device_.size()) device_.emplace_back();
  DeviceLine& line = device_[device_lines_];
  line.clear(device_interval_);
  line.of = &before;
  line.by_earlier_workgroups = before;
  return device_lines_++;
}

/// In WGP mode it takes more than a barrier to hand over a write.
void Screen::pass_barrier(DeviceLine& line) const {
  line.interval = device_interval_;
  line.use.written &= spans_compute_units_ ? ~u64{0} : 0;
  line.use.read &= line.use.written;
  line.shared &= line.use.written;
}

void Screen::note_lds(const SiteEvent& event, const Touch& touch) {
  if (touch.area != Area::lds) return;
  if (is_in_barrier(event.wave())) throw NeedsSteps{};
  const u64 first = std::min<u64>(touch.extent.first >> part_bits_, 63);
  const u64 last = std::min<u64>((touch.extent.end - 1) >> part_bits_, 63);
  const u64 parts = (~u64{0} << first) & (~u64{0} >> (63 - last));
  const LineUse use = LineUse::by(touch.op, parts);
  const bool is_contested = use.meets(parts_) != 0;
  parts_.add(use);
  if (!is_contested && touch.op != ir::Op::store && touch.strides.empty())
    return defer(touch, event.wave().index, parts);

  if (use.meets(dropped_parts_) != 0) throw NeedsSteps{};
  if ((parts & deferred_parts_) != 0) catch_up(parts);
  claim_lds(touch, event.wave().index);
}

/// Look-ups in a table, or a histogram's atomics, can go on for ever.
void Screen::defer(const Touch& touch, u32 wave, u64 parts) {
  const bool has_addresses = touch.addresses && !touch.extent.is_dense;
  if (deferred_.size() == kMostDeferred || addresses_.size() + touch.wave_lanes > kMostAddresses)
    return dropped_parts_.add(LineUse::by(touch.op, parts));
  deferred_parts_ |= parts;
  Touch& kept = deferred_.emplace_back(touch, wave, parts).touch;
  if (!has_addresses) return;
  addresses_.reserve(kMostAddresses);
  kept.addresses = &*addresses_.insert(addresses_.end(), touch.addresses, touch.addresses + touch.wave_lanes);
}

void Screen::catch_up(u64 parts) {
  deferred_parts_ = 0;
  for (Deferred& deferred : deferred_) {
    if ((deferred.parts & parts) != 0) {
      claim_lds(deferred.touch, deferred.wave);
      deferred.parts = 0;
    }
    deferred_parts_ |= deferred.parts;
  }
  if (deferred_parts_ != 0) return;
  deferred_.clear();
  addresses_.clear();
}

void Screen::claim_lds(const Touch& touch, u32 wave) {
  u64 met = 0;
  touch.for_each_line([&](u64 address, u64 bytes) __attribute__((always_inline)) {
    if (address / kLineBytes >= lds_.size()) return;
    Line& line = lds_[address / kLineBytes];
    if (line.interval != lds_interval_) line.clear(lds_interval_);
    met |= line.claim(wave, LineUse::by(touch.op, bytes));
  });
  if (met != 0) throw NeedsSteps{};
}

}  // namespace lanewise::check
