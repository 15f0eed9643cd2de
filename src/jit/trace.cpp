#include "jit/trace.h"

#include <algorithm>

#include "ir/fuse.h"
#include "jit/linear.h"
#include "jit/spans.h"

namespace lanewise::jit {
namespace {

using ir::Op;
using ir::Value;
using Kind = ir::Exit::Kind;
namespace sreg = ir::sreg;

constexpr std::size_t kMostInstructions = 400, kMostNodes = 6000;
/// Each span has a TLB entry to itself.
constexpr u32 kMostWideAccesses = machine::Mmu::kEntriesOfAKind / 2;
/// A loop is unrolled to at least the first number of instructions, and then to the second of trips.
constexpr std::size_t kUnrolledInstructions = 64, kTrips = 4;
constexpr u32 kLongestSplitBarrier = 32;

class Recorder {
 public:
  explicit Recorder(const Recording& recording)
      : recording_(recording),
        lanes_(recording.wave.registers.lanes),
        pc_(recording.wave.pc),
        mode_(recording.wave.mode()),
        fuser_(lanes_, recording.wave.registers.all_active(), recording.host.has_avx512()),
        forms_(fuser_.program(), recording) {}

  Trace run() && {
    recording_.block ? take_block() : follow_wave();
    trace_.score += place_spans(trace_, fuser_.program(), forms_, recording_);
    trace_.may_improve |= forms_.missed();
    return std::move(trace_);
  }

 private:
  void follow_wave() {
    const Flow::Step* step = nullptr;
    do {
      step = &recording_.flow.at(pc_, mode_);
      add(*step);
    } while (go_on());
    if (const auto exec = this->exec().known()) trace_.all_active = exec == low_bits(lanes_);
    trace_.mode = next_mode();
    fuser_.commit(step->after);
  }

  /// The observer may look at any register afterwards.
  void take_block() {
    trace_.is_observed = true;
    const auto& instructions = recording_.block->instructions;
    std::vector<Flow::Step> steps(instructions.size());
    for (std::size_t i = steps.size(); i-- > 0;) {
      steps[i].translation = instructions[i];
      if (i == 0) break;
      steps[i - 1].after = steps[i].after;
      steps[i - 1].after.step_back(instructions[i]->program);
    }
    for (const Flow::Step& step : steps) add(step);
    fuser_.commit(steps.back().after);
  }

  Value exec() {
    const Value low = fuser_.sgpr(sreg::exec);
    return lanes_ == 64 ? pack(low, fuser_.sgpr(sreg::exec + 1)) : low;
  }

  std::optional<u32> next_mode() { return changed_mode_ ? fuser_.sgpr(sreg::mode).known() : mode_; }

  void add(const Flow::Step& step) {
    const ir::Program& program = step.translation->program;
    for (const ir::Access& access : program.accesses) {
      wide_accesses_ += access.has_wide_address() && !access.rare;
      if (access.group != 0 && !access.scalar && !access.rare) assume_descriptor(access.group - 1);
    }
    fuser_.add(program, step.after);
    trace_.instructions.push_back(step.translation);
    changed_mode_ = false;
    for (const ir::Node& node : program.nodes) {
      if (node.op != Op::write_sgpr) continue;
      if (node.immediate == sreg::exec && !recording_.block) assume_exec();
      changed_mode_ |= node.immediate == sreg::mode;
    }
  }

  /// A scalar's value in this wave, if guards can test it. Without enough `speculation`, only a constant's.
  std::optional<u64> foresee(Value value, Speculation needed) {
    if (value.known() || recording_.speculation < needed) return value.known();
    const Linear& form = forms_[value.id];
    return forms_.holds(form) ? std::optional(forms_.observed(form.base)) : std::nullopt;
  }

  void assume(Value value, u64 bits) {
    if (value.known()) return;
    const Linear form = forms_[value.id];
    forms_.require(form.holds & eq(form.base, form.base.builder->constant(value.type(), bits)));
    ++trace_.score;
  }

  /// The fields that say what kind of buffer it is. With them known, little is left of its addressing.
  void assume_descriptor(u32 first) {
    for (const auto [number, fields] : {std::pair(first + 1, 0xffff'0000u), {first + 3, ~0u}}) {
      if (number >= sreg::m0) return;
      const Value word = fuser_.sgpr(number), kind = word & fields;
      const auto bits = kind.known() ? std::nullopt : foresee(kind, Speculation::addresses);
      if (!bits) continue;
      assume(kind, *bits);
      fuser_.replace_sgpr(number, (word & ~fields) | *bits);
    }
  }

  /// Whole waves mostly pass a test of bounds, or fail it.
  void assume_exec() {
    const Value mask = exec();
    const auto bits = foresee(mask, Speculation::branches);
    if (!bits || mask.known() || (*bits != 0 && *bits != low_bits(lanes_))) return;
    assume(mask, *bits);
    for (u32 half = 0; half < lanes_ / 32; ++half) fuser_.replace_sgpr(sreg::exec + half, fuser_.builder().b32(*bits));
  }

  bool has_room(std::size_t instructions = 1) {
    return trace_.instructions.size() + instructions <= kMostInstructions &&
           fuser_.program().nodes.size() < kMostNodes && wide_accesses_ < kMostWideAccesses;
  }

  /// Moves to the instruction that the wave will run next, unless the trace should end here.
  bool go_on() {
    ir::Exit& exit = fuser_.program().exit;
    const u64 next = trace_.end();
    if (exit.kind == Kind::barrier_wait && in_barrier_) exit.kind = Kind::barrier;
    if (exit.kind == Kind::barrier_signal) in_barrier_ = exit.target == 0 && wait_follows(next);
    if (in_barrier_ && exit.kind != Kind::barrier) {
      pc_ = next;
      return true;
    }
    if (exit.kind == Kind::next) return enter(next);
    if (exit.kind != Kind::branch && !exit.is_jump()) return false;

    const Value value{&fuser_.builder(), exit.value};
    const bool is_fixed = fuser_.program()[value.id].op == Op::code_address;
    const auto bits = is_fixed ? fuser_.program()[value.id].immediate : foresee(value, Speculation::branches);
    if (!bits) return false;
    u64 target = *bits ? exit.target : next;
    if (exit.is_jump()) target = *bits & ~u64{3};
    goes_back_ = exit.is_jump() || target < next;
    if (goes_back_ && recording_.yields_exactly) return false;
    const auto mode = next_mode();
    if (!mode || !(target == recording_.wave.pc ? unroll(*mode) : enter(target, mode))) return false;
    if (!is_fixed) assume(value, *bits);
    trace_.goes_back |= goes_back_;
    return true;
  }

  /// A loop has a trace of its own.
  bool enter(u64 pc, std::optional<u32> mode = {}) {
    if (!has_room()) return false;
    const Flow::Step& step = recording_.flow.at(pc, mode.value_or(mode_));
    // A wave that has gone back must come to a place where it can yield, and a barrier is none.
    const ir::Exit& exit = step.translation->program.exit;
    const bool stays = exit.kind == Kind::next || exit.kind == Kind::branch || exit.is_jump() || exit.kind == Kind::end;
    if (step.is_loop_head || ((trace_.goes_back || goes_back_) && !stays)) return false;
    pc_ = pc;
    mode_ = mode.value_or(mode_);
    return true;
  }

  /// Several trips at once keep more values in the host's registers.
  bool unroll(u32 mode) {
    const std::size_t trip = trace_.instructions.size() / trips_;
    if (mode != recording_.wave.mode() || !has_room(trip) ||
        (trips_ >= kTrips && trace_.instructions.size() >= kUnrolledInstructions))
      return false;
    trace_.may_improve = true;  // this wave may be near the loop's end
    if (recording_.speculation < Speculation::loops) return false;
    ++trips_;
    pc_ = recording_.wave.pc;
    mode_ = mode;
    return true;
  }

  /// A signal may as well come at its wait, if nothing between can wait for another wave. Together they are a barrier.
  bool wait_follows(u64 pc) {
    u32 accesses = wide_accesses_;
    for (u32 i = 0; i < kLongestSplitBarrier && accesses <= kMostWideAccesses && !recording_.yields_exactly; ++i) {
      const machine::Translation& translation = *recording_.flow.at(pc, mode_).translation;
      if (translation.program.exit.kind != Kind::next) return translation.program.exit.kind == Kind::barrier_wait;
      accesses += translation.program.accesses.size();
      pc = translation.instruction.next();
    }
    return false;
  }

  const Recording& recording_;
  u32 lanes_;
  u64 pc_;
  u32 mode_;
  ir::Fuser fuser_;
  LinearForms forms_;
  Trace trace_;
  u32 wide_accesses_ = 0, trips_ = 1;
  bool changed_mode_ = false;  // the last instruction
  bool in_barrier_ = false;
  bool goes_back_ = false;  // the last branch or jump
};

}  // namespace

std::vector<std::optional<i64>> Guards::known_steps(const Span& span) const {
  std::vector<std::optional<i64>> known(std::countr_zero(program.lanes), 0);
  for (u32 k = 0; k < span.steps.size(); ++k) {
    const ir::Node& step = program[span.steps[k]];
    known[k] = step.op == Op::constant ? std::optional<i64>(static_cast<i32>(step.immediate)) : std::nullopt;
  }
  return known;
}

Trace record_trace(const Recording& recording) { return Recorder(recording).run(); }

}  // namespace lanewise::jit
