// Waves that spin for ever. A wave that comes round a loop with all its state as it was, while nothing has changed in
// memory, will do so again. If that holds for every wave that could change anything, the launch cannot end.
#include <algorithm>
#include <cstring>

#include "check/checks.h"
#include "machine/atomics.h"

namespace lanewise::check {
namespace {

using Exit = ir::Exit::Kind;

/// Wave instructions without progress before anything is compared.
constexpr u64 kQuiet = 1 << 17;
/// Iterations of a polling loop by which the scheduler has let in every workgroup that it will.
constexpr u64 kSettled = 1 << 10;

class Deadlock final : public Check {
 public:
  explicit Deadlock(Context& context) : context_(context), unstarted_(context.launch.grid().product()) {}

  Interest prepare(const Site& site) override {
    const bool loops = site.exits(Exit::branch) && site.program.exit.target <= site.instruction.address;
    // A skipped access is not taken for progress. If that makes the launch seem stuck, it is undone and stepped.
    return {.accesses = site.accesses_memory(),
            .steps = site.exits(Exit::gws_barrier) || site.has(ir::Op::clock) || site.is_atomic,
            .exit = loops || site.exits(Exit::end),
            .can_skip = true};
  }

  void on_workgroup_start(const Group& group) override {
    waves_.waves(group);
    groups_.resize(std::max<std::size_t>(groups_.size(), group.slot + 1));
    groups_[group.slot].emplace(group);
    --unstarted_;
    progress();
  }
  void on_workgroup_end(const Group& group) override { groups_[group.slot].reset(); }
  void on_barrier_open(const Group& /*group*/, u64 /*tick*/) override { progress(); }

  void on_access(const Event& event, const Access& access) override {
    if (access.area == Area::scratch) return;
    if (access.node.op == ir::Op::store) return progress();
    if (access.area != Area::global) return;
    WaveState& wave = waves_[event.wave_slot];
    if (event.site.program.access(access.node).coherent) {
      wave.polls = true;
    } else {
      wave.reads = true;
    }
  }

  void on_step(const Event& event) override {
    if (!event.site.is_atomic || changes_memory(event)) progress();
  }

  void on_exit(const SiteEvent& event) override { event.site.exits(Exit::end) ? progress() : end_iteration(event); }

 private:
  struct WaveState {
    u64 since = 0;  // the `progress_at_` for which the rest holds
    u64 iterations = 0, repeats = 0;
    u64 pc = 0;
    std::vector<std::byte> snapshot;
    bool polls = false, reads = false;  // global memory, since the snapshot: past the caches, and not
  };

  void progress() { progress_at_ = context_.steps; }

  static bool changes_memory(const Event& event) {
    const ir::Program& program = event.site.program;
    for (ir::Id id = 0; id < program.nodes.size(); ++id) {
      const ir::Node& node = program[id];
      if (node.op != ir::Op::atomic) continue;
      const ir::Access& access = program.access(node);
      for (LaneMask rest = event.step.mask(node.args[1]); rest != 0; rest &= rest - 1) {
        const auto value = [&](ir::Id of) { return event.step.value(of, std::countr_zero(rest)); };
        const u64 old = value(id), data = value(node.args[2]), other = value(node.args[3]);
        const u64 updated = access.bytes == 8 ? machine::updated<u64>(access, access.atomic, old, data, other)
                                              : machine::updated<u32>(access, access.atomic, old, data, other);
        if (updated != old) return true;
      }
    }
    return false;
  }

  static std::array<std::span<const std::byte>, 3> state_of(const machine::Wave& wave) {
    const ir::Registers& registers = wave.registers;
    return {std::as_bytes(std::span(registers.scalar)),
            std::as_bytes(std::span(registers.vector, std::size_t{registers.vgprs} * registers.lanes)),
            std::span(wave.scratch, std::size_t{wave.scratch_bytes} * registers.lanes)};
  }

  static bool is_unchanged(const machine::Wave& wave, const WaveState& state) {
    const std::byte* saved = state.snapshot.data();
    return wave.pc == state.pc && std::ranges::all_of(state_of(wave), [&](std::span<const std::byte> part) {
             return part.empty() ||
                    std::memcmp(part.data(), std::exchange(saved, saved + part.size()), part.size()) == 0;
           });
  }

  /// Brent's cycle detection: compare with a snapshot that is renewed at each power of two.
  void end_iteration(const SiteEvent& entry) {
    if (context_.steps - progress_at_ <= kQuiet) return;
    WaveState& state = waves_[entry.wave_slot];
    if (state.since != progress_at_ + 1) state = {.since = progress_at_ + 1};
    if (state.repeats != 0) {
      if (++state.repeats % kSettled == 0) context_.deadlocked |= is_deadlocked(*groups_[entry.group_slot]);
    } else if (is_unchanged(entry.wave(), state)) {
      state.repeats = 1;
    } else if (std::has_single_bit(++state.iterations)) {
      state.pc = entry.wave().pc;
      state.polls = state.reads = false;
      state.snapshot.clear();
      for (const auto part : state_of(entry.wave()))
        state.snapshot.insert(state.snapshot.end(), part.begin(), part.end());
    }
  }

  /// Whether each of its waves has ended, waits at a barrier, or spins in a way that passes `test`.
  template <class Test>
  bool is_stuck(const Group& group, Test test) const {
    return std::ranges::all_of(group.workgroup.waves, [&](const machine::Wave& wave) {
      using enum machine::Wave::State;
      const WaveState& state = waves_[group.first_wave_slot + wave.index];
      if (wave.state == ended || (wave.state == at_barrier && wave.waits > group.workgroup.barrier_phase)) return true;
      return state.since == progress_at_ + 1 && state.repeats >= kSettled && test(state);
    });
  }

  bool is_deadlocked(const Group& group) const {
    if (is_stuck(group, [](const WaveState& wave) { return !wave.polls && !wave.reads; })) return true;
    if (context_.launch.from_program) return false;
    // The scheduler is slow to let more workgroups in for a loop that does not look like polling.
    const auto has_had_its_chance = [&](const WaveState& wave) { return wave.polls || unstarted_ == 0; };
    return std::ranges::all_of(groups_,
                               [&](const auto& other) { return !other || is_stuck(*other, has_had_its_chance); });
  }

  Context& context_;
  Slots<WaveState> waves_;
  std::vector<std::optional<Group>> groups_;
  u64 unstarted_;
  u64 progress_at_ = 0;
};

}  // namespace

std::unique_ptr<Check> check_deadlock(Context& context) { return std::make_unique<Deadlock>(context); }

}  // namespace lanewise::check
