// The hardware only counts arrivals at a barrier: it neither minds which barrier a wave is at, nor waits for waves that
// have ended, nor looks at EXEC. So a barrier that not all reach opens too early, and hangs nothing. Code that gives
// its waves or lanes different roles relies on that. It is a mistake only where a branch on EXEC goes round a barrier.
#include <fmt/core.h>

#include <algorithm>

#include "check/checks.h"

namespace lanewise::check {
namespace {

class Barriers final : public Check {
 public:
  explicit Barriers(Context& context) : context_(context) {}

  Interest prepare(const Site& site) override {
    const auto is_mask = [](const RegisterUse& use) { return is_exec(use.number); };
    if (site.exits(ir::Exit::Kind::call)) calls_.push_back(&site);
    if (site.exits(ir::Exit::Kind::branch) && std::ranges::any_of(site.reads, is_mask)) exec_branches_.push_back(&site);
    return {.accesses = writes(&site),
            .exit = site.signals_barrier() || site.exits(ir::Exit::Kind::end),
            .can_skip = true,
            .skipped_accesses = writes(&site)};
  }

  std::unique_ptr<BlockSummary> summarise(Sites block) override {
    return std::ranges::any_of(block, writes) ? std::make_unique<NoneAbsent>(waves_) : nullptr;
  }

  void on_workgroup_start(const Group& group) override {
    groups_.of(group) = {};
    const std::span<WaveState> waves = waves_.waves(group);
    for (u32 i = 0; i < waves.size(); ++i) waves[i] = {.lanes = group.workgroup.waves[i].registers.exec()};
  }

  void on_access(const Event& event, const Access& access) override {
    if (access.area == Area::scratch) return;
    WaveState& wave = note_write(event);
    if (access.node.varying && (access.lanes & wave.absent) != 0) report_lanes(event, wave, access.lanes, false);
  }

  void on_skipped_access(const SiteEvent& event, const Touch& touch, ByteRange& /*ignored*/) override {
    if (touch.area != Area::scratch) note_write(event);
  }

  void on_exit(const SiteEvent& event) override {
    WaveState& wave = waves_[event.wave_slot];
    wave.has_ended = !event.site.signals_barrier();
    if (!wave.has_ended) {
      if ((event.exec & wave.absent) != 0) report_lanes(event, wave, event.exec, (event.exec & ~wave.absent) == 0);
      wave.are_back = false;
      const LaneMask absent = event.exec == 0 || context_.launch.snippet ? 0 : wave.lanes & ~event.exec;
      wave.absent = absent != 0 && is_divergent(event.site) ? absent : 0;
      wave.last_write = 0;
    }
    wave.at = &event.site;
  }

  void on_barrier_open(const Group& group, u64 /*tick*/) override {
    GroupState& state = groups_[group.slot];
    const std::span<WaveState> waves = waves_.waves(group);
    const auto is_there = [&](u32 i) { return group.workgroup.waves[i].signals >= group.workgroup.barrier_phase; };
    u32 first = 0;
    while (first + 1 < waves.size() && !is_there(first)) ++first;
    // Other waves' extra signals can open the barrier before a wave has come to any.
    for (u32 i = 0; i < waves.size() && waves[first].at; ++i) {
      if (!waves[i].at) continue;
      const bool is_missing = !is_there(i) && waves[i].has_ended;
      if (is_missing && (state.reported >> i & 1) == 0) {
        report_waves(group, standing(waves), first, i);
        for (u32 k = i; k < waves.size(); ++k) state.reported |= u32{waves[k].has_ended} << k;
      } else if (is_there(i) && !waves[i].has_ended && !waves[first].has_ended && waves[i].at != waves[first].at) {
        if (state.apart.empty() && (is_divergent(*waves[i].at) || is_divergent(*waves[first].at)))
          state = {standing(waves), first, i, false, state.reported};
      }
    }
    if (state.apart.empty()) return;
    const Site *one = waves[state.first].at, *another = waves[state.other].at;
    if (one != another && (one == state.apart[state.other].at || another == state.apart[state.first].at))
      state.staggered = true;
  }

  void on_workgroup_end(const Group& group) override {
    const GroupState& state = groups_[group.slot];
    if (!state.apart.empty() && !state.staggered && state.reported == 0)
      report_waves(group, state.apart, state.first, state.other);
  }

 private:
  struct WaveState {
    LaneMask lanes = 0;        // that it started with
    LaneMask absent = 0;       // from its last barrier
    const Site* at = nullptr;  // that barrier, or its end
    bool has_ended = false;
    bool are_back = false;  // the absent lanes
    u64 last_write = 0;     // the instruction's address, if it has written since that barrier
    u64 written_at = 0;     // its tick
  };

  struct NoneAbsent final : BlockSummary {
    explicit NoneAbsent(Slots<WaveState>& its_waves) : waves(its_waves) {}
    bool is_clean(const SiteEvent& entry) override { return (waves[entry.wave_slot].absent & entry.exec) == 0; }

    Slots<WaveState>& waves;
  };

  struct GroupState {
    /// The waves, when two of them first met at different barriers.
    std::vector<WaveState> apart;
    u32 first = 0, other = 0;
    /// One of the two reached the other's barrier later on: they run staggered by design, as in a ping-pong schedule.
    bool staggered = false;
    u32 reported = 0;  // a bit for each wave that has ended too early
  };

  static bool writes(const Site* site) { return site->stores || site->is_atomic; }

  /// A block's writes share a tick, and may be shown in any order.
  WaveState& note_write(const SiteEvent& event) {
    WaveState& wave = waves_[event.wave_slot];
    const bool is_same_block = std::exchange(wave.written_at, event.tick) == event.tick;
    wave.last_write = std::max(is_same_block ? wave.last_write : 0, event.site.instruction.address);
    return wave;
  }

  /// Whether a branch on EXEC skips or repeats the barrier, or a call that may lead to it.
  bool is_divergent(const Site& barrier) const {
    const auto is_spanned = [&](const Site* site) {
      return std::ranges::any_of(exec_branches_, [&](const Site* branch) {
        const auto [first, end] = std::minmax(branch->instruction.address, branch->program.exit.target);
        return site->instruction.address >= first && site->instruction.address < end;
      });
    };
    return is_spanned(&barrier) || (!context_.is_in_kernel(barrier) && std::ranges::any_of(calls_, is_spanned));
  }

  static std::vector<WaveState> standing(std::span<const WaveState> waves) { return {waves.begin(), waves.end()}; }

  void report_waves(const Group& group, const std::vector<WaveState>& waves, u32 first, u32 other) {
    const WaveState& stray = waves[other];
    const bool only_left = stray.has_ended && stray.last_write < waves[first].at->instruction.address;
    const Caution caution = only_left ? "a return before a barrier" : nullptr;
    context_.findings.add(Kind::barrier_divergence, *waves[first].at, *waves[other].at, caution, [&] {
      const auto place = [&](u32 i) {
        const isa::Instruction& instruction = waves[i].at->instruction;
        return machine::Place{instruction.address, instruction.text, group.workgroup.id, i, waves[i].lanes};
      };
      Diagnostic diagnostic{place(first),
                            fmt::format("wave {} waits at this barrier, but wave {} {}", first, other,
                                        stray.has_ended ? "ended without reaching it" : "is at another"),
                            only_left ? "return only after the last barrier"
                                      : "move the barrier out of the code that only some waves run"};
      for (u32 k = 0; k < waves.size(); ++k) {
        const u32 i = (other + k) % waves.size();
        if (i != first && waves[i].at)
          diagnostic.notes.push_back(
              {place(i), fmt::format("wave {} {} here", i, waves[i].has_ended ? "ended" : "waits")});
      }
      return diagnostic;
    });
  }

  /// Lanes that are gone for good have returned early, which does no harm. These came back. The wave has still waited
  /// for all of them, unless they are at a barrier of their own, which it then reaches only after the others went on.
  void report_lanes(const SiteEvent& event, WaveState& wave, LaneMask active, bool have_their_own) {
    if (std::exchange(wave.are_back, true) && !have_their_own) return;
    const LaneMask skipped = wave.absent;
    const Caution caution = have_their_own ? nullptr : "lanes that go round a barrier";
    context_.findings.add(Kind::barrier_divergence, *wave.at, *wave.at, caution, [&] {
      return Diagnostic{event.place_of(*wave.at, wave.lanes & ~skipped),
                        fmt::format("only some lanes reach this barrier; lanes {} go round it",
                                    report::lane_ranges(skipped & active)),
                        "move the barrier out of the code that only some work-items run",
                        {{event.place(skipped & active), "they carry on here"}}};
    });
  }

  Context& context_;
  std::vector<const Site*> exec_branches_, calls_;  // that have run
  Slots<WaveState> waves_;
  Slots<GroupState> groups_;
};

}  // namespace

std::unique_ptr<Check> check_barriers(Context& context) { return std::make_unique<Barriers>(context); }

}  // namespace lanewise::check
