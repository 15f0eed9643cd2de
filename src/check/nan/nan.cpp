// Tags each NaN or infinity with the instruction that made it, follows the tag through registers, LDS and scratch, and
// reports the origin if the value is written to device memory.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "check/checks.h"
#include "check/nan/origin.h"
#include "isa/matrix_fields.h"

namespace lanewise::check {
namespace {

using ir::Id;
using ir::Op;
using semantics::Arithmetic;
using semantics::Signature;

/// Of device memory. Beyond it a NaN is still reported, without the overflow behind it.
constexpr std::size_t kMostTaggedHalves = 1 << 18;

/// An instruction's fields name so many vector registers. On CDNA 5, MODE has the higher bits.
constexpr u32 kNamedVgprs = 256;

/// A word that flows into a result.
struct Source {
  Register number;  // kRegisters for a word of memory
  u32 lane, word;
  NanTag tag;
  Format format = Format::none;
};

/// A register that an instruction writes, and what it computes there.
struct Result {
  Id write;
  Format format = Format::none;  // none unless it is floating-point arithmetic
  u32 bits = ~0u;
  const isa::Instruction* instruction = nullptr;  // for VOPD, one half
  const semantics::Operation* operation = nullptr;
};

/// The tags in one wave's registers. A scalar register has lane 0.
class TaggedRegisters {
 public:
  void clear() {
    lanes_.assign(kRegisters, 0);
    tags_.clear();
  }
  bool is_empty() const { return tags_.empty(); }
  LaneMask lanes(Register r) const { return lanes_[r]; }
  NanTag at(Register r, u32 lane) const { return lanes_[r] >> lane & 1 ? tags_.at(key(r, lane)) : nullptr; }

  void set(Register r, u32 lane, NanTag tag) {
    lanes_[r] |= lane_bit(lane);
    tags_[key(r, lane)] = std::move(tag);
  }
  void erase(Register r, LaneMask lanes) {
    for_each_lane(lanes_[r] & lanes, [&](u32 lane) { tags_.erase(key(r, lane)); });
    lanes_[r] &= ~lanes;
  }

 private:
  static u32 key(Register r, u32 lane) { return r * ir::kMaxLanes + lane; }

  std::vector<LaneMask> lanes_;
  std::unordered_map<u32, NanTag> tags_;
};

class Nans final : public Check {
 public:
  explicit Nans(Context& context) : context_(context) {}

  Interest prepare(const Site& site) override {
    std::vector<Result>& results = results_.emplace_back();
    for (Id id = 0; id < site.program.nodes.size(); ++id) {
      if (ir::is_write(site.program[id].op)) results.push_back(result_of(site, id));
    }
    return {site.accesses_memory(), !results.empty() || site.shape != nullptr};
  }

  void on_workgroup_start(const Group& group) override {
    lds_.of(group).clear();
    for (WaveState& wave : waves_.waves(group)) {
      wave.registers.clear();
      wave.scratch.clear();
    }
  }

  void commit() override {
    if (device_.empty() || !context_.earlier_infinities) return;
    const std::unique_lock lock(context_.earlier_infinities->mutex);
    TaggedMemory& earlier = context_.earlier_infinities->memory;
    if (earlier.size() + device_.size() > kMostTaggedHalves) earlier.clear();
    for (auto& [address, half] : device_) earlier[address] = std::move(half);
  }

  void on_access(const Event& event, const Access& access) override {
    // A deferred atomic has no result to look at.
    if (access.op == ir::Op::atomic && access.area == Area::global && context_.screens) throw NeedsSteps{};
    if (std::exchange(loaded_at_, event.tick) != event.tick) loaded_.clear();
    TaggedMemory& memory = access.area == Area::global ? device_
                           : access.area == Area::lds  ? lds_[event.group_slot]
                                                       : waves_[event.wave_slot].scratch;
    if (access.writes()) return store(event, access, memory);
    load(event, access, memory);
    if (access.area != Area::global || !context_.earlier_infinities) return;
    const std::shared_lock lock(context_.earlier_infinities->mutex);
    load(event, access, context_.earlier_infinities->memory);
  }

  void on_step(const Event& event) override {
    if (loaded_at_ != event.tick || !event.site.accesses_memory()) loaded_.clear();
    TaggedRegisters& registers = waves_[event.wave_slot].registers;
    // All reads come before any write.
    overwritten_.clear();
    tagged_.clear();
    if (event.site.shape) multiply(event);
    const bool may_copy = reads_a_tag(event);
    for (const Result& result : results_[event.site.index]) write(event, result, may_copy);
    for (const auto& [r, lanes] : overwritten_) registers.erase(r, lanes);
    for (Source& written : tagged_) registers.set(written.number, written.lane, std::move(written.tag));
  }

 private:
  struct WaveState {
    TaggedRegisters registers;
    TaggedMemory scratch;
  };

  Result result_of(const Site& site, Id write) const {
    const ir::Node& node = site.program[write];
    Result result{write};
    const bool is_vector_write = node.op == Op::write_vgpr;
    const bool is_scalar_result =
        node.op == Op::write_sgpr && node.immediate < ir::sreg::ttmp && !site.has(Op::write_vgpr);
    if (!is_vector_write && !is_scalar_result) return result;

    result.instruction = &site.instruction;
    result.operation = site.operation;
    for (const isa::Instruction& half : site.instruction.halves) {
      if (half.alu.destination != node.immediate % kNamedVgprs) continue;
      result.instruction = &half;
      result.operation = semantics::facts_of(half, context_.target).operation;
    }
    if (!result.operation || result.operation->traits.has(Trait::move)) return result;
    const Register r = node.immediate + (is_vector_write ? kFirstVector : 0);
    result.bits = std::ranges::find(site.writes, r, &RegisterUse::number)->bits;
    result.format = format_of(result.operation->signature.result, result.bits);
    const bool is_low_word = std::ranges::count(site.writes, r + 1, &RegisterUse::number) != 0;
    if (result.format == Format::f64 && is_low_word) result.format = Format::none;
    return result;
  }

  bool reads_a_tag(const Event& event) const {
    const TaggedRegisters& registers = waves_[event.wave_slot].registers;
    if (!loaded_.empty()) return true;
    if (registers.is_empty()) return false;
    return event.site.indexes_registers ||
           std::ranges::any_of(event.site.reads, [&](const RegisterUse& use) { return registers.lanes(use.number); });
  }

  /// The register that a node reads or writes. None if it is numbered at run time, and lies beyond the wave's.
  static std::optional<Register> register_of(const Event& event, const ir::Node& node) {
    if (ir::is_indirect(node.op)) return indexed_register(event, node);
    return node.immediate + (ir::has_trait(node.op, ir::kNamesVgpr) ? kFirstVector : 0);
  }

  void write(const Event& event, const Result& result, bool may_copy) {
    const ir::Node& node = event.site.program[result.write];
    const std::optional<Register> r = register_of(event, node);
    if (!r) return;
    const LaneMask lanes = is_vector(*r) ? event.step.mask(node.args[1]) : 1;
    overwritten_.emplace_back(*r, lanes);
    if (result.format == Format::none && !may_copy) return;
    for_each_lane(lanes, [&](u32 lane) {
      const u32 word = event.step.value(node.args[0], lane);
      const FloatClass made = classify(word & result.bits, result.format);
      NanTag tag;
      if (made != FloatClass::finite) {
        tag = computed(event, result, lane, made);
      } else if (result.format == Format::none) {
        tag = copied(event, node.args[0], lane, word);
      } else if (result.bits != ~0u) {
        tag = waves_[event.wave_slot].registers.at(*r, lane);  // for the half that it keeps
      }
      if (tag) tagged_.push_back({*r, lane, word, std::move(tag)});
    });
  }

  /// The words that flow into one lane of a node. With `as_selected`, a selection passes on only its choice.
  std::vector<Source> sources_of(const Event& event, Id first, u32 lane, bool as_selected) const {
    const ir::Program& program = event.site.program;
    const TaggedRegisters& registers = waves_[event.wave_slot].registers;
    std::vector<Source> sources;
    std::vector<bool> is_seen(program.nodes.size());
    const auto visit = [&](const auto& self, Id id, u32 at) -> void {
      const ir::Node& node = program[id];
      if (node.type == ir::Type::b1 || is_seen[id]) return;
      is_seen[id] = true;
      const auto value = [&](Id of) -> u32 { return event.step.value(of, at); };
      switch (node.op) {
        case Op::read_sgpr:
        case Op::read_sgpr_at: at = 0; [[fallthrough]];
        case Op::read_vgpr:
        case Op::read_vgpr_all:
        case Op::read_vgpr_at:
          if (const auto r = register_of(event, node)) sources.push_back({*r, at, value(id), registers.at(*r, at)});
          return;
        case Op::word: return sources.push_back({kRegisters, at, value(id), loaded_tag(node, at, value(id))});
        case Op::permute: return self(self, node.args[0], program.tables[node.immediate][at]);
        case Op::shuffle:
        case Op::read_lane: return self(self, node.args[0], value(node.args[1]) % program.lanes);
        case Op::push: return self(self, node.args[0], sender(event, node, at));
        case Op::select:
          if (as_selected) return self(self, node.args[value(node.args[0]) != 0 ? 1 : 2], at);
          [[fallthrough]];
        default:
          if (!ir::is_computed(node.op)) return;
          for (const Id argument : node.arguments()) self(self, argument, at);
      }
    };
    visit(visit, first, lane);
    return sources;
  }

  /// The lane whose word a push leaves in `lane`.
  static u32 sender(const Event& event, const ir::Node& push, u32 lane) {
    u32 last = lane;
    for_each_lane(event.step.mask(push.args[2]), [&](u32 from) {
      if (event.step.value(push.args[1], from) % event.site.program.lanes == lane) last = from;
    });
    return last;
  }

  /// The tag of a word that has been moved, or has been through integer arithmetic.
  NanTag copied(const Event& event, Id node, u32 lane, u32 word) const {
    for (const Source& source : sources_of(event, node, lane, true)) {
      if (source.tag && is_still_non_finite(word, source.tag->format)) return source.tag;
    }
    // Maths libraries compute an overflow, and then select a constant infinity in its place.
    for (const Source& source : sources_of(event, node, lane, false)) {
      if (source.tag && source.word == word) return source.tag;
    }
    return nullptr;
  }

  /// How the instruction takes one of its registers. None for the low word of an f64.
  static Format format_in(const Result& result, Register r, u32 bits) {
    const Signature& signature = result.operation->signature;
    if (is_vector(r)) r = kFirstVector + (r - kFirstVector) % kNamedVgprs;
    u32 field = 0;
    for (const Signature::Source& source : signature.sources) {
      if (source.type == semantics::DataType::none || source.origin == Signature::Origin::literal) continue;
      const isa::AluFields& fields = result.instruction->alu;
      const isa::Operand operand = source.origin == Signature::Origin::field && field < fields.source.size()
                                       ? fields.source[field++]
                                       : isa::Operand{isa::Operand::Kind::vgpr, 1, fields.destination};
      const Format format = format_of(source.type, bits);
      const u32 first = operand.value + (operand.is_vector() ? kFirstVector : 0);
      const bool is_pair = format == Format::f32 && signature.packed;
      if (operand.is_register() && (r == first + (format == Format::f64) || (is_pair && r == first + 1))) return format;
    }
    return Format::none;
  }

  NanTag computed(const Event& event, const Result& result, u32 lane, FloatClass made) const {
    // The quotient before its fix-up is a NaN for many operands, which the fix-up then looks at for itself.
    if (event.site.is(Trait::div_fmas)) return intermediate_;
    std::vector<Source> operands;
    for (Source& source : sources_of(event, event.site.program[result.write].args[0], lane, false)) {
      const auto use = std::ranges::find(event.site.reads, source.number, &RegisterUse::number);
      if (use == event.site.reads.end() || source.tag == intermediate_) continue;
      source.format = format_in(result, source.number, use->bits);
      if (source.format == Format::f16 || source.format == Format::bf16) source.word &= use->bits;
      if (source.format != Format::none) operands.push_back(std::move(source));
    }
    const bool has_literal =
        std::ranges::count(event.site.instruction.operands, isa::Operand::Kind::literal, &isa::Operand::kind) != 0;
    const Format literal_format = format_of(result.operation->signature.sources[0].type, ~0u);
    if (has_literal && classify(event.site.instruction.literal, literal_format) == made) return nullptr;
    if (operands.empty() && made == FloatClass::nan) return nullptr;  // it was given in a format of eight bits
    return origin_of(event, lane, result.format, made, operands);
  }

  /// A result takes the tag of an operand of its own class. If there is no such operand, this instruction made it.
  static NanTag origin_of(const Event& event, u32 lane, Format format, FloatClass made,
                          std::span<const Source> operands) {
    bool is_inherited = false;
    NanTag cause;
    for (const Source& operand : operands) {
      const FloatClass given = classify(operand.word, operand.format);
      if (given == made && operand.tag) return in_format(operand.tag, format);
      is_inherited |= given == made;
      if (given == FloatClass::infinity && operand.tag) cause = operand.tag;
    }
    if (is_inherited) return nullptr;
    NanOrigin origin{format, made, &event.site, event.wave().workgroup->id, event.wave().index, lane, {}, cause};
    const ir::Registers& registers = event.wave().registers;
    for (const Source& operand : operands) {
      const u32 before = operand.number - 1;
      const u32 low = operand.format != Format::f64 ? 0
                      : is_vector(operand.number)   ? registers.row(before - kFirstVector)[operand.lane]
                                                    : registers.scalar[before];
      const Register first = operand.format == Format::f64 ? before : operand.number;
      origin.operands.push_back({first, to_double(operand.word, low, operand.format)});
    }
    return std::make_shared<const NanOrigin>(std::move(origin));
  }

  static NanTag in_format(const NanTag& tag, Format format) {
    if (tag->format == format) return tag;
    NanOrigin converted = *tag;
    converted.format = format;
    return std::make_shared<const NanOrigin>(std::move(converted));
  }

  /// The words of a matrix operand that are not finite: of each class one, with a tag if any has one.
  void add_non_finite(const Event& event, ir::RegisterRange rows, Format format, std::vector<Source>& sources) const {
    const u32 step = format == Format::f64 ? 2 : 1;
    for (u32 row = rows.first + step - 1; row < rows.first + rows.count; row += step) {
      for (u32 lane = 0; lane < context_.lanes; ++lane) {
        const FloatClass given = classify(event.wave().registers.row(row)[lane], format);
        if (given == FloatClass::finite) continue;
        const Source source = in_register(event, row, lane, format);
        const auto alike =
            std::ranges::find(sources, given, [](const Source& s) { return classify(s.word, s.format); });
        if (alike == sources.end()) {
          sources.push_back(source);
        } else if (!alike->tag) {
          *alike = source;
        }
      }
    }
  }

  Source in_register(const Event& event, u32 row, u32 lane, Format format) const {
    const Register r = kFirstVector + row;
    return {r, lane, event.wave().registers.row(row)[lane], waves_[event.wave_slot].registers.at(r, lane), format};
  }

  /// The product is not made until the registers are written, so it is tried on a copy of them.
  void multiply(const Event& event) {
    if (event.site.program.functions.empty()) return;
    const ir::WaveFunction& product = *event.site.program.functions[0];
    const ir::Registers& registers = event.wave().registers;
    const ir::RegisterRange d = product.writes[0];
    for (u32 i = 0; i < d.count; ++i) overwritten_.emplace_back(kFirstVector + d.first + i, ~LaneMask{0});
    const semantics::matrix::Shape& shape = *event.site.shape;
    const Format format = format_of(shape.d);
    if (format == Format::none) return;

    trial_.resize(divide_up(registers.vgprs * registers.lanes, std::size(machine::CacheLine{}.words)));
    ir::Registers copy = registers;
    copy.vector = reinterpret_cast<u32*>(trial_.data());
    for (const auto [first, count] : product.reads)
      std::copy_n(registers.row(first), count * registers.lanes, copy.row(first));
    product.run(copy);

    const bool has_c =
        isa::matrix_fields(event.site.instruction, context_.target).c.is_vector() && product.reads[2].count == d.count;
    std::optional<std::vector<Source>> factors;
    const u32 step = format == Format::f64 ? 2 : 1;
    for (u32 i = step - 1; i < d.count; i += step) {
      for (u32 lane = 0; lane < registers.lanes; ++lane) {
        const u32 word = copy.row(d.first + i)[lane];
        const FloatClass made = classify(word, format);
        if (made == FloatClass::finite) continue;
        if (!factors) {
          add_non_finite(event, product.reads[0], format_of(shape.a), factors.emplace());
          add_non_finite(event, product.reads[1], format_of(shape.b), *factors);
        }
        std::vector<Source> operands = *factors;
        if (has_c) operands.insert(operands.begin(), in_register(event, product.reads[2].first + i, lane, format));
        if (NanTag tag = origin_of(event, lane, format, made, operands))
          tagged_.push_back({static_cast<Register>(kFirstVector + d.first + i), lane, word, std::move(tag)});
      }
    }
  }

  static u64 loaded_key(Id load, u32 lane, u32 half) { return u64{load} << 32 | lane << 8 | half; }

  void load(const Event& event, const Access& access, const TaggedMemory& memory) {
    if (memory.empty()) return;
    const Id id = &access.node - event.site.program.nodes.data();
    for_each_lane(access.lanes, [&](u32 lane) {
      for (u32 half = 0; half < access.bytes / 2; ++half) {
        if (const auto found = memory.find(access.addresses[lane] + 2 * half); found != memory.end())
          loaded_.emplace(loaded_key(id, lane, half), found->second);
      }
    });
  }

  NanTag loaded_tag(const ir::Node& word, u32 lane, u32 value) const {
    for (const u32 half : {1, 0}) {
      const auto found = loaded_.find(loaded_key(word.args[0], word.varying ? lane : 0, 2 * word.immediate + half));
      if (found != loaded_.end() && found->second.value == bit_field(value, 16 * half, 16)) return found->second.tag;
    }
    return nullptr;
  }

  void store(const Event& event, const Access& access, TaggedMemory& memory) {
    const bool may_copy = reads_a_tag(event);
    if (access.bytes < 2 || (!may_copy && (memory.empty() || access.area == Area::global))) return;
    const bool is_atomic = access.node.op == Op::atomic;
    for_each_lane(access.lanes, [&](u32 lane) {
      for (u32 w = 0; w < divide_up(access.bytes, 4); ++w) {
        const Id data = access.node.args[is_atomic ? 2 : 2 + w];
        const u32 word =
            event.step.value(data, lane) >> (is_atomic ? 32 * w : 0) & low_bits(8 * std::min(access.bytes, 4u));
        const u64 address = access.addresses[lane] + 4 * w;
        NanTag tag = may_copy ? copied(event, data, lane, word) : nullptr;
        if (tag && access.area == Area::global) tag = arrive(event, lane, address, tag);
        for (u32 half = 0; half < std::min(access.bytes / 2, 2u); ++half) {
          const u16 value = word >> 16 * half;
          if (tag && (half == 1 || classify(value, Format::f16) != FloatClass::finite)) {
            memory[address + 2 * half] = {tag, value};
          } else if (!is_atomic) {
            memory.erase(address + 2 * half);
          }
        }
      }
    });
  }

  /// Reports a tagged value that is written to device memory. Gives the tag for it to keep there, if any.
  NanTag arrive(const Event& event, u32 lane, u64 address, const NanTag& tag) {
    const bool has_room = device_.size() < kMostTaggedHalves;
    if (tag->reported) return has_room ? tag : nullptr;
    if (tag == intermediate_) return nullptr;
    // One finding for each instruction that wrote such values, and not for each lane.
    if (const std::pair now{event.tick, tag->site}; std::exchange(last_reported_, now) != now)
      report(event, lane, address, *tag);
    if (tag->made != FloatClass::infinity || !has_room) return nullptr;
    NanTag& lasting = lasting_[tag->site->index];
    if (!lasting) {
      NanOrigin origin{tag->format, tag->made};
      origin.reported = context_.launch.locate(place_of(*tag));
      origin.reported->message = fmt::format("the infinity comes from here, in launch {} of {}: {}", context_.launch.id,
                                             context_.launch.kernel_name(), deed(*tag));
      lasting = std::make_shared<const NanOrigin>(std::move(origin));
    }
    return in_format(lasting, tag->format);
  }

  static machine::Place place_of(const NanOrigin& origin) {
    const isa::Instruction& instruction = origin.site->instruction;
    return {instruction.address, instruction.text, origin.workgroup, origin.wave, lane_bit(origin.lane)};
  }

  /// A division by zero or the logarithm of zero is no overflow.
  static bool is_overflow(const NanOrigin& origin) {
    const bool sums = origin.site->shape || origin.site->computes(Arithmetic::Kind::fma) ||
                      origin.site->computes(Arithmetic::Kind::dot) || origin.site->computes(Arithmetic::Kind::convert);
    return origin.made == FloatClass::infinity &&
           (sums || std::ranges::count(origin.operands, 0.0, &NanOrigin::Operand::value) == 0);
  }

  static std::string number_text(double value) {
    const auto narrow = static_cast<float>(value);
    return narrow == value ? fmt::format("{}", narrow) : fmt::format("{}", value);
  }

  /// "v_sub_f32 makes a NaN from v1 = -inf, v2 = -inf".
  std::string deed(const NanOrigin& origin) const {
    std::vector<std::string> operands;
    operands.reserve(origin.operands.size());
    for (const auto& [number, value] : origin.operands)
      operands.push_back(fmt::format("{} = {}", context_.name_of(number), number_text(value)));
    const char* what = origin.made == FloatClass::nan ? "makes a NaN"
                       : is_overflow(origin)          ? "overflows to infinity"
                                                      : "makes an infinity";
    return fmt::format("{} {}{}{}", origin.site->instruction.mnemonic, what, operands.empty() ? "" : " from ",
                       join(operands));
  }

  void report(const Event& event, u32 lane, u64 address, const NanOrigin& origin) {
    context_.findings.add(Kind::nan, *origin.site, *origin.site, [&] {
      const char* fix = is_overflow(origin) ? "scale the operands, or use a wider type"
                        : origin.cause      ? "avoid the infinity that it comes from"
                                            : "guard against these operands";
      Diagnostic diagnostic{place_of(origin), deed(origin), fix, {}, context_.details(Area::global, address)};
      diagnostic.notes.push_back(
          {event.place(lane_bit(lane)), "it is written here, at " + context_.describe(Area::global, address)});
      if (origin.cause && origin.cause->reported) {
        diagnostic.related.push_back(*origin.cause->reported);
      } else if (origin.cause) {
        diagnostic.notes.push_back({place_of(*origin.cause), "the infinity comes from here: " + deed(*origin.cause)});
      }
      diagnostic.details["operands"] = report::Json::Object{};
      for (const auto& [number, value] : origin.operands)
        diagnostic.details["operands"][context_.name_of(number)] = number_text(value);
      return diagnostic;
    });
  }

  Context& context_;
  std::vector<std::vector<Result>> results_;  // by site
  Slots<WaveState> waves_;
  Slots<TaggedMemory> lds_;
  TaggedMemory device_;                      // only infinities, since a NaN there has been reported
  std::unordered_map<u32, NanTag> lasting_;  // by site: the tag of its infinities in device memory
  const NanTag intermediate_ = std::make_shared<const NanOrigin>();
  std::pair<u64, const Site*> last_reported_{};

  // The instruction at hand.
  u64 loaded_at_ = 0;
  TaggedMemory loaded_;  // by loaded_key
  std::vector<std::pair<Register, LaneMask>> overwritten_;
  std::vector<Source> tagged_;
  std::vector<machine::CacheLine> trial_;
};

}  // namespace

std::unique_ptr<Check> check_nans(Context& context) { return std::make_unique<Nans>(context); }

}  // namespace lanewise::check
