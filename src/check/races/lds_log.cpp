#include "check/races/lds_log.h"

#include <algorithm>
#include <ranges>

namespace lanewise::check {
namespace {

constexpr u32 kMostAddresses = 1 << 18;

}  // namespace

void LdsLog::start(u32 lds_bytes, u32 waves, u32 lanes) {
  lanes_ = lanes;
  part_bits_ = std::bit_width((std::max(lds_bytes, 1u) - 1) / 64);
  waves_.resize(waves);
  clear();
}

void LdsLog::clear() {
  std::ranges::fill(waves_, WaveState{});
  by_any_ = by_several_ = {};
  entries_.clear();
  used_ = 0;
  logged_ = 0;
}

bool LdsLog::defer(const Access& access, Stamp stamp, bool acquires) {
  const u64 first = std::min<u64>(access.extent.first >> part_bits_, 63);
  const u64 last = std::min<u64>((access.extent.end - 1) >> part_bits_, 63);
  const Parts parts = (~Parts{0} << first) & (~Parts{0} >> (63 - last));
  WaveState& wave = waves_[stamp.wave];
  wave.last_tick = stamp.tick;

  // A load into LDS may also conflict with its own wave's later accesses.
  const bool is_loaded = stamp.kind == Stamp::load_into_lds;
  const u32 kind = is_loaded ? u32{Stamp::write} : u32{stamp.kind};
  const auto by_others = [&](u32 k) { return by_several_[k] | (by_any_[k] & ~wave.touched[k]); };
  const Parts contested = by_others(Stamp::write) | (kind == Stamp::read ? 0 : by_others(Stamp::read)) |
                          (kind == Stamp::atomic ? 0 : by_others(Stamp::atomic));
  by_several_[kind] |= is_loaded ? parts : parts & by_others(kind);
  by_any_[kind] |= parts;
  wave.touched[kind] |= parts;

  const bool is_full = used_ + lanes_ > kMostAddresses;
  needed_ = is_full ? ~Parts{0} : parts;
  if ((parts & contested) != 0 || is_loaded || acquires || is_full) return false;
  if (waves_.size() == 1) return true;
  if (addresses_.size() < used_ + lanes_) addresses_.resize(used_ + lanes_);
  std::copy_n(access.addresses, lanes_, &addresses_[used_]);
  entries_.push_back({&access.node, &access.detail, stamp, access.lanes, parts, used_});
  used_ += lanes_;
  logged_ |= parts;
  return true;
}

/// An entry takes with it the older ones that it overlaps, so that each cell sees its accesses in order.
void LdsLog::select() {
  for (Entry& entry : entries_ | std::views::reverse) {
    entry.is_selected = (entry.parts & needed_) != 0;
    if (entry.is_selected) needed_ |= entry.parts;
  }
}

void LdsLog::drop_selected() {
  std::erase_if(entries_, [](const Entry& entry) { return entry.is_selected; });
  logged_ = 0;
  for (const Entry& entry : entries_) logged_ |= entry.parts;
  used_ = entries_.empty() ? 0 : entries_.back().first_address + lanes_;
}

}  // namespace lanewise::check
