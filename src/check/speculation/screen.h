#pragma once

#include <vector>

#include "check/context.h"

namespace lanewise::check {

/// How some accesses have used a line: a bit for each byte. A load sets `read`, an atomic `written`, and a store both.
/// So two uses can race only where one's `read` meets the other's `written`.
struct LineUse {
  u64 read = 0, written = 0;

  static LineUse by(ir::Op op, u64 bytes) { return {op == ir::Op::atomic ? 0 : bytes, op == ir::Op::load ? 0 : bytes}; }
  u64 bytes() const { return read | written; }
  /// The bytes in which they may race.
  u64 meets(LineUse other) const { return (read & other.written) | (written & other.read); }
  void add(LineUse other) { *this = {read | other.read, written | other.written}; }
};

/// Stands in for the race detector, as long as no two waves meet in a byte without a barrier between them that plainly
/// orders them. Otherwise it throws NeedsSteps. It sees one workgroup at a time.
class Screen final : public Check {
 public:
  explicit Screen(Context& context);

  Interest prepare(const Site& site) override;
  void on_workgroup_start(const Group& group) override;
  void on_exit(const SiteEvent& event) override;
  void on_barrier_open(const Group& group, u64 tick) override;
  void on_access(const Event& event, const Access& access) override { note_lds(event, access); }
  void on_skipped_access(const SiteEvent& event, const Touch& touch, ByteRange& /*ignored*/) override {
    note_lds(event, touch);
  }

  /// For a line of device memory, which the Guard has found. `before` is how this thread has used it so far, and
  /// `index` is the screen's to keep with it.
  [[gnu::always_inline]] void claim(const machine::Wave& wave, const LineUse& before, u32& index, LineUse use) {
    if (index >= device_lines_ || device_[index].of != &before) index = add_line(before);
    DeviceLine& line = device_[index];
    if (line.interval != device_interval_) pass_barrier(line);
    if ((line.claim(wave.index, use) | use.meets(line.by_earlier_workgroups)) != 0 || is_in_barrier(wave))
      throw NeedsSteps{};
  }

 private:
  /// A line's use by the workgroup's waves, in one interval between barriers.
  struct Line {
    LineUse use;
    u64 shared = 0;            // bytes that several waves have used
    std::array<u64, 5> owner;  // of each of the others: a word for each bit of the wave's index
    u64 interval = 0;

    void clear(u64 now) {
      use = {};
      shared = 0;
      interval = now;
    }

    /// Gives the bytes in which it may race.
    [[gnu::always_inline]] u64 claim(u32 wave, LineUse more) {
      u64 foreign = shared;
      const u64 used = use.bytes();
      for (u32 k = 0; k < owner.size(); ++k) {
        const u64 differs = (owner[k] ^ -u64{wave >> k & 1});
        foreign |= differs & used;
        owner[k] ^= differs & ~used;
      }
      const u64 met = use.meets(more) & foreign;
      shared |= foreign & more.bytes();
      use.add(more);
      return met;
    }
  };

  struct DeviceLine : Line {
    const LineUse* of;
    LineUse by_earlier_workgroups;
  };

  /// A load or an atomic in LDS that has met nothing so far, and so has not been put in its lines.
  struct Deferred {
    Touch touch;
    u32 wave;
    u64 parts;
  };

  /// What it does between its signal and its wait is on neither side of the barrier.
  static bool is_in_barrier(const machine::Wave& wave) { return wave.signals != wave.waits; }

  u32 add_line(const LineUse& before);
  void pass_barrier(DeviceLine& line) const;
  void note_lds(const SiteEvent& event, const Touch& touch);
  void defer(const Touch& touch, u32 wave, u64 parts);
  void catch_up(u64 parts);
  void claim_lds(const Touch& touch, u32 wave);
  void start_lds_interval();

  Context& context_;
  const bool spans_compute_units_;

  std::vector<DeviceLine> device_;  // that this workgroup has touched. It only grows
  u32 device_lines_ = 0;
  u64 device_interval_ = 0;

  std::vector<Line> lds_;
  u64 lds_interval_ = 0;
  bool has_lds_in_flight_ = false;  // at the barrier that is filling
  /// The LDS is cut into 64 parts. These have a bit for each: all its use in this interval, and that of the accesses
  /// which were deferred and then dropped.
  const u32 part_bits_;
  LineUse parts_, dropped_parts_;
  u64 deferred_parts_ = 0;
  std::vector<Deferred> deferred_;
  std::vector<u64> addresses_;  // of those. They never move
};

}  // namespace lanewise::check
