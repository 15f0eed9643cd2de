#pragma once

#include <bitset>

#include "jit/schedule.h"
#include "jit/x86/emit.h"
#include "jit/x86/moves.h"
#include "jit/x86/scalars.h"

namespace lanewise::jit {

/// What lies `offset` bytes into one of the thread's TLB entries.
inline Mem in_tlb_entry(u32 index, u64 offset) {
  return at(kThread, offsetof(machine::ThreadState, mmu.tlb) + index * sizeof(machine::TlbEntry) + offset);
}

/// Emits one trace: its guards, its nodes as the schedule says, and its exit.
class TraceEmitter {
 public:
  TraceEmitter(Code& code, Compiled& compiled, const Links& links, const Stubs& stubs);

  /// Returns the way in that passes by the countdown.
  Label emit();

 private:
  using Id = ir::Id;
  /// Where the words of a value are for the whole wave, without a loop's first lane.
  using Rows = std::array<std::optional<Mem>, 2>;

  /// A span, as the guards have found it.
  struct Located {
    Reg pointer;  // to the first lane's address
    Reg origin;   // its lowest address on the device
    std::vector<std::optional<i64>> steps;
    std::vector<Reg> open_steps;
    u32 tlb_index = 0;
  };

  /// One slice of an access without a span.
  struct Checked {
    Reg inside;         // a mask
    Reg base, offsets;  // of the lanes' bytes
    Reg in_word;        // for less than a word
  };

  /// Lanes of a slice whose bytes lie as they would in one vector.
  struct Run {
    Reg lanes;
    Mem place;
  };

  // wave.cpp: scalars, and work on the whole wave.
  void emit_once(Id id);
  Reg scalar(const ir::Node& node, std::span<const Reg> args, ir::Type argument_type);
  Reg read_sgpr(u32 number, bool changes);
  Reg load_word(u32 access, u32 word);
  void call_handler(Id id);
  void call_product(Id id);
  void move_lanes(Id id);
  std::array<Mem, 2> in_memory(Id id, bool as_rows);
  Mem row(Id id, u32 half);
  Mem new_row(u32 last_use);
  Mem vgpr(u32 number) const { return at(kVgprs, number * 4 * lanes_); }
  Reg mask_bits(Id id);
  void call(const void* function);
  void leave_if_faulted();

  // loops.cpp
  void emit_loop();
  void emit_looped(Id id);
  void write_vgpr(const ir::Node& node);
  void keep(Id id);
  void gather_bits(Id id, Id mask);
  Slice& slice(Id id, u32 copy);
  Slice fetch(Id id, u32 copy);
  Slice splat(const Reg& value, ir::Type type);
  Mem in_slice(const Mem& row, u32 copy) const;
  Reg lane_numbers(u32 copy);
  Reg bits_from_first_lane(Id mask);
  void access_span(Id id);
  void take_words(Id load, u32 copy, const std::array<Slice, 4>& words, bool are_joined);
  void prepare_pointers(u32 span);
  Mem address(const ir::Node& access, u32 lane);

  // gathers.cpp
  void access_by_lane(Id id);
  Checked check_lanes(const ir::Access& access, u32 tlb_index, Slice& address, u32 copy);
  Run first_run(const Checked& checked, const Reg& lanes, u32 bytes);
  Reg gather(const Checked& checked, const Reg& lanes, u32 bytes, Reg value);
  void scatter(const Checked& checked, const Reg& lanes, const Reg& data);
  void detour_if_missed(const interpreter::MicroOp& op, const Reg& lanes, u32 copy);

  // guards.cpp
  void test_guards();
  void show_spans();
  void require(Id condition);
  void require_shape(u32 number);
  Reg evaluate(Id id);
  Located& locate(u32 span);
  u32 choose_tlb_entry(const Span& span);
  Reg locate_in_tlb(const Span& span, u32 index, const Reg& address, const Reg& bytes);
  Reg stepped(const Located& located, const Reg& pointer, u32 bit);

  // prefetch.cpp
  void prefetch_next_spans();

  // exits.cpp
  void count();
  void emit_exit();
  void go_to(u64 pc, bool may_yield);
  void jump_to(Entry& entry);
  void leave(machine::Stop stop);
  void set_pc(u64 pc);
  void yield_if_due(std::optional<u64> pc);
  /// A label for code that is emitted after the rest, and that uses no virtual register.
  Label rarely(std::function<void()> emit);

  Code& code_;
  Scalars scalars_{code_};
  Vectors vectors_{code_};
  Compiled& compiled_;
  const Trace& trace_;
  const ir::Program& program_;
  const Links& links_;
  const Stubs& stubs_;
  const Schedule schedule_;
  const u32 lanes_, width_;

  u32 time_ = 0;
  std::vector<Reg> values_;  // scalars, and the bits of masks that were kept
  std::vector<Rows> rows_;
  std::map<Id, std::vector<Id>> words_;           // by load
  std::vector<std::pair<Mem, u32>> temporaries_;  // rows, and their last uses
  std::map<u32, Reg> double_words_;               // by access: what a load of eight bytes has read
  ir::SgprSet changed_sgprs_;
  Label start_, failed_, faulted_;
  std::deque<std::pair<Label, std::function<void()>>> rare_;

  // Of the loop at hand.
  u32 copies_ = 1;
  bool repeats_ = false;  // it has more than one iteration, and so kFirstLane counts
  bool may_have_faulted_ = false;
  std::vector<Slice> slices_;                    // by node, and then by copy
  std::vector<Id> fetched_;                      // the nodes that have any
  std::map<Id, Slice> splats_;                   // of scalars
  std::map<Id, Reg> shifted_bits_;               // of masks
  std::map<Id, Mem> gathered_;                   // where the bits of masks are collected
  std::map<u32, Mem> pointer_tables_;            // by span: where each iteration starts
  std::map<std::pair<u32, u32>, Reg> pointers_;  // by span, and the bits of a lane's number that have open steps

  // Of the guards.
  std::vector<Reg> evaluated_;
  std::vector<std::optional<Located>> located_;
  std::map<std::pair<u32, u32>, Reg> hoisted_;  // by access and word
  std::bitset<4 * machine::Mmu::kEntriesOfAKind> tlb_entries_;
};

}  // namespace lanewise::jit
