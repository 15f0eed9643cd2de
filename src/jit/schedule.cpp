#include "jit/schedule.h"

#include <algorithm>
#include <utility>

#include "jit/order.h"

namespace lanewise::jit {
namespace {

using ir::Id;
using ir::kNone;
using ir::Node;
using ir::Op;
using Role = Schedule::Role;

/// Whole-wave operations move ahead of a loop, so that fewer loops are needed, until their results fill so many rows.
constexpr u32 kMostRowsAhead = 24;

constexpr u32 even(u32 time) { return time + time % 2; }
constexpr u32 odd(u32 time) { return time | 1; }

/// Whether each slice takes its lanes from itself, and all in the same way.
bool stays_in_slice(const ir::LaneTable& table, u32 lanes, u32 width) {
  for (u32 lane = 0; lane < lanes; ++lane) {
    if (table[lane] != table[lane % width] + lane / width * width || table[lane % width] >= width) return false;
  }
  return true;
}

/// Whether the host's gather or scatter suits an access. A flat one may always miss the TLB, as it does in scratch.
bool can_gather(const Host& host, const ir::Access& access, const Node& node) {
  if (!node.varying || access.scalar || access.rare || access.space == ir::Space::flat) return false;
  return node.op == Op::load ? access.bytes <= 4 : access.bytes == 4 && host.has_avx512();
}

class Scheduler {
 public:
  Scheduler(const Trace& trace, const Host& host)
      : trace_(trace), host_(host), program_(trace.program), earliest_(count()), last_user_(count()) {
    schedule_.nodes.resize(count());
  }

  Schedule run() && {
    find_roles();
    for (Id id = 0; id < count(); ++id) {
      if (at(id).role != Role::unused) place(id);
    }
    schedule_.steps.resize(even(latest_) + 1);
    move_operands_ahead();
    for (Id id = 0; id < count(); ++id) {
      const Schedule::Placement& placed = at(id);
      if (placed.role != Role::unused && placed.role != Role::free) schedule_.steps[placed.time].nodes.push_back(id);
      if (placed.outlives_vgpr()) schedule_.steps[placed.overwritten - 1 + placed.overwritten % 2].saved.push_back(id);
    }
    fit_loops(schedule_, program_, host_);
    return std::move(schedule_);
  }

 private:
  struct Vgpr {
    u32 written = 0, busy = 0;  // the times of its last write, and of the last use of what it has held
    Id holds = kNone, last_read = 0;
  };
  struct Memory {
    u32 read = 0, written = 0;  // the first times that come after those
  };

  Id count() const { return program_.nodes.size(); }
  Schedule::Placement& at(Id id) { return schedule_.nodes[id]; }
  Vgpr& vgpr(u32 number) {
    if (number >= vgprs_.size()) vgprs_.resize(round_up(number + 1, 64));
    return vgprs_[number];
  }

  Role role_of(const Node& node) const {
    switch (node.op) {
      case Op::constant:
      case Op::code_address:
      case Op::read_sgpr:
      case Op::write_sgpr:
      case Op::read_lane: return Role::scalar;
      case Op::span_address:
      case Op::lane_id:
      case Op::lanes:
      case Op::read_vgpr_all: return Role::free;
      case Op::low:
      case Op::high:
      case Op::pack: return node.varying ? Role::free : Role::scalar;
      case Op::ballot:
      case Op::write_vgpr: return Role::looped;
      case Op::word: return role_of(program_[node.args[0]]);
      case Op::permute:
        return stays_in_slice(program_.tables[node.immediate], program_.lanes, host_.slice_lanes) ? Role::looped
                                                                                                  : Role::whole;
      default: break;
    }
    const bool is_access = node.op == Op::load || node.op == Op::store;
    if (ir::is_pure(node.op) && !node.varying) return Role::scalar;
    if (is_access ? !trace_.span_of(node) && (trace_.is_observed || !can_gather(host_, program_.access(node), node))
                  : !is_inline(host_, node.op))
      return Role::whole;
    return node.varying ? Role::looped : Role::scalar;
  }

  /// The values that a node takes, seen through those that only name others.
  template <class Use>
  void for_each_source(Id id, const Use& use) {
    for (const Id arg : program_[id].arguments()) {
      at(arg).role == Role::free&& program_[arg].arity != 0 ? for_each_source(arg, use) : use(arg);
    }
  }

  void find_roles() {
    for (Id id = 0; id < count(); ++id) {
      at(id).role = role_of(program_[id]);
      if (program_[id].op == Op::read_vgpr_all) vgpr(program_[id].immediate).last_read = id;
      for_each_source(id, [&](Id source) { last_user_[source] = id; });
    }
  }

  /// Gives a node the earliest time that its operands allow, and the time that its place in the program suggests.
  void place(Id id) {
    const Node& node = program_[id];
    const Role role = at(id).role;
    if (node.op == Op::read_vgpr_all) return place_read(id);
    if (role == Role::free || (node.op == Op::write_vgpr && load_in_place(id))) return;
    if (node.op == Op::word) {
      earliest_[id] = earliest_[node.args[0]];
      at(id).time = at(node.args[0]).time;
      return;
    }
    u32 time = 0;
    for_each_source(id,
                    [&](Id source) { time = std::max(time, earliest_[source] + (program_[source].op == Op::ballot)); });
    time = std::max(time, after_conflicts(id));
    const auto rounded = role == Role::looped ? odd : even;
    earliest_[id] = rounded(time);

    if (role == Role::whole && rows_ahead_ > kMostRowsAhead && loop_has_work_) advance_to(now_ + 2);
    if (role != Role::scalar) advance_to(earliest_[id] & ~1u);
    time = at(id).time = std::max(earliest_[id], rounded(now_));
    if (role == Role::whole || ir::is_write(node.op) || node.op == Op::store) earliest_[id] = time;
    if (role == Role::whole) rows_ahead_ += node.op == Op::load ? program_.access(node).words() : 1;
    loop_has_work_ |= role == Role::looped;
    latest_ = std::max(latest_, time);
    for_each_source(id, [&](Id source) {
      if (const auto number = at(source).vgpr) vgpr(*number).busy = std::max(vgpr(*number).busy, time);
    });
    note_effects(id);
  }

  void advance_to(u32 time) {
    if (time <= now_) return;
    now_ = time;
    rows_ahead_ = 0;
    loop_has_work_ = false;
  }

  /// A masked write leaves the lanes that such a read is for, so it need not wait for one.
  void place_read(Id id) {
    const u32 number = program_[id].immediate;
    at(id).time = earliest_[id] = std::max(vgpr(number).written, all_vgprs_written_) & ~1u;
    at(id).vgpr = number;
    vgpr(number).holds = id;
  }

  /// A handler may leave a word in its instruction's register, if nothing still needs that register's old value.
  bool load_in_place(Id id) {
    const Node& write = program_[id];
    const Id word = write.args[0];
    if (program_[word].op != Op::word || !program_[word].varying || at(word).role != Role::whole || at(word).vgpr ||
        !(write.clobbers_inactive || program_[write.args[1]].is_constant(1)))
      return false;
    const Id load = program_[word].args[0];
    if (program_[load].instruction != write.instruction) return false;
    Vgpr& reg = vgpr(write.immediate);
    const u32 time = at(load).time;
    if (reg.busy > time || reg.last_read > load || (reg.holds != kNone && last_user_[reg.holds] >= load)) return false;
    reg = {time, last_user_[word] == id ? time : latest_, word};
    at(word).vgpr = write.immediate;
    at(id).role = Role::unused;
    return true;
  }

  /// Calls `use` with each vector register that a node reaches directly, and whether it changes it.
  template <class Use>
  void for_each_direct_vgpr(const Node& node, const Use& use) {
    if (node.op == Op::write_vgpr) use(vgpr(node.immediate), true);
    if (node.op == Op::read_vgpr_at || node.op == Op::write_vgpr_at) {
      for (Vgpr& reg : vgprs_) use(reg, node.op == Op::write_vgpr_at);
    }
    if (node.op != Op::wave_call) return;
    const ir::WaveFunction& function = *program_.functions[node.immediate];
    for (const auto* ranges : {&function.reads, &function.writes}) {
      for (const ir::RegisterRange range : *ranges) {
        for (u32 i = 0; i < range.count; ++i) use(vgpr(range.first + i), ranges == &function.writes);
      }
    }
  }

  /// Likewise for global memory, LDS and scratch. An ordered load counts as a write, so that nothing passes it.
  template <class Use>
  void for_each_memory(const Node& node, const Use& use) {
    if (node.op == Op::fence) use(memories_[0], true);
    if (!ir::is_memory(node.op)) return;
    const ir::Access& access = program_.access(node);
    constexpr std::array kSpaces{ir::Space::global, ir::Space::lds, ir::Space::scratch};
    for (u32 i = 0; i < kSpaces.size(); ++i) {
      // Some targets reach scratch through a buffer, but then never in its own way as well.
      if (access.space == kSpaces[i] || access.space == ir::Space::flat)
        use(memories_[i], node.op != Op::load || access.acquires());
    }
  }

  /// Such accesses keep their order, so that the first fault is the one that is reported.
  bool may_fault(const Node& node) const {
    if (!ir::is_memory(node.op) || trace_.span_of(node)) return false;
    return program_.access(node).space != ir::Space::lds || node.op == Op::atomic;
  }

  u32 after_conflicts(Id id) {
    const Node& node = program_[id];
    u32 time = 0;
    const auto after = [&](u32 other) { time = std::max(time, other); };
    if (may_fault(node)) after(last_checked_);
    for_each_memory(node,
                    [&](const Memory& memory, bool writes) { after(std::max(memory.written, writes * memory.read)); });
    for_each_direct_vgpr(node, [&](const Vgpr& reg, bool changes) {
      after(reg.written + (node.op == Op::write_vgpr && reg.written % 2 == 1));
      if (!changes || node.op == Op::write_vgpr) return;
      after(reg.busy);
      if (reg.holds != kNone && last_user_[reg.holds] >= id) after(odd(earliest_[reg.holds]));  // a loop saves it
    });
    if (node.op == Op::read_sgpr || node.op == Op::write_sgpr)
      after(std::max(all_sgprs_used_, sgprs_written_[node.immediate]));
    if (node.op == Op::read_sgpr_at || node.op == Op::write_sgpr_at) after(std::ranges::max(sgprs_written_));
    if (node.op == Op::wave_call) after(std::max(sgprs_written_[ir::sreg::exec], sgprs_written_[ir::sreg::exec + 1]));
    return time;
  }

  void note_effects(Id id) {
    const Node& node = program_[id];
    const u32 time = at(id).time;
    for_each_memory(node, [&](Memory& memory, bool writes) {
      u32& next = writes ? memory.written : memory.read;
      next = std::max(next, even(time));  // one lane's access must not pass another's
    });
    for_each_direct_vgpr(node, [&](Vgpr& reg, bool changes) {
      reg.busy = std::max(reg.busy, time);
      if (!changes) return;
      reg.written = time;
      const Id old = at(id).replaces = std::exchange(reg.holds, kNone);
      if (old != kNone && (node.op == Op::write_vgpr || last_user_[old] >= id)) at(old).overwritten = time;
    });
    if (may_fault(node)) last_checked_ = time;
    if (node.op == Op::write_sgpr) sgprs_written_[node.immediate] = time;
    if (node.op == Op::read_sgpr_at || node.op == Op::write_sgpr_at) all_sgprs_used_ = time;
    if (node.op == Op::write_vgpr_at) all_vgprs_written_ = time;
  }

  /// Works backwards, and brings each node forward to where its first user needs it.
  void move_operands_ahead() {
    if (program_.exit.value != kNone) at(program_.exit.value).last_use = even(latest_);
    for (Id id = count(); id-- > 0;) {
      const Node& node = program_[id];
      if (at(id).role == Role::unused || at(id).role == Role::free) continue;
      const u32 time = at(id).time;
      for_each_source(id, [&](Id source) {
        Schedule::Placement& placed = at(source);
        placed.last_use = std::max(placed.last_use, time);
        const u32 needed = time - (program_[source].op == Op::ballot);
        if (placed.role != Role::free && placed.time > needed) placed.time = needed - (needed + placed.time) % 2;
      });
      if (node.op == Op::word) at(node.args[0]).last_use = 0;
    }
    for (Id id = 0; id < count(); ++id) {
      if (program_[id].op == Op::word) at(id).time = at(program_[id].args[0]).time;
    }
  }

  const Trace& trace_;
  const Host& host_;
  const ir::Program& program_;
  Schedule schedule_;
  std::vector<u32> earliest_;
  std::vector<Id> last_user_;

  u32 now_ = 0, latest_ = 0, rows_ahead_ = 0;
  bool loop_has_work_ = false;
  std::vector<Vgpr> vgprs_;
  std::array<Memory, 3> memories_;
  std::array<u32, ir::sreg::count> sgprs_written_{};
  u32 all_sgprs_used_ = 0, all_vgprs_written_ = 0, last_checked_ = 0;
};

}  // namespace

bool is_inline(const Host& host, Op op) {
  if (op == Op::leading_zeros) return host.has_avx512();
  return ir::is_pure(op) && op != Op::count_ones && op != Op::trailing_zeros && op != Op::reverse_bits;
}

Schedule make_schedule(const Trace& trace, const Host& host) { return Scheduler(trace, host).run(); }

}  // namespace lanewise::jit
