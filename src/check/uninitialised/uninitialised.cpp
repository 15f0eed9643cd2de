// Follows undefined bits through each instruction's program, and reports them where they come to matter. What is read
// from a lane that is off, or from beyond the LDS, is followed in the same way. So is what was read in a race, in a run
// of its own in which all else counts as defined.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "check/checks.h"
#include "check/uninitialised/block_shadow.h"
#include "check/uninitialised/lane_reads.h"
#include "check/uninitialised/shadow_memory.h"
#include "check/uninitialised/shadow_registers.h"
#include "ir/lanes.h"
#include "launch/undefined_results.h"

namespace lanewise::check {
namespace {

using ir::Id;
using ir::Op;
namespace sreg = ir::sreg;

class Uninitialised final : public Check {
 public:
  Uninitialised(Context& context, const RacedWords* raced) : context_(context), raced_(raced), sources_(1) {
    sources_.emplace_back().cause = raced ? Cause::raced : Cause::earlier_result;
    if (!raced) device_.follow(context.launch);
  }

  Interest prepare(const Site& site) override {
    const ir::Program& program = site.program;
    if (shadows_.size() < program.nodes.size()) shadows_.resize(program.nodes.size());
    const Facts& facts = facts_.emplace_back(
        Facts{!site.indexes_registers, adds(site), raced_ ? ir::kNone : lane_read_in(site), writes_under_exec(site)});
    // Whether a wave of 32 reads a lane that it lacks depends on values.
    const bool can_skip = facts.is_simple && (facts.lane_read == ir::kNone || context_.lanes == 64);
    return {.accesses = site.accesses_memory(),
            .steps = !program.nodes.empty(),
            .can_skip = can_skip,
            .skipped_accesses = site.accesses_memory()};
  }

  void on_workgroup_start(const Group& group) override {
    ShadowMemory& lds = lds_.of(group);
    if (!raced_) lds.forget();
    const std::span<WaveState> waves = waves_.waves(group);
    for (u32 i = 0; i < waves.size(); ++i) {
      if (!raced_) waves[i].scratch.forget();
      if (!at_start_) start(at_start_.emplace(), group.workgroup.waves[i].registers.vgprs);
      waves[i].registers.restart_as(*at_start_);
    }
  }

  void commit() override {
    device_.commit();
    if (uses_result_ && context_.launch.undefined_results) context_.launch.undefined_results->note_use();
  }

  void on_access(const Event& event, const Access& access) override {
    begin(event);
    const Id id = &access.node - event.site.program.nodes.data();
    ShadowMemory& memory = memory_of(event, access.area);
    if (raced_ && access.area == Area::global && !access.writes()) mark_raced_words(event, access);
    const LaneMask undefined = access.node.op == Op::store ? 0 : memory.undefined_lanes(access);
    if (all_defined_ && undefined == 0) {
      if (access.node.op == Op::store) memory.define(access);
      return;
    }
    if (undefined != 0) context_.stepped_sites.insert(event.site.index);
    all_defined_ = false;
    evaluate(event, id + 1);
    check_address(event, access);
    const auto is_undefined = [&](Id arg) { return (shadows_[arg].lanes & access.lanes) != 0; };
    if (access.area == Area::global && (undefined != 0 || std::ranges::any_of(access.node.arguments(), is_undefined))) {
      if (access.writes()) need_exact_shadows();
      // Threads share the words of deferred atomics, but not their shadows.
      if (access.op == Op::atomic && context_.screens) throw NeedsSteps{};
    }
    if (access.node.op == Op::load) load(event, access, id, memory, undefined);
    if (access.node.op == Op::store) store(event, access, memory);
    if (access.node.op == Op::atomic) atomic(event, access, id, memory, undefined);
  }

  void on_skipped_access(const SiteEvent& event, const Touch& touch, ByteRange& ignored) override {
    ShadowMemory& memory = memory_of(event, touch.area);
    if (touch.op == ir::Op::store) return memory.define(touch);
    const std::optional<ByteRange> defined = memory.defined_round(touch);
    if (!defined) throw NeedsSteps{};
    narrow(ignored, *defined);
  }

  void on_step(const Event& event) override {
    begin(event);
    begun_ = false;
    ShadowRegisters& registers = waves_[event.wave_slot].registers;
    const Id lane_read = facts_[event.site.index].lane_read;
    const StrayLanes stray = lane_read == ir::kNone ? StrayLanes{} : find_stray_lanes(event, lane_read);
    if (all_defined_ && stray.lanes == 0 && define_results(event, registers)) return;

    if (stray.lanes != 0) mark(event, lane_read, stray);
    const ir::Program& program = event.site.program;
    evaluate(event, program.nodes.size());
    for (const ir::Node& node : program.nodes) {
      if (ir::is_write(node.op)) write(event, node, registers);
      if (node.op == Op::wave_call) multiply(event, *program.functions[node.immediate], registers);
    }
    const ir::Exit& exit = program.exit;
    const bool decides = exit.kind == ir::Exit::Kind::branch || exit.is_jump();
    if (decides && exit.value != ir::kNone && shadows_[exit.value].lanes != 0)
      report_control(event, event.exec, shadows_[exit.value].origin, "this branch depends on");
  }

  std::unique_ptr<BlockSummary> summarise(Sites block) override { return std::make_unique<Summary>(*this, block); }

 private:
  struct Facts {
    bool is_simple, adds;
    Id lane_read;
    bool writes_under_exec;
  };

  struct WaveState {
    ShadowRegisters registers;
    ShadowMemory scratch;
  };

  class Summary final : public BlockSummary {
   public:
    Summary(Uninitialised& check, Sites block) : check_(check), shadow_(block) {
      const auto reads_lanes = [&](const Site* site) { return check.facts_[site->index].lane_read != ir::kNone; };
      if (std::ranges::any_of(block, reads_lanes)) needed_lanes_ = low_bits(check.context_.lanes);
    }

    bool is_clean(const SiteEvent& entry) override {
      const ShadowRegisters& registers = check_.waves_[entry.wave_slot].registers;
      guess_ = nullptr;
      if ((needed_lanes_ & ~entry.exec) != 0) return false;
      if (shadow_.reads_only_defined(registers, entry.exec)) return true;
      if (check_.context_.screens) guess_ = shadow_.guess(registers, entry.exec);
      return guess_ != nullptr;
    }

    void apply(const SiteEvent& entry) override {
      ShadowRegisters& registers = check_.waves_[entry.wave_slot].registers;
      if (!guess_) return shadow_.define_results(registers, entry.exec);
      for (const RegisterUse& use : *guess_) {
        const LaneMask lanes = use.every_lane ? ~LaneMask{0} : entry.exec;
        use.bits == 0 ? registers.define(use.number, lanes) : registers.undefine(use.number, lanes, use.bits);
        check_.has_guessed_ |= use.bits != 0;
      }
    }

   private:
    Uninitialised& check_;
    BlockShadow shadow_;
    LaneMask needed_lanes_ = 0;
    const std::vector<RegisterUse>* guess_ = nullptr;
  };

  enum class Cause : u8 {
    unwritten,
    /// Device memory, or a register in a called function, which saves its caller's whatever they hold.
    unwritten_but_copied,
    beyond_lds,
    off_lane,
    missing_lane,
    raced,
    earlier_result,
  };

  /// An instruction that read what was never written.
  struct Source {
    const Site* site = nullptr;
    std::string place;  // "v3", "LDS"; of a lane, what was read
    Cause cause = Cause::unwritten;
    machine::Place reader;  // of a lane

    bool is_lane() const { return cause == Cause::off_lane || cause == Cause::missing_lane; }
  };

  ShadowMemory& memory_of(const SiteEvent& event, Area area) {
    if (area == Area::global) return device_;
    return area == Area::lds ? lds_[event.group_slot] : waves_[event.wave_slot].scratch;
  }

  /// A guess may have too many bits undefined, so nothing that lasts may rest on one.
  void need_exact_shadows() const {
    if (has_guessed_) throw NeedsSteps{};
  }

  Cause cause_of(Origin origin) const { return sources_[origin.source].cause; }

  /// What the kernel descriptor asks for is defined, and so are the hardware's own registers.
  void start(ShadowRegisters& registers, u32 vgprs) const {
    registers.reset(vgprs, context_.lanes, !context_.launch.snippet && !raced_);
    const target::KernelDescriptor& descriptor = context_.descriptor;
    u32 sgprs =
        descriptor.user_sgprs(context_.target) + descriptor.wants_workgroup_info() + descriptor.wants_scratch_offset();
    for (u32 d = 0; d < 3; ++d) sgprs += descriptor.wants_workgroup_id(d);
    for (Register r = 0; r < kFirstVector; ++r) {
      if (r < sgprs || (r >= sreg::ttmp && r != sreg::m0 && r != sreg::scc)) registers.define(r);
    }
    const u32 ids =
        context_.target.has(Feature::packed_work_item_ids) ? 1 : std::min(descriptor.work_item_dimensions(), 3u);
    for (u32 row = 0; row < ids; ++row) registers.define(kFirstVector + row);
  }

  /// Most instructions read nothing undefined, and then no node needs a shadow.
  [[gnu::always_inline]] void begin(const Event& event) {
    if (std::exchange(begun_, true)) return;
    evaluated_ = 0;
    all_defined_ = facts_[event.site.index].is_simple &&
                   waves_[event.wave_slot].registers.are_defined(event.site.reads, event.exec);
  }

  /// False if it takes more than EXEC to tell which bits are written.
  [[gnu::always_inline]] bool define_results(const Event& event, ShadowRegisters& registers) {
    for (const RegisterUse& use : event.site.writes) {
      const ShadowRegisters::Summary& summary = registers[use.number];
      if (summary.lanes == 0 || (summary.bits & use.bits) == 0) continue;
      if (use.bits != ~0u || (is_vector(use.number) && !facts_[event.site.index].writes_under_exec)) return false;
      registers.define(use.number, use.every_lane ? ~LaneMask{0} : event.exec);
    }
    return true;
  }

  /// Makes the result of a read of other lanes undefined, where those are off or missing.
  void mark(const Event& event, Id id, const StrayLanes& stray) {
    evaluate(event, id + 1);
    Shadow& shadow = shadows_[id];
    if ((shadow.lanes & event.exec & ~stray.lanes) == 0) {
      const Cause cause = stray.are_missing ? Cause::missing_lane : Cause::off_lane;
      shadow.origin = origin_at(event, kRegisters + static_cast<u32>(cause), [&] {
        return Source{&event.site, describe(event, stray), cause, event.place(stray.lanes)};
      });
    }
    for_each_lane(shadow.varying ? stray.lanes : 1, [&](u32 lane) { shadow.set(lane, ~0u); });
  }

  void mark_raced_words(const Event& event, const Access& access) {
    for_each_lane(access.lanes, [&](u32 lane) {
      const u64 address = access.addresses[lane];
      for (u64 word = address / 4; word < divide_up(address + access.bytes, 4); ++word) {
        if (!raced_->has(word)) continue;
        const bool is_own = raced_->is_written_only_by(word, event.wave().workgroup->number);
        device_.write(4 * word, 4, {is_own ? 0 : ~0u, {.source = 1}});
      }
    });
  }

  /// Gives the nodes before `end` their shadows. That of a load or an atomic starts defined.
  void evaluate(const Event& event, Id end) {
    const ir::Program& program = event.site.program;
    for (; evaluated_ < end; ++evaluated_) {
      const ir::Node& node = program[evaluated_];
      Shadow& shadow = shadows_[evaluated_];
      shadow.lanes = 0;
      shadow.varying = node.varying;
      switch (node.op) {
        case Op::read_sgpr: read(event, node.immediate, ~LaneMask{0}, shadow); break;
        case Op::read_vgpr: read(event, kFirstVector + node.immediate, event.exec, shadow); break;
        case Op::read_vgpr_all: read(event, kFirstVector + node.immediate, ~LaneMask{0}, shadow); break;
        case Op::read_sgpr_at:
        case Op::read_vgpr_at:
          check_index(event, node);
          read(event, *indexed_register(event, node), ~LaneMask{0}, shadow);
          break;
        case Op::word:
          if (shadows_[node.args[0]].lanes != 0) shadow = loaded_[node.args[0]][node.immediate];
          break;
        default:
          if (ir::is_computed(node.op)) propagate(event.step, evaluated_, shadows_);
      }
    }
  }

  void read(const Event& event, Register r, LaneMask lanes, Shadow& shadow) {
    waves_[event.wave_slot].registers.read(r, lanes, shadow);
    if (shadow.lanes == 0) return;
    if (shadow.origin.source == 0) {
      shadow.origin = origin_at(event, r, [&] {
        const Cause cause = context_.is_in_kernel(event.site) ? Cause::unwritten : Cause::unwritten_but_copied;
        return Source{&event.site, context_.name_of(r), cause};
      });
    }
    // A lane that is off gives zero, and sums rely on that.
    if (cause_of(shadow.origin) == Cause::off_lane && !shadow.origin.computed && facts_[event.site.index].adds)
      shadow.lanes = 0;
  }

  void write(const Event& event, const ir::Node& node, ShadowRegisters& registers) {
    const bool scalar = node.op == Op::write_sgpr || node.op == Op::write_sgpr_at;
    Register r = (scalar ? 0 : kFirstVector) + node.immediate;
    if (node.op == Op::write_sgpr_at || node.op == Op::write_vgpr_at) {
      check_index(event, node);
      const std::optional<Register> indexed = indexed_register(event, node);
      if (!indexed) return;
      r = *indexed;
    }
    Shadow& value = shadows_[node.args[0]];
    if (value.lanes != 0 && value.varying && cause_of(value.origin) == Cause::off_lane)
      value.lanes &= ~lanes_without_effect(event, node.args[0]);
    if (!is_exec(r)) return registers.write(r, scalar ? 1 : event.step.mask(node.args[1]), value);
    // EXEC stays defined, so that what follows is not reported again.
    const LaneMask lanes = value.at(0) << (r == sreg::exec ? 0 : 32) & low_bits(context_.lanes);
    if (lanes != 0 && std::exchange(exec_reported_at_, context_.steps) != context_.steps)
      report_control(event, lanes, value.origin, "EXEC depends on");
  }

  /// The lanes in which arithmetic gives back a defined operand as it was, as when a zero loses a maximum.
  LaneMask lanes_without_effect(const Event& event, Id result) const {
    if (!isa::is_vector_alu(event.site.instruction.encoding)) return 0;
    const ir::Program& program = event.site.program;
    LaneMask same = 0;
    for (Id id = 0; id < result; ++id) {
      if (program[id].op != Op::read_vgpr) continue;
      const u32 *operand = event.step.row(id, 0), *value = event.step.row(result, 0);
      for_each_lane(shadows_[result].lanes & ~shadows_[id].lanes,
                    [&](u32 lane) { same |= LaneMask{operand[lane] == value[lane]} << lane; });
    }
    return same;
  }

  void multiply(const Event& event, const ir::WaveFunction& function, ShadowRegisters& registers) {
    const u32 lanes = context_.lanes;
    std::vector<u32> undefined(std::size_t{event.wave().registers.vgprs} * lanes);
    Shadow shadow{.varying = true};
    Origin origin;
    for (const RegisterUse& use : event.site.reads) {
      if (!is_vector(use.number) || registers[use.number].lanes == 0) continue;
      read(event, use.number, ~LaneMask{0}, shadow);
      origin = {shadow.origin.source, true};
      for (u32 lane = 0; lane < lanes; ++lane) undefined[(use.number - kFirstVector) * lanes + lane] = shadow.at(lane);
    }
    undefined = propagate(function, event.wave().registers, undefined);
    for (const RegisterUse& use : event.site.writes) {
      shadow.lanes = 0;
      shadow.origin = origin;
      for (u32 lane = 0; lane < lanes; ++lane) shadow.set(lane, undefined[(use.number - kFirstVector) * lanes + lane]);
      registers.write(use.number, low_bits(lanes), shadow);
    }
  }

  /// The origin of undefined bits that an access finds in memory.
  Origin origin_in(const Event& event, const Access& access, u64 address, Origin stored) {
    if (stored.source != 0) return stored;
    if (access.area != Area::global) {
      return origin_at(event, kRegisters + static_cast<u32>(access.area),
                       [&] { return Source{&event.site, access.area == Area::lds ? "LDS" : "scratch"}; });
    }
    if (!buffer_ || address - buffer_->address >= buffer_->size) buffer_ = context_.memory().find(address);
    return origin_at(event, buffer_ ? buffer_->address : kRegisters, [&] {
      return Source{&event.site, context_.describe(Area::global, address), Cause::unwritten_but_copied};
    });
  }

  template <class Make>
  Origin origin_at(const Event& event, u64 place, Make make) {
    const std::pair key{event.site.index, place};
    if (key != last_source_.first) {
      const auto [known, is_new] =
          source_numbers_.try_emplace(key, std::min<std::size_t>(sources_.size(), Origin::kMostSources));
      if (is_new && sources_.size() <= Origin::kMostSources) sources_.push_back(make());
      last_source_ = *known;
    }
    return {last_source_.second};
  }

  void load(const Event& event, const Access& access, Id id, ShadowMemory& memory, LaneMask undefined) {
    if (undefined == 0) return;
    if (loaded_.size() <= id) loaded_.resize(id + 1);
    std::vector<Shadow>& words = loaded_[id];
    if (std::exchange(shadows_[id].lanes, undefined) == 0) {
      words.resize(divide_up(access.bytes, 4));
      for (Shadow& word : words) {
        word.lanes = 0;
        word.varying = access.node.varying;
        word.origin = {};
      }
    }
    const LaneMask overrunning = access.area == Area::lds ? lanes_beyond_lds(context_, event, access) : 0;
    for_each_lane(undefined, [&](u32 lane) {
      if (is_beyond_lds(access, lane) && (overrunning & lane_bit(lane)) == 0) return;
      for (u32 w = 0; w < words.size(); ++w) {
        const u64 address = access.addresses[lane] + 4 * w;
        if ((overrunning & lane_bit(lane)) != 0 && is_lost(event, access, lane, w)) {
          words[w].origin = origin_at(event, kRegisters + static_cast<u32>(Cause::beyond_lds) + machine::kAreas.size(),
                                      [&] { return Source{&event.site, "beyond the LDS", Cause::beyond_lds}; });
          words[w].set(lane, low_bits(8 * std::min(access.bytes, 4u)));
          continue;
        }
        const ShadowMemory::Word word = memory.read(address, std::min(access.bytes, 4u));
        if (word.undefined != 0 && (words[w].lanes == 0 || word.origin.computed))
          words[w].origin = origin_in(event, access, address, word.origin);
        words[w].set(lane, word.undefined);
      }
    });
  }

  /// For a load that runs past the LDS. All its words read zero if it passes what the hardware has allocated.
  bool is_lost(const Event& event, const Access& access, u32 lane, u32 word) const {
    const u64 first = access.addresses[lane];
    return first + std::min(access.bytes, 4 * word + 4) > context_.launch.dispatch.packet.group_segment_size ||
           first + access.bytes > event.wave().lds_bytes;
  }

  bool is_beyond_lds(const Access& access, u32 lane) const {
    return access.area == Area::lds &&
           access.addresses[lane] + access.bytes > context_.launch.dispatch.packet.group_segment_size;
  }

  /// Moving undefined bits to device memory is no bug in itself: that is how padding goes with a structure, and how
  /// memory is copied. But a register, LDS or scratch that gives nothing defined at all was surely meant to.
  void store(const Event& event, const Access& access, ShadowMemory& memory) {
    const u32 bytes = std::min(access.bytes, 4u), whole = low_bits(8 * bytes);
    LaneMask reported = 0, wholly = access.lanes, touched = 0;
    Origin origin;
    for (const Id data : access.node.arguments().subspan(2)) {
      const Shadow& word = shadows_[data];
      LaneMask some = 0, all = 0;
      for_each_lane(word.lanes & access.lanes, [&](u32 lane) {
        some |= LaneMask{(word.at(lane) & whole) != 0} << lane;
        all |= LaneMask{(word.at(lane) & whole) == whole} << lane;
      });
      touched |= some;
      wholly &= all;
      if (some == 0) continue;
      const Cause cause = cause_of(word.origin);
      if (cause == Cause::unwritten_but_copied) wholly = 0;
      if (word.origin.computed || cause > Cause::unwritten_but_copied) reported |= some;
      if (!origin.computed) origin = word.origin;
    }
    reported = access.area == Area::global ? reported | wholly : 0;
    if (reported != 0) report_result(event, access, reported, origin, origin.computed ? "is computed from" : "is");

    memory.define(access);
    for_each_lane(reported, [&](u32 lane) {
      for (u32 w = 0; w + 2 < access.node.arity; ++w) {
        if (shadows_[access.node.args[2 + w]].at(lane) != 0)
          memory.note_undefined_result(access.addresses[lane] + 4 * w, bytes);
      }
    });
    for_each_lane(touched & ~reported, [&](u32 lane) {
      for (u32 w = 0; w + 2 < access.node.arity; ++w) {
        const Shadow& word = shadows_[access.node.args[2 + w]];
        memory.write(access.addresses[lane] + 4 * w, bytes, {static_cast<u32>(word.at(lane)) & whole, word.origin});
      }
    });
  }

  void atomic(const Event& event, const Access& access, Id id, ShadowMemory& memory, LaneMask undefined) {
    const Shadow &data = shadows_[access.node.args[2]], &other = shadows_[access.node.args[3]];
    const ir::Atomic kind = event.site.program.access(access.node).atomic;
    Shadow& old = shadows_[id];
    LaneMask reported = 0;
    Origin cause;
    for_each_lane((undefined | data.lanes | other.lanes) & access.lanes, [&](u32 lane) {
      if (is_beyond_lds(access, lane)) return;
      const u64 address = access.addresses[lane];
      const ShadowMemory::Word low = memory.read(address, 4),
                               high = access.bytes == 8 ? memory.read(address + 4, 4) : ShadowMemory::Word{};
      const u64 before = low.undefined | u64{high.undefined} << 32, given = data.at(lane);
      Origin origin = given != 0 ? data.origin : other.origin;
      if (before != 0) old.origin = origin_in(event, access, address, (low.undefined != 0 ? low : high).origin);
      old.set(lane, before);

      u64 after = given;
      if (kind != ir::Atomic::swap) {
        const u64 value = event.step.value(access.node.args[2], lane);
        after |= kind == ir::Atomic::bit_and              ? before & value
                 : kind == ir::Atomic::bit_or             ? before & ~value
                 : (before | given | other.at(lane)) != 0 ? ~u64{0}
                                                          : 0;
        if (before != 0) origin = old.origin;
        origin.computed |= kind != ir::Atomic::bit_and && kind != ir::Atomic::bit_or;
      }
      if (after != 0 && origin.computed && access.area == Area::global) {
        reported |= lane_bit(lane);
        cause = origin;
        after = 0;
      }
      for (u32 w = 0; w < access.bytes / 4; ++w)
        memory.write(address + 4 * w, 4, {bit_field(after, 32 * w, 32), origin});
    });
    if (reported == 0) return;
    uses_result_ = true;  // an atomic's is not followed
    old.lanes = access.node.varying ? old.lanes & ~reported : 0;
    report_result(event, access, reported, cause, "is computed from");
  }

  void check_address(const Event& event, const Access& access) {
    for (const u32 i : {0, 1}) {
      const Shadow& shadow = shadows_[access.node.args[i]];
      if (const LaneMask lanes = shadow.lanes & access.lanes) {
        return report(event, access.shown(event, lanes), shadow.origin,
                      i == 0 ? "this address depends on" : "whether this access is in range depends on");
      }
    }
  }

  void check_index(const Event& event, const ir::Node& node) {
    if (const Shadow& index = shadows_[node.args[node.arity - 1]]; index.lanes != 0)
      report(event, event.exec, index.origin, "the number of this register depends on");
  }

  void report_result(const Event& event, const Access& access, LaneMask lanes, Origin origin, const char* verb) {
    // An access that faults writes nothing. It may be a function that saves registers on a stack that is full.
    const u64 address = access.addresses[std::countr_zero(lanes)];
    if (context_.memory().find(address)) report(event, access.shown(event, lanes), origin, verb, address);
  }

  void report_control(const Event& event, LaneMask lanes, Origin origin, const char* what) {
    need_exact_shadows();
    if (!sources_[origin.source].is_lane()) report(event, lanes, origin, what);
  }

  void report(const Event& event, LaneMask lanes, Origin origin, const char* what, std::optional<u64> stored_at = {}) {
    need_exact_shadows();
    if (raced_) {
      context_.uses_raced_value = true;
      return;
    }
    const Source& source = sources_[origin.source];
    // Of two origins only one is kept, so any use may be that of an earlier result.
    uses_result_ |= !stored_at;
    if (source.cause == Cause::earlier_result) return;
    const auto use = [&] {
      if (!stored_at) return std::string(what);
      return fmt::format("what is written at {}, {}", context_.describe(Area::global, *stored_at), what);
    };
    if (source.cause == Cause::beyond_lds) {
      return context_.findings.escalate(Kind::out_of_bounds, *source.site,
                                        [&] { return Diagnostic::Note{event.place(lanes), use() + " that value"}; });
    }
    if (source.is_lane()) {
      return context_.findings.add(Kind::inactive_lane, *source.site, *source.site, [&] {
        return Diagnostic{source.reader,
                          source.place,
                          source.cause == Cause::off_lane
                              ? "keep every lane on through the exchange, with a neutral value in those that have none"
                              : "take the number of lanes from warpSize",
                          {{event.place(lanes), use() + " that value"}}};
      });
    }
    context_.findings.add(Kind::uninitialised_read, event.site, *source.site, [&] {
      return Diagnostic{event.place(lanes),
                        fmt::format("{} an uninitialised value, from {}", use(), source.place),
                        "write it before it is read",
                        {{event.place_of(*source.site, 0), "it is read here"}},
                        stored_at ? context_.details(Area::global, *stored_at) : report::Json{}};
    });
  }

  Context& context_;
  const RacedWords* raced_;   // null unless the run follows those
  std::vector<Facts> facts_;  // by site
  Slots<WaveState> waves_;
  Slots<ShadowMemory> lds_;
  ShadowMemory device_;
  std::optional<ShadowRegisters> at_start_;
  bool has_guessed_ = false;  // see BlockShadow
  bool uses_result_ = false;  // see launch::UndefinedResults

  std::vector<Source> sources_;
  std::map<std::pair<u32, u64>, u16> source_numbers_;  // by site, and register, area or buffer
  std::pair<std::pair<u32, u64>, u16> last_source_{{~0u, 0}, 0};
  std::shared_ptr<const machine::Allocation> buffer_;  // where undefined bits were last found

  // The instruction at hand.
  bool begun_ = false, all_defined_ = true;
  Id evaluated_ = 0;
  std::vector<Shadow> shadows_;              // by node
  std::vector<std::vector<Shadow>> loaded_;  // by node: a load's words, if its own shadow has lanes
  u64 exec_reported_at_ = 0;
};

}  // namespace

std::unique_ptr<Check> check_uninitialised(Context& context) {
  return std::make_unique<Uninitialised>(context, nullptr);
}

std::unique_ptr<Check> follow_raced_values(Context& context, const RacedWords& words) {
  return std::make_unique<Uninitialised>(context, &words);
}

}  // namespace lanewise::check
