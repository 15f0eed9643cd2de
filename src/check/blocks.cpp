// The checker's side of the blocks that waves run at full speed. docs/checker.md has the design.

#include <algorithm>
#include <ranges>

#include "check/checker.h"
#include "check/speculation/guard.h"

namespace lanewise::check {
namespace {

/// A block is worth its summaries, and a routine of its own, once it has been stepped this often.
constexpr u32 kHotRuns = 32;
/// Entering a block costs about as much as a step. So one is cut short if stepping it has cost more than entering it
/// did, by so many times its length.
constexpr i64 kRefusalsForgiven = 4;

bool writes_source_of(const Site& writer, const Site& reader) {
  return std::ranges::any_of(writer.writes, [&](const RegisterUse& use) {
    return std::ranges::count(reader.reads, use.number, &RegisterUse::number) != 0;
  });
}

}  // namespace

const machine::Block* Checker::enter_block(const machine::Wave& wave, machine::Code& code) {
  Recent& recent = recent_[wave.pc / 4 % recent_.size()];
  if (recent.pc != wave.pc || recent.mode != wave.mode()) [[unlikely]]
    recent = {wave.pc, wave.mode(), &watch(code.at(wave.pc, wave.mode()))};
  Watched& head = *(current_ = recent.watched);
  if (steps_left_ != 0) {
    --steps_left_;
    return nullptr;
  }
  if (!head.block && (!head.can_skip || ++head.runs < kHotRuns || !start_block(head, wave, code))) return nullptr;

  if (wave_ != &wave) switch_to(wave);
  HotBlock& block = *head.block;
  exec_ = wave.registers.exec();
  const SiteEvent entry = event_at(*head.site);
  if (!is_clean(block, entry)) [[unlikely]] {
    refuse(head, entry);
    return nullptr;
  }
  for (const auto& summary : block.summaries) summary->apply(entry);
  if (!block.effect.is_none()) context_.outstanding[wave_slot_].apply(block.effect, exec_, tick_);
  context_.steps += block.sites.size();
  block.debt -= block.debt > 0;
  block_ = &block;
  return &block.code;
}

void Checker::leave_block() {
  if (error_) [[unlikely]]
    std::rethrow_exception(std::exchange(error_, nullptr));
  const Watched& last = *block_->watched.back();
  exec_ = wave_->registers.exec();
  for (Check* check : last.exits) check->on_exit(event_at(*last.site));
  tick_ += context_.screens;
}

bool Checker::start_block(Watched& head, const machine::Wave& wave, machine::Code& code) {
  std::vector<const Watched*> watched;
  machine::find_block(code, wave.pc, wave.mode(), [&](const machine::Translation& translation) {
    const auto known = watched_.find(&translation);
    if (known == watched_.end() || !known->second.can_skip) return false;
    const Site& site = *known->second.site;
    if (context_.stepped_sites.contains(site.index)) return false;
    // The alignment of a scalar access shows only in its registers, so a summary must be able to read those.
    const auto gives_address = [&](const Watched* earlier) { return writes_source_of(*earlier->site, site); };
    if (site.unit == semantics::Unit::scalar_memory && std::ranges::any_of(watched, gives_address)) return false;
    watched.push_back(&known->second);
    return true;
  });
  head.can_skip = !watched.empty();
  if (head.can_skip) head.block = summarise(watched);
  return head.can_skip;
}

std::unique_ptr<Checker::HotBlock> Checker::summarise(std::span<const Watched* const> watched) {
  auto block = std::make_unique<HotBlock>();
  block->watched.assign(watched.begin(), watched.end());
  block->ignored.resize(watched.size());
  for (const Watched* each : watched) {
    block->code.instructions.push_back(each->translation);
    block->sites.push_back(each->site);
  }
  block->effect = {block->sites, context_.target};
  for (const auto& check : checks_) {
    if (auto summary = check->summarise(block->sites)) block->summaries.push_back(std::move(summary));
  }
  return block;
}

inline bool Checker::is_clean(const HotBlock& block, const SiteEvent& entry) {
  return std::ranges::all_of(block.summaries, [&](const auto& summary) { return summary->is_clean(entry); });
}

/// If this happens too often, the block keeps only what comes before the instruction that this wave has to step.
void Checker::refuse(Watched& head, const SiteEvent& entry) {
  const std::span<const Watched* const> all = head.block->watched;
  const i64 size = all.size();
  steps_left_ = size - 1;
  head.block->debt += size;
  if (head.block->debt <= kRefusalsForgiven * size) return;
  const auto lengths = std::views::iota(i64{1}, size);
  const i64 clean = std::ranges::partition_point(
                        lengths, [&](i64 length) { return is_clean(*summarise(all.first(length)), entry); }) -
                    lengths.begin();
  head.can_skip = size > 1;
  head.block = head.can_skip ? summarise(all.first(std::max<i64>(clean, 1))) : nullptr;
}

[[gnu::always_inline]] inline void Checker::show_skipped(u32 instruction, const Touch& touch) {
  const Watched& watched = *block_->watched[instruction];
  const SiteEvent event = event_at(*watched.site);
  ByteRange ignored = touch.area == Area::global ? guard_->on_access(event, touch) : ByteRange{};
  for (Check* check : watched.skipped_accesses) check->on_skipped_access(event, touch, ignored);
  block_->ignored[instruction] = ignored;
}

bool Checker::on_linear_accesses(std::span<const machine::LinearAccess> accesses, const u64* values) noexcept try {
  for (const machine::LinearAccess& access : accesses) {
    const ir::Access& detail = *access.access;
    const u64 origin = values[access.origin];
    std::span<const u64> strides(values + access.origin + 1, access.strides);
    if (detail.space == ir::Space::scratch) [[unlikely]]
      strides = scratch_strides();
    Extent extent{{origin + access.runs.front().first, origin + access.runs.back().end}, access.runs.size() == 1};
    for (const u64 stride : strides) {
      extent.is_dense &= stride <= extent.size();
      extent.end += stride;
    }
    const Area area = detail.has_wide_address()        ? Area::global
                      : detail.space == ir::Space::lds ? Area::lds
                                                       : Area::scratch;
    if (area == Area::global && block_->ignored[access.instruction].holds(extent)) continue;
    if (area == Area::global && wave_->is_in_scratch(extent.first)) throw NeedsSteps{};
    const LaneMask lanes = detail.scalar ? 1 : low_bits(context_.lanes);
    show_skipped(access.instruction,
                 {access.op, detail, area, detail.bytes, lanes, context_.lanes, extent, nullptr, access.runs, strides});
  }
  return true;
} catch (...) {
  error_ = std::current_exception();
  return false;
}

std::span<const u64> Checker::scratch_strides() {
  for (u32 k = 0; k < scratch_strides_.size(); ++k) scratch_strides_[k] = u64{wave_->scratch_bytes} << k;
  return std::span(scratch_strides_).first(std::countr_zero(context_.lanes));
}

bool Checker::on_block_access(u32 instruction, ir::Op op, const machine::ResolvedAccess& resolved) noexcept try {
  // The block's effect on the counters was made for flat instructions that do not go to LDS.
  if (resolved.access.space == ir::Space::flat && resolved.lanes(Area::lds) != 0) throw NeedsSteps{};
  for (const Area area : machine::kAreas) {
    if (resolved.lanes(area) == 0) continue;
    const Touch touch = touch_of(op, resolved, area);
    if (area != Area::global || !block_->ignored[instruction].holds(touch.extent)) show_skipped(instruction, touch);
  }
  return true;
} catch (...) {
  error_ = std::current_exception();
  return false;
}

}  // namespace lanewise::check
