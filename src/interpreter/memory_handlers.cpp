// Loads, stores and atomics. Half a wave that lies in its TLB entry is moved here, and all else goes to the MMU.

#include "base/lane_mask.h"
#include "interpreter/handlers.h"
#include "machine/atomics.h"
#include "machine/moves.h"

namespace lanewise::interpreter {
namespace {

using ir::Op;

constexpr u32 kRow = 16;
using Row = u32 __attribute__((ext_vector_type(kRow)));
using Half = u32 __attribute__((ext_vector_type(kHalf)));
using HalfMask = bool __attribute__((ext_vector_type(kHalf)));

void load_scalar(const MicroOp& op, const Frame& frame) {
  if ((*frame[op.at[2]] & 1) == 0) return;
  frame.thread->mmu.load_scalar(*frame.wave, *op.access, op.pc, op.tlb_index, pair_at(op, frame, 0), frame[op.at[4]]);
}

/// Leaves out the lanes of `done`.
template <Op kind>
[[gnu::noinline]] void rest_through_mmu(const MicroOp& op, const Frame& frame, LaneMask done) {
  const LaneMask mask = pair_at(op, frame, 2) & low_bits(op.access->scalar ? 1 : frame.lanes) & ~done;
  if (mask == 0) return;
  machine::Mmu& mmu = frame.thread->mmu;
  machine::Transfer transfer{op.access, op.pc, op.tlb_index, 0, mask, frame[op.at[0]], frame[op.at[1]]};
  for (u32 i = 0; i < 4; ++i) transfer.data[i] = transfer.result[i] = frame[op.at[4 + i]];
  if constexpr (kind == Op::load) mmu.load(*frame.wave, transfer);
  if constexpr (kind == Op::store) mmu.store(*frame.wave, transfer);
  if constexpr (kind == Op::atomic) {
    transfer.result = {frame[op.at[8]], frame[op.at[9]]};
    mmu.atomic(*frame.wave, transfer);
  }
}

template <Op kind>
void through_mmu(const MicroOp& op, const Frame& frame) {
  rest_through_mmu<kind>(op, frame, 0);
}

constexpr Half kLanes = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                         16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

#pragma clang diagnostic ignored "-Wpsabi"

// These are inlined into a handler for each kind of host.
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)

template <class Words>
u32 bits_of(const Words& conditions) {
  return __builtin_bit_cast(u32, __builtin_convertvector(conditions, HalfMask));
}

Half half_at(const u32* words) {
  Half half;
  std::memcpy(&half, words, sizeof half);
  return half;
}

/// Half a wave's part of an access, which has passed its checks.
struct Checked {
  u32 first, mask;
  std::byte* base;
  u32 size;  // all that may be reached from `base`
  Half offsets;

  template <class Move>
  void one_by_one(const Move& move) const {
    u32 places[kHalf];
    std::memcpy(places, &offsets, sizeof places);
    for_each_lane(mask, [&](u32 i) { move(first + i, base + places[i]); });
  }

  /// Where lane 0 would be, if the active lanes are part of a run and all of that is in reach.
  std::byte* run_start(u32 bytes) const {
    const Half starts = offsets - kLanes * bytes;
    const u32 start = starts[std::countr_zero(mask)];
    return (bits_of(starts != start) & mask) == 0 && u64{start} + kHalf * bytes <= size ? base + start : nullptr;
  }
};

/// Lanes mostly go in runs, or share an address, as far as a row of their workgroup reaches.
template <u32 bytes>
void move_half(const machine::Load<bytes>& move, const Checked& half) {
  if (std::byte* start = half.run_start(bytes)) return machine::move_run<kHalf, bytes>(move, half.first, start);
  // An inactive lane repeats an active one's load, and nothing uses what it gets.
  const Half active = -__builtin_convertvector(__builtin_bit_cast(HalfMask, half.mask), Half);
  const Half offsets = (half.offsets & active) | (half.offsets[std::countr_zero(half.mask)] & ~active);
  const auto move_row = [&](u32 lane, const Row& row) {
    if (machine::has_stride(row, bytes)) return machine::move_run<kRow, bytes>(move, lane, half.base + row[0]);
    if (machine::has_stride(row, 0)) return move.template spread<kRow>(lane, half.base + row[0]);
    if constexpr (bytes <= 4) {
      move.gather(lane, half.base, row);
    } else {
      move(lane, half.base, row.lo);
      move(lane + machine::kOctet, half.base, row.hi);
    }
  };
  if (half.mask & 0xffff) move_row(half.first, offsets.lo);
  if (half.mask >> kRow) move_row(half.first + kRow, offsets.hi);
}

template <u32 bytes>
void move_half(const machine::Store<bytes>& move, const Checked& half) {
  if (std::byte* start = half.run_start(bytes)) {
    if (half.mask == ~0u) return machine::move_run<kHalf, bytes>(move, half.first, start);
    if constexpr (bytes == 4) {
      return __builtin_masked_store(__builtin_bit_cast(HalfMask, half.mask), half_at(move.rows[0] + half.first),
                                    reinterpret_cast<u32*>(start));
    }
  }
  if (half.mask != ~0u) return half.one_by_one(move);
  const auto move_row = [&](u32 lane, const Row& row) {
    move(lane, half.base, row.lo);
    move(lane + machine::kOctet, half.base, row.hi);
  };
  move_row(half.first, half.offsets.lo);
  move_row(half.first + kRow, half.offsets.hi);
}

template <class T, class F>
void move_half(const machine::Update<T, F>& move, const Checked& half) {
  if (half.mask != ~0u) return half.one_by_one(move);
  u32 places[kHalf];
  std::memcpy(places, &half.offsets, sizeof places);
#pragma unroll 4
  for (u64 i = 0; i < kHalf; ++i) move(half.first + i, half.base + places[i]);
}

template <Op kind, class Move>
void move_through_tlb(const MicroOp& op, const Frame& frame, const Move& move) {
  const ir::Access access = *op.access;
  const machine::TlbEntry entry = access.has_wide_address()
                                      ? frame.thread->mmu.tlb[op.tlb_index]
                                      : machine::TlbEntry{0, frame.wave->lds_bytes, frame.wave->lds};
  const u32 *low = frame[op.at[0]], *high = frame[op.at[1]];
#pragma nounroll
  for (u32 first = 0; first < frame.lanes; first += kHalf) {
    Checked half{first, *frame[op.at[2 + first / kHalf]], entry.host, static_cast<u32>(entry.size)};
    if (half.mask == 0) continue;
    Half outside;
    machine::place_in(entry, access, low, high, first, half.offsets, outside);
    if constexpr (kind == Op::atomic) outside |= (half_at(low + first) + access.offset) & (access.bytes - 1u);
    if (entry.size < access.bytes || (bits_of(outside) & half.mask) != 0)
      return rest_through_mmu<kind>(op, frame, low_bits(first));
    move_half(move, half);
  }
}

template <Op kind, u32 bytes>
using Move = std::conditional_t<kind == Op::load, machine::Load<bytes>, machine::Store<bytes>>;

/// Scratch has a row for each word, so an access is moved word by word.
template <Op kind, u32 bytes>
void in_scratch(const MicroOp& op, const Frame& frame) {
  constexpr u32 kPiece = std::min(bytes, 4u);
  const u32 size = frame.wave->scratch_bytes, row_bytes = 4 * frame.lanes;
#pragma nounroll
  for (u32 first = 0; first < frame.lanes; first += kHalf) {
    const u32 mask = *frame[op.at[2 + first / kHalf]];
    if (mask == 0) continue;
    const Half low = half_at(frame[op.at[0]] + first), offsets = low + op.access->offset;
    auto outside = (offsets > size - bytes) | (offsets % kPiece != 0);
    if (op.access->space == ir::Space::flat)
      outside |= (low >> 31 != 0) | (half_at(frame[op.at[1]] + first) != static_cast<u32>(ir::kPrivateAperture >> 32));
    if (size < bytes || (bits_of(outside) & mask) != 0) return rest_through_mmu<kind>(op, frame, low_bits(first));
    Checked half{first, mask, frame.wave->scratch, size * frame.lanes,
                 offsets / 4 * row_bytes + (kLanes + first) * 4 + offsets % 4};
#pragma nounroll
    for (u32 w = 0; w < bytes / kPiece; ++w, half.offsets += row_bytes)
      move_half(Move<kind, kPiece>{{frame[op.at[4 + w]]}}, half);
  }
}

template <Op kind, u32 bytes>
void through_tlb(const MicroOp& op, const Frame& frame) {
  Move<kind, bytes> move;
  for (u32 w = 0; w < move.kWords; ++w) move.rows[w] = frame[op.at[4 + w]];
  if constexpr (kind == Op::store) machine::fence_before(*op.access);
  move_through_tlb<kind>(op, frame, move);
  if constexpr (kind == Op::load) machine::fence_after(*op.access);
}

template <class T, class F>
void update_through_tlb(const MicroOp& op, const Frame& frame, F update) {
  const auto row = [&](u32 i) { return frame[op.at[i]]; };
  move_through_tlb<Op::atomic>(op, frame,
                               machine::Update<T, F>{{row(4), row(5), row(6), row(7)}, {row(8), row(9)}, update});
}

void any_atomic(const MicroOp& op, const Frame& frame) {
  machine::with_update(*op.access, [&]<class T>(T, auto update) { update_through_tlb<T>(op, frame, update); });
}

/// On a word of LDS, choosing the operation would cost more than doing it.
template <ir::Atomic atomic>
void local_atomic(const MicroOp& op, const Frame& frame) {
  update_through_tlb<u32>(op, frame, [&](u32& place, u32 data, u32 other) {
    return std::exchange(place, machine::updated(*op.access, atomic, place, data, other));
  });
}

#pragma clang attribute pop

MicroOp::Handler atomic_handler(const ir::Access& access) {
  if (access.scalar || access.space == ir::Space::scratch) return through_mmu<Op::atomic>;
  if (access.space != ir::Space::lds || access.bytes != 4) return for_this_host<any_atomic>();
  return [&]<std::size_t... kinds>(std::index_sequence<kinds...>) {
    return std::array{for_this_host<local_atomic<ir::Atomic{kinds}>>()...}[static_cast<u8>(access.atomic)];
  }(std::make_index_sequence<static_cast<u8>(ir::Atomic::function) + 1>());
}

/// The first active lane shows which space is likely.
template <Op kind, u32 bytes>
void flat(const MicroOp& op, const Frame& frame) {
  const LaneMask mask = pair_at(op, frame, 2) & low_bits(frame.lanes);
  const bool is_private = mask != 0 && frame[op.at[1]][std::countr_zero(mask)] == ir::kPrivateAperture >> 32;
  (is_private ? for_this_host<in_scratch<kind, bytes>>() : for_this_host<through_tlb<kind, bytes>>())(op, frame);
}

template <Op kind>
MicroOp::Handler vector_handler(const ir::Access& access) {
  MicroOp::Handler handler = nullptr;
  machine::with_size(access.bytes, [&]<u32 bytes>(machine::Size<bytes>) {
    handler = access.space == ir::Space::flat      ? flat<kind, bytes>
              : access.space == ir::Space::scratch ? for_this_host<in_scratch<kind, bytes>>()
                                                   : for_this_host<through_tlb<kind, bytes>>();
  });
  return handler;
}

void show(const MicroOp& op, const Frame& frame) {
  const machine::ResolvedAccess access(*frame.wave, *op.access, pair_at(op, frame, 2), frame[op.at[0]],
                                       frame[op.at[1]]);
  if (access.active != 0 && !frame.observer->on_block_access(frame.instructions - 1 - op.later, op.kind, access))
    frame.thread->mmu.faulted = true;
}

}  // namespace

MicroOp::Handler showing_handler() { return for_this_host<show>(); }

MicroOp::Handler memory_handler(Op op, const ir::Access& access) {
  if (op == Op::atomic) return atomic_handler(access);
  if (op == Op::store) return access.scalar ? through_mmu<Op::store> : vector_handler<Op::store>(access);
  return access.scalar ? load_scalar : vector_handler<Op::load>(access);
}

}  // namespace lanewise::interpreter
