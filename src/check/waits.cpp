// Registers that are used while a memory instruction has yet to deliver them. Memory that is handed over too early is
// for races.cpp.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "check/checks.h"

namespace lanewise::check {
namespace {

using isa::Counter;

class Waits final : public Check {
 public:
  explicit Waits(Context& context) : context_(context) {}

  Interest prepare(const Site& site) override {
    return {.accesses = site.accesses_memory(),
            .steps = !site.reads.empty() || !site.writes.empty(),
            .can_skip = !site.indexes_registers};
  }

  void on_access(const Event& event, const Access& access) override {
    if (access.area == Area::lds) flat_lds_ = {event.tick, access.lanes};
    // An address that was read too soon may fault, and then there is no step.
    if (access.area == Area::global && may_hold(event, event.site.reads)) examine(event, event.site.reads, {});
  }

  void on_step(const Event& event) override {
    if (!context_.outstanding[event.wave_slot].holds_any()) return;
    if (may_hold(event, event.site.reads) || may_hold(event, event.site.writes))
      examine(event, event.site.reads, event.site.writes);
    if (event.site.indexes_registers) examine_indexed(event);
  }

  std::unique_ptr<BlockSummary> summarise(Sites block) override { return std::make_unique<Outcomes>(context_, block); }

 private:
  struct Conflict {
    Register number;
    LaneMask lanes;
    bool writes;
  };

  /// An instruction as it uses its registers.
  struct User {
    const Site& site;
    LaneMask exec, lds_lanes;
    std::span<const RegisterUse> reads, writes;
  };

  /// Whether a block waits enough, for the last few states that waves entered it with. All lanes count as active.
  class Outcomes final : public BlockSummary {
   public:
    Outcomes(const Context& context, Sites block) : context_(context), block_(block), is_clean_alone_(try_from({})) {
      for (const Site* site : block) {
        for (const RegisterUse& use : site->reads) used_[use.number] = true;
        for (const RegisterUse& use : site->writes) used_[use.number] = true;
      }
    }

    bool is_clean(const SiteEvent& entry) override {
      const Outstanding& outstanding = context_.outstanding[entry.wave_slot];
      if (!outstanding.may_hold(used_)) return is_clean_alone_;
      state_.clear();
      for (const Counter counter : isa::kAllCounters) {
        for (const Outstanding::Entry& each : outstanding.on(counter)) {
          if (each.lanes == 0 || Outstanding::held_by(counter, each).empty()) continue;
          state_.push_back(u64{each.site->index} << 32 | outstanding.limit_for(counter, each) << 8 | u8(counter));
        }
      }
      for (const auto& [state, is_clean] : known_) {
        if (state == state_) return is_clean;
      }
      if (known_.size() == kRemembered) known_.erase(known_.begin());
      return known_.emplace_back(state_, try_from(outstanding)).second;
    }

   private:
    static constexpr std::size_t kRemembered = 8;

    bool try_from(Outstanding outstanding) const {
      for (const Site* site : block_) {
        for (const Counter counter : isa::kAllCounters) {
          if (find_conflict(outstanding, counter, {*site, ~LaneMask{0}, 0, site->reads, site->writes})) return false;
        }
        if (site->raised.counters != 0) outstanding.issue(*site, ~LaneMask{0}, 0, context_.target);
        if (site->wait) outstanding.wait(*site->wait);
      }
      return true;
    }

    const Context& context_;
    Sites block_;
    const bool is_clean_alone_;
    Outstanding::Registers used_;
    std::vector<u64> state_;  // what holds registers, and how far back each is
    std::vector<std::pair<std::vector<u64>, bool>> known_;
  };

  bool may_hold(const Event& event, std::span<const RegisterUse> uses) const {
    const Outstanding& outstanding = context_.outstanding[event.wave_slot];
    bool suspect = false;
    for (const RegisterUse& use : uses) suspect |= outstanding.may_hold(use.number);
    return suspect;
  }

  /// The lanes in which this instruction's own results come back behind those of others on the counter.
  static LaneMask lanes_in_order(const User& user, Counter counter) {
    const isa::Raised raised = user.site.raised;
    if (!raised.has(counter)) return 0;
    if (raised.queue == isa::Queue::vector_memory || raised.queue == isa::Queue::lds) return user.exec;
    if (raised.queue != isa::Queue::flat) return 0;
    return counter == Counter::lgkm ? user.lds_lanes : user.exec & ~user.lds_lanes;
  }

  static std::optional<Conflict> overlap(std::span<const RegisterUse> held, std::span<const RegisterUse> uses,
                                         LaneMask held_lanes, LaneMask exec, bool writes) {
    for (const RegisterUse& use : uses) {
      const auto same = std::ranges::find(held, use.number, &RegisterUse::number);
      if (same == held.end() || (same->bits & use.bits) == 0) continue;
      if (!is_vector(use.number)) return Conflict{use.number, exec, writes};
      if (const LaneMask lanes = held_lanes & (use.every_lane ? ~LaneMask{0} : exec))
        return Conflict{use.number, lanes, writes};
    }
    return std::nullopt;
  }

  /// With the latest entry on the counter that has one.
  static std::optional<std::pair<const Outstanding::Entry*, Conflict>> find_conflict(const Outstanding& outstanding,
                                                                                     Counter counter,
                                                                                     const User& user) {
    for (const Outstanding::Entry& entry : outstanding.on(counter) | std::views::reverse) {
      const auto held = Outstanding::held_by(counter, entry);
      const LaneMask overtaking = entry.lanes & ~(entry.in_order ? lanes_in_order(user, counter) : 0);
      std::optional<Conflict> conflict;
      if (counter != Counter::exp) conflict = overlap(held, user.reads, entry.lanes, user.exec, false);
      if (!conflict) conflict = overlap(held, user.writes, overtaking, user.exec, true);
      if (conflict && (counter != Counter::exp || is_vector(conflict->number))) return std::pair(&entry, *conflict);
    }
    return std::nullopt;
  }

  void examine(const Event& event, std::span<const RegisterUse> reads, std::span<const RegisterUse> writes) {
    Outstanding& outstanding = context_.outstanding[event.wave_slot];
    const User user{event.site, event.exec, flat_lds_.first == event.tick ? flat_lds_.second : 0, reads, writes};
    for (const Counter counter : isa::kAllCounters) {
      const auto found = find_conflict(outstanding, counter, user);
      if (!found) continue;
      const auto [entry, conflict] = *found;
      isa::Wait missing;
      missing[counter] = outstanding.limit_for(counter, *entry);
      report(event, counter, missing[counter], *entry, conflict);
      outstanding.wait(missing);  // so that one missing wait is one finding
    }
  }

  void examine_indexed(const Event& event) {
    std::vector<RegisterUse> reads, writes;
    for (const ir::Node& node : event.site.program.nodes) {
      if (!ir::is_indirect(node.op) || node.op == ir::Op::wave_call) continue;
      if (const std::optional<Register> r = indexed_register(event, node))
        (ir::is_write(node.op) ? writes : reads).push_back({*r, !is_vector(*r), ~0u});
    }
    examine(event, reads, writes);
  }

  /// The registers of a memory instruction's address that `r` is one of.
  static std::optional<isa::Operand> address_with(const Site& site, Register r) {
    for (const isa::Operand& operand : site.instruction.operands) {
      const auto starts = [&](isa::Operand field) {
        return field.kind == operand.kind && field.value == operand.value;
      };
      if (!operand.is_register() || (!starts(site.memory.address) && !starts(site.memory.base))) continue;
      if (r - (operand.value + (operand.is_vector() ? kFirstVector : 0)) < operand.count) return operand;
    }
    return std::nullopt;
  }

  /// A load that lands on the address of the next may have been meant to, if a chain of pointers is followed. Or a
  /// compiler has given an output of inline assembly the register of an input, and then a wait would not mend it.
  enum class Clobber : u8 { no, perhaps, surely };

  static Clobber clobber_of(const Site& load, const Site& user, Conflict conflict) {
    constexpr u64 kStatementBytes = 256;
    const bool is_near = user.instruction.address - load.instruction.address <= kStatementBytes;
    if (conflict.writes || !user.accesses_memory() || !is_near) return Clobber::no;
    const std::optional<isa::Operand> address = address_with(user, conflict.number);
    if (!address) return Clobber::no;
    const auto is_in_address = [&](const RegisterUse& use) { return address_with(user, use.number) == address; };
    // Half a pointer is of no use.
    const bool is_partial = address->count == 2 && std::ranges::count_if(load.writes, is_in_address) == 1;
    return is_partial && address_with(load, conflict.number) == address ? Clobber::surely : Clobber::perhaps;
  }

  void report(const Event& event, Counter counter, u32 limit, const Outstanding::Entry& entry, Conflict conflict) {
    context_.findings.add(Kind::missing_wait, event.site, *entry.site, [&] {
      const std::string name = context_.name_of(conflict.number);
      const std::string wait = isa::wait_instruction(counter, limit, context_.target);
      const char* task = counter == Counter::exp ? "read" : "write";
      const bool scalar = entry.site->raised.queue == isa::Queue::scalar;
      const std::string& load = entry.site->instruction.mnemonic;
      Diagnostic diagnostic{
          event.place(conflict.lanes & low_bits(context_.lanes)),
          fmt::format("{} is {} while {} has yet to {} it", name, conflict.writes ? "overwritten" : "read", load, task),
          fmt::format("insert `{}` before this instruction{}", wait,
                      scalar ? " (scalar loads return out of order, so only zero will do)" : ""),
          {{event.place_of(*entry.site, entry.in_order ? entry.lanes : 0), "the outstanding instruction is here"}},
          report::Json::Object{{"register", name}}};
      const Clobber clobber = clobber_of(*entry.site, event.site, conflict);
      const std::string constraint = is_vector(conflict.number) ? "\"=&v\"" : "\"=&s\"";
      if (clobber == Clobber::surely) {
        diagnostic.message = fmt::format("{} overwrites {}, which is part of this instruction's address", load, name);
        diagnostic.fix = "give that load another register: in inline assembly, make its output an early clobber, " +
                         constraint + " (a wait would not mend it)";
        return diagnostic;
      }
      if (clobber == Clobber::perhaps) {
        diagnostic.fix +=
            ", or, if that load was not meant to give this address, make its output an early clobber, " + constraint;
      }
      diagnostic.details["wait"] = wait;
      return diagnostic;
    });
  }

  Context& context_;
  std::pair<u64, LaneMask> flat_lds_;  // the last flat instruction that went to LDS: its tick, and those lanes
};

}  // namespace

std::unique_ptr<Check> check_waits(Context& context) { return std::make_unique<Waits>(context); }

}  // namespace lanewise::check
