#include "check/speculation/guard.h"

#include <algorithm>

namespace lanewise::check {
namespace {

using Use = SharedMemoryState::Use;

/// Whether any order of such atomics leaves the same value.
bool commutes(ir::Atomic atomic) {
  using enum ir::Atomic;
  constexpr std::array kAll{add, sub, min_signed, min_unsigned, max_signed, max_unsigned, bit_and, bit_or, bit_xor};
  return std::ranges::count(kAll, atomic) != 0;
}

}  // namespace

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
                          {{allocation->address, allocation->end()}, &shared_.of(allocation->address), allocation});
}

/// Whether the access may be part of a handshake with the host or another launch, which would not expect it twice.
bool Guard::may_signal(const Site& site, const Touch& touch) const {
  if (touch.op == ir::Op::atomic || site.memory.cache.non_temporal || touch.detail.coherent) return true;
  const bool marks_atomic_stores =
      context_.target.has(Feature::l2_write_back) || context_.target.has(Feature::scope_field);
  return touch.writes() && has_written_ && !marks_atomic_stores && touch.extent.size() <= 8;
}

ByteRange Guard::on_access(const SiteEvent& event, const Touch& touch) {
  if (context_.launch.from_program && may_signal(event.site, touch)) throw Abandoned{};
  has_written_ |= touch.writes();
  const Buffer& buffer = buffer_at(touch.extent.first);
  // A scalar load may run a little past the end.
  if (touch.extent.end <= buffer.end || (touch.detail.scalar && !touch.writes())) {
    if (claim(buffer, event.site, touch)) return buffer;
    record(buffer, event.wave(), touch);
    return {};
  }
  touch.for_each_run([&](ByteRange run) {
    do {
      const Buffer& own = buffer_at(run.first);
      Touch piece = touch;
      piece.extent = {{run.first, std::min(run.end, own.end)}, true};
      if (!claim(own, event.site, piece)) record(own, event.wave(), piece);
      run.first = own.end;
    } while (run.first < run.end);
  });
  return {};
}

/// Gives whether the buffer is constant. A thread's first workgroup shows which buffers the kernel writes.
bool Guard::claim(const Buffer& buffer, const Site& site, const Touch& touch) const {
  const bool writes = touch.writes();
  Use use = buffer.shared->use.load(std::memory_order_relaxed);
  if (use == Use::unknown && (writes || ended_ != 0) && (screen_ || !shared_.is_in_order)) {
    const Use wanted = writes ? Use::written : Use::constant;
    if (buffer.shared->use.compare_exchange_strong(use, wanted)) use = wanted;
  }
  if (!writes) return use == Use::constant;
  // Memory without an owner is the program's, which may have unmapped it.
  if (!buffer.allocation->writable || !buffer.allocation->owner) throw Abandoned{};
  if (use == Use::constant && shared_.is_in_order) throw NeedsSteps{};
  if (use == Use::constant || (touch.op == ir::Op::atomic && !allows_atomic(buffer, site, touch.detail)))
    throw Abandoned{};
  return false;
}

/// Threads may share atomics if their order cannot show: the buffer has one kind of them, and no wave gets the result.
bool Guard::allows_atomic(const Buffer& buffer, const Site& site, const ir::Access& access) const {
  if (!screen_) return false;
  if (shared_.is_in_order) return true;
  const u32 kind = access.bytes << 8 | static_cast<u32>(access.atomic);
  u32 first = buffer.shared->atomic_kind.load(std::memory_order_relaxed);
  if (first == 0 && buffer.shared->atomic_kind.compare_exchange_strong(first, kind)) first = kind;
  return first == kind && commutes(access.atomic) && site.writes.empty();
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
