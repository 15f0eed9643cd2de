// RDNA 4: once a VALU instruction has read either SGPR of a pair, a value that is written to the pair later may be read
// only after an s_wait_alu. As LLVM has it, any memory instruction but LDS's drains those writes too, and a SALU
// instruction that reads an SGPR drains the VALU's.
#include <fmt/core.h>

#include <bitset>

#include "check/checks.h"

namespace lanewise::check {
namespace {

using Sgprs = std::bitset<128>;

constexpr u32 kSgprs = ir::sreg::ttmp;  // VCC included
const Sgprs kVcc = Sgprs(3) << ir::sreg::vcc;

/// The fields of s_wait_alu that wait for the SALU's writes, the VALU's to VCC, and its others.
constexpr u32 kSalu = 0x0001, kValuVcc = 0x0002, kValu = 0x0e00;

class ScalarWaits final : public Check {
 public:
  explicit ScalarWaits(Context& context) : context_(context) {}

  Interest prepare(const Site& site) override {
    if (context_.target.isa != target::Isa::rdna4) return {};
    const isa::Encoding encoding = site.instruction.encoding;
    Facts& facts = facts_.emplace_back(Facts{.is_valu = isa::is_vector_alu(encoding)});
    if (site.is("s_wait_alu")) {
      for (const u32 field : {kSalu, kValuVcc, kValu})
        facts.drains |= site.instruction.alu.immediate & field ? 0 : field;
    } else if (site.is("s_wait_idle") || (isa::is_memory(encoding) && encoding != isa::Encoding::ds)) {
      facts.drains = kSalu | kValuVcc | kValu;
    } else if (encoding != isa::Encoding::sopp) {
      for (const RegisterUse& use : site.reads) {
        if (use.number >= kSgprs) continue;
        facts.reads[use.number] = facts.pairs[use.number] = facts.pairs[use.number ^ 1] = true;
      }
      for (const RegisterUse& use : site.writes) {
        if (use.number < kSgprs) facts.writes[use.number] = true;
      }
      if (!facts.is_valu)
        facts.drains = ((facts.reads & kVcc).any() ? kValuVcc : 0) | ((facts.reads & ~kVcc).any() ? kValu : 0);
    }
    return {.steps = facts.drains != 0 || facts.reads.any() || facts.writes.any()};
  }

  void on_workgroup_start(const Group& group) override {
    for (State& state : states_.waves(group)) state.exposed = state.by_salu = state.by_valu = {};
  }

  void on_step(const Event& event) override {
    const Facts& now = facts_[event.site.index];
    State& state = states_[event.wave_slot];
    drain(state, now.drains);
    if ((now.reads & (state.by_salu | state.by_valu)).any()) report(event, state, now.reads);
    if (const Sgprs written = now.writes & state.exposed; written.any()) {
      if ((written & kVcc).any()) state.by_salu &= ~kVcc, state.by_valu &= ~kVcc;
      (now.is_valu ? state.by_valu : state.by_salu) |= written;
      for (const RegisterUse& use : event.site.writes) {
        if (use.number < kSgprs) state.writers[use.number] = &event.site;
      }
    }
    if (now.is_valu) state.exposed |= now.pairs;
  }

 private:
  struct Facts {
    bool is_valu;
    u32 drains = 0;
    Sgprs reads, pairs, writes;
  };

  struct State {
    Sgprs exposed;           // pairs that the VALU has read
    Sgprs by_salu, by_valu;  // written since, and not waited for
    std::array<const Site*, kSgprs> writers;
  };

  static void drain(State& state, u32 fields) {
    if (fields & kSalu) state.by_salu.reset();
    if (fields & kValuVcc) state.by_valu &= ~kVcc;
    if (fields & kValu) state.by_valu &= kVcc;
  }

  void report(const Event& event, State& state, const Sgprs& read) {
    const u32 fields = ((read & state.by_salu).any() ? kSalu : 0) |
                       ((read & state.by_valu & kVcc).any() ? kValuVcc : 0) |
                       ((read & state.by_valu & ~kVcc).any() ? kValu : 0);
    Register number = 0;
    while (!read[number] || !(state.by_salu[number] || state.by_valu[number])) ++number;
    const Site& writer = *state.writers[number];
    context_.findings.add(Kind::missing_nop, event.site, writer, [&] {
      const std::string name = context_.name_of(number), wait = fmt::format("s_wait_alu {:#x}", 0xffff & ~fields);
      return Diagnostic{event.place(event.exec),
                        fmt::format("{} may read an old {}: {} wrote it after a VALU instruction had read its pair",
                                    event.site.instruction.mnemonic, name, writer.instruction.mnemonic),
                        fmt::format("insert `{}` before this instruction", wait),
                        {{event.place_of(writer, 0), "the first instruction is here"}},
                        report::Json::Object{{"register", name}, {"wait", wait}}};
    });
    drain(state, fields);
  }

  Context& context_;
  std::vector<Facts> facts_;  // by site
  Slots<State> states_;
};

}  // namespace

std::unique_ptr<Check> check_scalar_waits(Context& context) { return std::make_unique<ScalarWaits>(context); }

}  // namespace lanewise::check
