#include "check/uninitialised/shadow_registers.h"

#include <algorithm>

namespace lanewise::check {

void ShadowRegisters::reset(u32 vgprs, u32 lanes, bool undefined) {
  lanes_ = lanes;
  words_.resize(std::size_t{vgprs} * lanes);
  summaries_.assign(kFirstVector + vgprs, {undefined ? low_bits(lanes) : 0, ~0u});
}

u32 ShadowRegisters::bits_in(Register r, LaneMask lanes) const {
  const Summary& summary = summaries_[r];
  if ((summary.lanes & lanes) == 0) return 0;
  if (!summary.differ) return summary.bits;
  u32 bits = 0;
  for_each_lane(summary.lanes & lanes, [&](u32 lane) { bits |= words_[index(r, lane)]; });
  return bits;
}

void ShadowRegisters::undefine(Register r, LaneMask lanes, u32 bits) {
  Summary& summary = summaries_[r];
  lanes &= low_bits(lanes_);
  if ((summary.lanes & ~lanes) == 0 || (!summary.differ && summary.bits == bits)) {
    summary = {summary.lanes | lanes, bits};
    return;
  }
  Shadow shadow;
  shadow.set(0, bits);
  write(r, lanes, shadow);
}

void ShadowRegisters::read(Register r, LaneMask lanes, Shadow& into) const {
  const Summary& summary = summaries_[r];
  into.origin = summary.origin;
  if (!is_vector(r)) return into.set(0, at(r, 0));
  into.lanes = summary.lanes & lanes;
  if (into.lanes == 0) return;
  if (summary.differ) {
    std::copy_n(&words_[index(r, 0)], lanes_, into.bits.begin());
  } else {
    std::fill_n(into.bits.begin(), lanes_, summary.bits);
  }
}

void ShadowRegisters::write(Register r, LaneMask lanes, const Shadow& from) {
  Summary& summary = summaries_[r];
  if (!is_vector(r)) {
    summary = {from.lanes != 0 ? low_bits(lanes_) : 0, static_cast<u32>(from.at(0)), from.origin};
    return;
  }
  const LaneMask arriving = from.lanes & lanes, staying = summary.lanes & ~lanes;
  if (arriving == 0) return define(r, lanes);
  u32* words = &words_[index(r, 0)];
  if (!summary.differ && staying != 0) std::fill_n(words, lanes_, summary.bits);
  u32 any = staying != 0 ? summary.bits : 0;
  for_each_lane(arriving, [&](u32 lane) {
    words[lane] = from.at(lane);
    any |= words[lane];
  });
  summary = {arriving | staying, any, from.origin, true};
}

}  // namespace lanewise::check
