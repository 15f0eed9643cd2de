#pragma once

#include <exception>
#include <memory>
#include <unordered_map>
#include <vector>

#include "check/context.h"
#include "machine/block_observer.h"

namespace lanewise::check {

class Guard;
class SharedMemoryState;

/// Runs every wanted check on one launch. Make it the dispatch's observer, or forward every call to it.
class Checker final : public machine::BlockObserver {
 public:
  /// `on_finding` is called when a finding is first seen, from one of the observer's calls.
  Checker(const launch::Launch& launch, Filter filter, Findings::Callback on_finding = {});
  /// For one thread of a Speculation.
  Checker(const launch::Launch& launch, Filter filter, SharedMemoryState& shared, bool screens);
  ~Checker() override;

  /// Lets --nan trace a value back into earlier launches.
  void follow_on_from(EarlierInfinities& earlier) { context_.earlier_infinities = &earlier; }

  const Guard& guard() const { return *guard_; }
  /// Takes in what another thread's checker has found and counted.
  void absorb(const Checker& other);

  const RacedWords& raced_words() const { return context_.raced_words; }
  /// In place of every check, learns whether the launch uses what it reads from those words.
  void only_follow(const RacedWords& words);
  bool uses_raced_value() const { return context_.uses_raced_value; }
  void excuse_raced_reads() { context_.findings.excuse_global_races("a racing read whose value is never used"); }

  /// With repeats folded and counted. Faults are not among them.
  std::vector<report::Finding> findings() const { return context_.findings.list(); }
  u64 suppressed() const { return context_.findings.suppressed(); }
  /// Says where findings were left out, and where a bounded history may have hidden one.
  void warn_of_limits(report::Report& report) const;
  /// Hands what the launch has written on to later launches. A debugger, which may run it again, does not.
  void commit();
  /// By the range checks of buffer instructions, which is legal.
  u64 dropped_lanes() const { return context_.dropped_lanes; }

  void on_workgroup_start(const machine::Workgroup& workgroup) override;
  void on_workgroup_end(const machine::Workgroup& workgroup) override;
  void on_barrier_open(const machine::Workgroup& workgroup) override;
  bool sees_deadlock() const override;
  void on_access(const machine::Step& step, const ir::Node& memory) override;
  bool takes_over_atomic() override { return has_deferred_; }
  void on_step(const machine::Step& step) override;

  // blocks.cpp
  const machine::Block* enter_block(const machine::Wave& wave, machine::Code& code) override;
  bool on_linear_accesses(std::span<const machine::LinearAccess> accesses, const u64* values) noexcept override;
  bool on_block_access(u32 instruction, ir::Op op, const machine::ResolvedAccess& resolved) noexcept override;
  void leave_block() override;

 private:
  struct Watched;

  /// A block, and the checks' summaries of it.
  struct HotBlock {
    machine::Block code;
    std::vector<const Watched*> watched;
    std::vector<const Site*> sites;
    std::vector<std::unique_ptr<BlockSummary>> summaries;
    Outstanding::Effect effect;
    std::vector<ByteRange> ignored;  // by instruction: see Check::on_skipped_access
    i64 debt = 0;                    // in steps
  };

  /// A site, and the checks that want to see it.
  struct Watched {
    const machine::Translation* translation = nullptr;
    const Site* site = nullptr;
    std::vector<Check*> accesses, steps, exits, skipped_accesses;
    bool ticks = false, can_skip = false;
    Watched* next = nullptr;  // what ran after it last time
    u32 runs = 0;
    std::unique_ptr<HotBlock> block;  // that starts here
  };

  struct Recent {
    u64 pc = ~u64{0};
    u32 mode = 0;
    Watched* watched = nullptr;
  };

  void switch_to(const machine::Wave& wave);
  Group group_of(const machine::Workgroup& workgroup);
  Event event_of(const machine::Step& step);
  SiteEvent event_at(const Site& site) const { return {*wave_, site, group_slot_, wave_slot_, exec_, tick_}; }
  Touch touch_of(ir::Op op, const machine::ResolvedAccess& resolved, Area area) const;
  Watched& watch(const machine::Translation& translation);

  // blocks.cpp
  bool start_block(Watched& head, const machine::Wave& wave, machine::Code& code);
  std::unique_ptr<HotBlock> summarise(std::span<const Watched* const> watched);
  static bool is_clean(const HotBlock& block, const SiteEvent& entry);
  void refuse(Watched& head, const SiteEvent& entry);
  void show_skipped(u32 instruction, const Touch& touch);
  std::span<const u64> scratch_strides();

  Filter filter_;
  Context context_;
  std::vector<std::unique_ptr<Check>> checks_;
  std::unique_ptr<Guard> guard_;

  std::unordered_map<const machine::Translation*, Watched> watched_;
  Watched start_;
  Watched* current_ = &start_;
  std::array<Recent, 512> recent_;

  HotBlock* block_ = nullptr;  // that is running
  u32 steps_left_ = 0;         // of one that was refused
  std::exception_ptr error_;   // which must not pass through compiled code
  std::array<u64, 6> scratch_strides_{};

  std::unordered_map<const machine::Workgroup*, u32> slots_;
  u32 waves_in_a_group_;
  const machine::Wave* wave_ = nullptr;  // that ran last
  u32 group_slot_ = 0, wave_slot_ = 0;
  LaneMask exec_ = 0;
  u64 tick_ = 1;
  LaneMask lds_lanes_ = 0;     // of the flat instruction at hand
  bool has_deferred_ = false;  // the access at hand
};

}  // namespace lanewise::check
