#include "check/speculation/guard.h"

#include <algorithm>

namespace lanewise::check {

using Use = SharedMemoryState::Use;

void Guard::prepare(const Site& site) const {
  using Exit = ir::Exit::Kind;
  const bool is_fence = site.invalidates >= isa::Scope::device || site.writes_back_l2 >= isa::Scope::device;
  if (is_fence || site.has(ir::Op::clock) || site.exits(Exit::sleep) || site.exits(Exit::message) ||
      site.is(Trait::global_wave_sync))
    throw Abandoned{};
}

/// A second workgroup is let in only if the first seems to wait for it.
void Guard::on_workgroup_start(const machine::Workgroup& workgroup) {
  if (started_++ != ended_ || workgroup.cluster) throw Abandoned{};
  has_written_ = false;
}

void Guard::on_workgroup_end() {
  ++ended_;
  abandon_on_error();
}

void Guard::abandon_on_error() const {
  if (context_.deadlocked || (!shared_.is_in_order && !context_.findings.has_only_warnings())) throw Abandoned{};
}

const Guard::Buffer& Guard::buffer_at(u64 address) {
  const auto above = std::ranges::upper_bound(buffers_, address, {}, &Buffer::first);
  if (above != buffers_.begin() && address < above[-1].end) return above[-1];
  auto allocation = context_.memory().find(address);
  if (!allocation) throw Abandoned{};
  return *buffers_.insert(above,
                          {{allocation->address, allocation->end()}, &shared_.use_of(allocation->address), allocation});
}

/// Whether the access may be part of a handshake with the host or another launch, which would not expect it twice.
bool Guard::may_signal(const Site& site, const Touch& touch) const {
  if (site.memory.cache.non_temporal || touch.detail.coherent) return true;
  const bool marks_atomic_stores =
      context_.target.has(Feature::l2_write_back) || context_.target.has(Feature::scope_field);
  return touch.writes() && has_written_ && !marks_atomic_stores && touch.extent.size() <= 8;
}

void Guard::defer_atomic(const Event& event, const Access& access) {
  const Buffer& buffer = buffer_at(access.extent.first);
  const machine::Allocation& allocation = *buffer.allocation;
  Use use = buffer.use->load(std::memory_order_relaxed);
  if (use == Use::unknown && buffer.use->compare_exchange_strong(use, Use::updated)) use = Use::updated;
  const bool is_all_global = (event.step.mask(access.node.args[1]) & ~access.lanes) == 0;
  const bool may_wait = screen_ && use == Use::updated && event.site.writes.empty() && is_all_global;
  // What the program has mapped piece by piece may be mapped twice, and be read at its other address.
  const bool is_plain = allocation.writable && allocation.owner && !allocation.continues;
  if (!may_wait || !is_plain || !buffer.holds(access.extent) || !atomics_.add(event, access, allocation))
    throw Abandoned{};
  has_written_ = true;  // so a flag cannot overtake it
  if (const machine::OnTouch& on_touch = context_.launch.dispatch.on_touch) on_touch(buffer.allocation);
}

ByteRange Guard::on_access(const SiteEvent& event, const Touch& touch) {
  if (context_.launch.from_program && may_signal(event.site, touch)) throw Abandoned{};
  has_written_ |= touch.writes();
  const Buffer& buffer = buffer_at(touch.extent.first);
  // A scalar load may run a little past the end.
  if (touch.extent.end <= buffer.end || (touch.detail.scalar && !touch.writes())) {
    if (claim(buffer, touch.writes())) return buffer;
    record(buffer, event.wave(), touch);
    return {};
  }
  touch.for_each_run([&](ByteRange run) {
    do {
      const Buffer& own = buffer_at(run.first);
      Touch piece = touch;
      piece.extent = {{run.first, std::min(run.end, own.end)}, true};
      if (!claim(own, touch.writes())) record(own, event.wave(), piece);
      run.first = own.end;
    } while (run.first < run.end);
  });
  return {};
}

/// Gives whether the buffer is constant.
bool Guard::claim(const Buffer& buffer, bool writes) const {
  const bool presumes = ended_ != 0 && (screen_ || !shared_.is_in_order);
  const Use wanted = writes ? Use::written : presumes ? Use::constant : Use::read;
  Use use = buffer.use->load(std::memory_order_relaxed);
  while ((use == Use::unknown || use == Use::read) && use != wanted) {
    if (buffer.use->compare_exchange_weak(use, wanted)) use = wanted;
  }
  // Memory without an owner is the program's, which may have unmapped it.
  if (use == Use::updated || (writes && (!buffer.allocation->writable || !buffer.allocation->owner))) throw Abandoned{};
  if (writes && use == Use::constant) {
    if (shared_.is_in_order) throw NeedsSteps{};
    throw Abandoned{};
  }
  return use == Use::constant;
}

void Guard::record(const Buffer& buffer, const machine::Wave& wave, const Touch& touch) {
  touch.for_each_line([&](u64 address, u64 bytes) __attribute__((always_inline)) {
    Page& page = pages_.at(address, [](u64) { return Page{}; });
    const u64 offset = address % machine::kPageBytes, line = offset / kLineBytes;
    if (touch.writes() && !page.is_saved) [[unlikely]] {
      shared_.undo.save(address - offset, buffer.allocation->host + static_cast<i64>(address - offset - buffer.first));
      page.is_saved = true;
    }
    const LineUse use = LineUse::by(touch.op, bytes);
    if (screen_) screen_->claim(wave, page.lines[line], page.screened[line], use);
    page.lines[line].add(use);
  });
}

}  // namespace lanewise::check
