#include "jit/region.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "ir/fuse.h"

namespace lanewise::jit {
namespace {

using Kind = ir::Exit::Kind;
using Address = std::pair<u64, u32>;  // and a mode

// Compile time grows faster than either.
constexpr std::size_t kMaxRegionInstructions = 6000;
constexpr std::size_t kMaxBlockInstructions = 400;
constexpr std::size_t kMostTrips = 16, kUnrolledNodes = 640, kNodesWorthAWrite = 6;

const ir::Node* write_to(const ir::Program& program, u32 sgpr) {
  const auto found = std::ranges::find_if(
      program.nodes, [&](const ir::Node& node) { return node.op == ir::Op::write_sgpr && node.immediate == sgpr; });
  return found == program.nodes.end() ? nullptr : &*found;
}

/// Where an instruction branches or jumps, if that is known now. A change of mode is such a jump.
std::optional<Address> known_target(const ir::Program& program, u32 mode) {
  if (program.exit.kind == Kind::branch) return Address{program.exit.target, mode};
  if (program.exit.kind != Kind::jump || program[program.exit.value].op != ir::Op::code_address) return {};
  if (const ir::Node* write = write_to(program, ir::sreg::mode)) {
    if (program[write->args[0]].op != ir::Op::constant) return {};
    mode = program[write->args[0]].immediate;
  }
  return Address{program[program.exit.value].immediate & ~u64{3}, mode};
}

bool may_reach_next(const ir::Program& program) {
  switch (program.exit.kind) {
    case Kind::branch:
      return program[program.exit.value].op != ir::Op::constant || !program[program.exit.value].immediate;
    case Kind::jump:
    case Kind::end:
    case Kind::halt:
    case Kind::illegal:
    case Kind::unsupported: return false;
    default: return true;
  }
}

std::vector<const ir::Program*> programs_of(const Block& block) {
  std::vector<const ir::Program*> programs;
  programs.reserve(block.instructions.size());
  for (const machine::Translation* translation : block.instructions) programs.push_back(&translation->program);
  return programs;
}

ir::KnownScalars known_after(const Block& block, ir::KnownScalars known) {
  const ir::Program program = ir::fuse(programs_of(block), {.scalar = ir::SgprSet().set()}, known);
  for (const ir::Node& node : program.nodes) {
    if (node.op == ir::Op::write_sgpr_at) known.clear();
    if (node.op != ir::Op::write_sgpr) continue;
    known.erase(node.immediate);
    if (program[node.args[0]].op == ir::Op::constant) known[node.immediate] = program[node.args[0]].immediate;
  }
  if (program.exit.kind == Kind::barrier_signal) known.erase(ir::sreg::scc);  // the scheduler may set it
  return known;
}

class Finder {
 public:
  Finder(machine::Code& code, const Assumptions& assumptions, Address start)
      : code_(code), assumptions_(assumptions), start_(start) {
    is_open_ = assumptions.registers_outlive_waves || start.first != assumptions.entry;
    region_->base = start.first;
  }

  std::unique_ptr<Region> run() && {
    explore();
    cut_into_blocks();
    link();
    fuse();
    join_split_barriers();
    number_sites();
    return std::move(region_);
  }

 private:
  void explore() {
    std::deque<Address> pending{start_};
    heads_.insert(start_);
    for (; !pending.empty(); pending.pop_front()) {
      for (Address at = pending.front(); seen_.size() < kMaxRegionInstructions && seen_.insert(at).second;) {
        const machine::Translation& translation = code_.at(at.first, at.second);
        const ir::Program& program = translation.program;
        const auto target = known_target(program, at.second);
        if (target && heads_.insert(*target).second) pending.push_back(*target);
        const bool leaves = !target && (program.exit.kind == Kind::jump || program.exit.kind == Kind::call);
        is_open_ |= leaves || write_to(program, ir::sreg::tba) || write_to(program, ir::sreg::tba + 1);
        if (!may_reach_next(program)) break;
        at.first = translation.instruction.next();
        if (program.exit.kind != Kind::next) heads_.insert(at);
      }
    }
    is_open_ |= seen_.size() == kMaxRegionInstructions;
  }

  void cut_into_blocks() {
    add_block(start_);
    for (const Address& head : heads_) {  // a block that is too long adds a later head
      if (head != start_ && seen_.contains(head)) add_block(head);
    }
  }

  void add_block(Address at) {
    numbers_[at] = region_->blocks.size();
    Block& block = region_->blocks.emplace_back(Block{.pc = at.first, .mode = at.second});
    do {
      block.instructions.push_back(&code_.at(at.first, at.second));
      at.first = block.end();
      if (block.instructions.size() == kMaxBlockInstructions) heads_.insert(at);
    } while (block.instructions.back()->program.exit.kind == Kind::next && !heads_.contains(at) && seen_.contains(at));
  }

  u32 number(Address at) const {
    const auto found = numbers_.find(at);
    return found == numbers_.end() ? kOutside : found->second;
  }

  void link() {
    std::set<u32> entries{0};
    for (Block& block : region_->blocks) {
      const ir::Program& last = block.instructions.back()->program;
      if (may_reach_next(last)) block.next = number({block.end(), block.mode});
      if (last.exit.kind != Kind::next && last.exit.kind != Kind::branch) entries.insert(block.next);
      if (const auto target = known_target(last, block.mode)) {
        block.taken = number(*target);
        if (target->first < block.end() || last.exit.kind == Kind::jump) entries.insert(block.taken);
      }
    }
    entries.erase(kOutside);
    region_->entries.assign(entries.begin(), entries.end());
  }

  ir::Live live_after(const Block& block, const std::vector<ir::Live>& before) const {
    const ir::Program& last = block.instructions.back()->program;
    const Kind kind = last.exit.kind;
    const bool branches = kind == Kind::branch || kind == Kind::jump || kind == Kind::call;
    if ((may_reach_next(last) && block.next == kOutside) || (branches && block.taken == kOutside) ||
        (kind == Kind::trap && is_open_) || (kind == Kind::end && assumptions_.registers_outlive_waves))
      return ir::Live::everything();
    ir::Live live;
    // The scheduler reads these.
    for (const u32 sgpr : {ir::sreg::exec, ir::sreg::exec + 1, ir::sreg::mode, ir::sreg::tba, ir::sreg::tba + 1})
      live.scalar.set(sgpr);
    if (block.next != kOutside) live |= before[block.next];
    if (block.taken != kOutside) live |= before[block.taken];
    return live;
  }

  std::vector<ir::Live> live_after_blocks() const {
    const std::vector<Block>& blocks = region_->blocks;
    std::vector<ir::Live> before(blocks.size());
    std::vector<std::optional<ir::Live>> after(blocks.size());
    for (bool changed = true; std::exchange(changed, false);) {
      for (std::size_t i = blocks.size(); i-- > 0;) {
        const ir::Live live = live_after(blocks[i], before);
        if (after[i] == live) continue;
        after[i] = before[i] = live;
        for (auto it = blocks[i].instructions.rbegin(); it != blocks[i].instructions.rend(); ++it)
          before[i].step_back((*it)->program);
        changed = true;
      }
    }
    std::ranges::transform(after, before.begin(), [](const auto& live) { return *live; });
    return before;
  }

  /// Which scalar registers have a known value before each block. EXEC is the one that matters most.
  std::vector<ir::KnownScalars> known_before_blocks() const {
    const std::vector<Block>& blocks = region_->blocks;
    std::vector<std::optional<ir::KnownScalars>> before(blocks.size());
    // Unless waves stay within the region, they may come to an entry from anywhere.
    const std::vector<u32> starts = is_open_ ? region_->entries : std::vector<u32>{0};
    for (const u32 start : starts) before[start] = is_open_ ? ir::KnownScalars() : assumptions_.initial;
    for (std::set<u32> stale(starts.begin(), starts.end()); !stale.empty();) {
      const u32 number = stale.extract(stale.begin()).value();
      const ir::KnownScalars after = known_after(blocks[number], *before[number]);
      for (const u32 successor : {blocks[number].next, blocks[number].taken}) {
        if (successor == kOutside) continue;
        const bool is_first = !before[successor];
        if (is_first) before[successor] = after;
        const auto differs = [&](const auto& known) {
          return !after.contains(known.first) || after.at(known.first) != known.second;
        };
        if (std::erase_if(*before[successor], differs) != 0 || is_first) stale.insert(successor);
      }
    }
    std::vector<ir::KnownScalars> known(blocks.size());
    std::ranges::transform(before, known.begin(), [](const auto& some) { return some.value_or(ir::KnownScalars()); });
    return known;
  }

  void fuse() {
    const std::vector<ir::Live> after = live_after_blocks();
    const std::vector<ir::KnownScalars> known = known_before_blocks();
    for (u32 i = 0; i < after.size(); ++i) {
      Block& block = region_->blocks[i];
      block.program = ir::fuse(programs_of(block), after[i], known[i]);
      block.live_after = after[i].active | after[i].inactive;
      if (block.taken == i) unroll(i, after[i], known[i]);
    }
  }

  /// A short loop would spend its time moving registers to and from memory. Where its scalars show that it has several
  /// more trips to make, they run as one block.
  void unroll(u32 number, const ir::Live& after, const ir::KnownScalars& known) {
    std::vector<Block>& blocks = region_->blocks;
    const Block once = blocks[number];
    const std::size_t trips = std::min(kMostTrips, kUnrolledNodes / (once.program.nodes.size() + 1));
    const auto is_costly = [](const ir::Node& node) {
      return node.op >= ir::Op::write_sgpr_at && node.op <= ir::Op::wave_call;
    };
    const std::size_t writes = std::ranges::count(once.program.nodes, ir::Op::write_vgpr, &ir::Node::op);
    if (once.program.nodes.size() > kNodesWorthAWrite * (writes + 2)) return;
    if (trips < 3 || once.program.exit.kind != Kind::branch || !once.program.accesses.empty() ||
        std::ranges::any_of(once.program.nodes, is_costly))
      return;
    Block several = once;
    for (std::size_t trip = 1; trip < trips; ++trip)
      several.instructions.insert(several.instructions.end(), once.instructions.begin(), once.instructions.end());
    const std::vector<const ir::Program*> programs = programs_of(several);
    auto decision =
        ir::all_branches_taken(std::span(programs).first(programs.size() - once.instructions.size()), known);
    if (!decision) return;
    several.program = ir::fuse(programs, after, known);

    Block& head = blocks[number];
    head.program = std::move(*decision);
    head.program.exit.target = head.end();  // so that it is no backward branch
    head.only_decides = true;
    head.next = blocks.size();
    head.taken = blocks.size() + 1;
    head.live_after.set();
    blocks.push_back(once);
    blocks.push_back(std::move(several));
  }

  void number_sites() {
    for (Block& block : region_->blocks) {
      if (assumptions_.counts_executions && !block.only_decides) block.counter = code_.add_counter(block.instructions);
      block.first_site = region_->sites.size();
      for (const ir::Node& node : block.program.nodes)
        region_->sites.push_back({&block.program, &node, block.instructions[node.instruction]->instruction.address});
    }
  }

  /// A signal may as well come at its wait, if nothing between can wait for another wave. Together they are a barrier.
  void join_split_barriers() {
    std::vector<Block>& blocks = region_->blocks;
    std::vector<u32> ways_in(blocks.size());
    ways_in[0] = 1;
    for (const Block& block : blocks) {
      for (const u32 successor : {block.next, block.taken}) {
        if (successor != kOutside) ++ways_in[successor];
      }
    }
    for (Block& block : blocks) {
      ir::Exit& signal = block.program.exit;
      if (signal.kind != Kind::barrier_signal || signal.target != 0 || block.next == kOutside) continue;
      ir::Exit& wait = blocks[block.next].program.exit;
      if (wait.kind != Kind::barrier_wait || ways_in[block.next] != 1) continue;
      signal.kind = Kind::next;
      wait.kind = Kind::barrier;
      std::erase(region_->entries, block.next);
    }
  }

  machine::Code& code_;
  const Assumptions& assumptions_;
  Address start_;
  bool is_open_;  // waves may go to other code and come back, by way of a trap handler too
  std::set<Address> seen_, heads_;
  std::map<Address, u32> numbers_;
  std::unique_ptr<Region> region_ = std::make_unique<Region>();
};

}  // namespace

std::unique_ptr<Region> find_region(machine::Code& code, const Assumptions& assumptions, u64 pc, u32 mode) {
  return Finder(code, assumptions, {pc, mode}).run();
}

}  // namespace lanewise::jit
