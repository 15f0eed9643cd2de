#include "jit/lower/lane_by_lane.h"

#include <llvm/IR/MDBuilder.h>

#include "jit/lane_loop.h"

namespace lanewise::jit {
namespace {

using ir::Id;
using ir::Op;
using llvm::Value;
using machine::Window;
using Kind = LaneLoop::Variable::Kind;

/// No wave yields in here, so this bounds the wait for a time-out.
constexpr u64 kMostTurns = 1 << 16;
constexpr u64 kLongestStep = 1 << 16;  // so that no product overflows
constexpr u64 kLaneStartCost = 60;     // as in LaneLoop
constexpr u8 kRest = 100;  // waves that take the ordinary block, after one that would have been quicker there

/// The variable whose bit a lane sets just as it leaves. If it starts clear, it is so in every turn.
std::optional<u64> find_leavers(const ir::Program& turn) {
  const ir::Node& stays = turn[turn.exit.value];
  if (stays.op != Op::bit_xor || !turn[stays.args[1]].is_constant(1)) return {};
  for (const ir::Node& node : turn.nodes) {
    if (node.op == Op::write_sgpr && node.args[0] == stays.args[0]) return node.immediate;
  }
  return {};
}

class LaneEmitter {
 public:
  LaneEmitter(Scope& scope, const Region& region, const Block& block)
      : scope_(scope),
        ir_(scope.ir),
        region_(region),
        block_(block),
        loop_(*block.lane_loop),
        turn_(loop_.turn),
        mask_type_(ir_.getIntNTy(scope.lanes)),
        leavers_(find_leavers(turn_)),
        values_(turn_.nodes.size()) {}

  Value* emit(llvm::BasicBlock* otherwise) {
    exec_ = scope_.load(mask_type_, scope_.sgpr(ir::sreg::exec));
    llvm::BasicBlock *start = scope_.new_block(), *next_lane = scope_.new_block(), *done = scope_.new_block();
    constexpr u64 kPlaces = std::extent_v<decltype(machine::Core::lane_loop_rests)>;
    rest_ = scope_.at(scope_.core, offsetof(machine::Core, lane_loop_rests) + block_.first_site % kPlaces);
    Value* rest = scope_.load(ir_.getInt8Ty(), rest_);
    scope_.store(ir_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, rest, ir_.getInt8(1)), rest_);
    Value* may_start = ir_.CreateAnd(ir_.CreateIsNull(rest), ir_.CreateIsNotNull(exec_));
    if (leavers_) {
      Value* gone = scope_.load(mask_type_, scope_.sgpr(loop_.variables[*leavers_].registers[0]));
      may_start = ir_.CreateAnd(may_start, ir_.CreateIsNull(ir_.CreateAnd(gone, exec_)));
    }
    ir_.CreateCondBr(may_start, start, otherwise);
    ir_.SetInsertPoint(start);
    prepare(otherwise);
    Value* waiting = variable(exec_);
    longest_ = variable(ir_.getInt64(0));
    total_ = variable(ir_.getInt64(0));
    ir_.CreateBr(next_lane);

    ir_.SetInsertPoint(next_lane);
    Value* lanes = get(waiting);
    lane_ = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, lanes, ir_.getTrue());
    start_lane();
    end_lane(emit_turns());
    lanes = ir_.CreateAnd(lanes, ir_.CreateSub(lanes, llvm::ConstantInt::get(mask_type_, 1)));
    ir_.CreateStore(lanes, waiting);
    ir_.CreateCondBr(ir_.CreateIsNotNull(lanes), next_lane, done);

    ir_.SetInsertPoint(done);
    for (const auto [place, result] : results_)
      scope_.store(get(result), scope_.sgpr(loop_.variables[place].registers[0]));
    scope_.store(llvm::Constant::getNullValue(mask_type_), scope_.sgpr(ir::sreg::exec));
    rest_if_slower();
    return get(longest_);
  }

 private:
  /// A load's address is `fixed` + `scale` * `moving`, of which only the last changes from turn to turn.
  struct Load {
    Value* fixed = nullptr;
    u64 scale = 1;
    Id moving = ir::kNone;
    bool is_checked = false;  // for all the turns that the lane may make
    // Variables that describe its window. The bias is `fixed` as an offset into that.
    Value *bias = nullptr, *host = nullptr, *starts = nullptr;
  };

  Value* variable(Value* initial) {
    Value* made = scope_.variable(initial->getType());
    ir_.CreateStore(initial, made);
    return made;
  }

  Value* get(Value* variable) {
    return ir_.CreateLoad(llvm::cast<llvm::AllocaInst>(variable)->getAllocatedType(), variable);
  }

  /// Lanes write their vector registers in place, so those are saved. Scalar registers are written at the end.
  void prepare(llvm::BasicBlock* otherwise) {
    std::vector<std::pair<Value*, Value*>> saved;  // a register and its copy
    llvm::Type* row = llvm::FixedVectorType::get(ir_.getInt32Ty(), scope_.lanes);
    for (const ir::Node& node : turn_.nodes) {
      if (node.op != Op::write_sgpr || !loop_.variables[node.immediate].is_result) continue;
      const Kind kind = loop_.variables[node.immediate].kind;
      const std::vector<u32>& registers = loop_.variables[node.immediate].registers;
      if (kind == Kind::vector) {
        for (const u32 number : registers) saved.emplace_back(scope_.vgpr(number), scope_.temporary_row(saved.size()));
      } else {
        Value* old = scope_.load(kind == Kind::scalar ? ir_.getInt32Ty() : mask_type_, scope_.sgpr(registers[0]));
        results_[node.immediate] = variable(kind == Kind::kept_bit ? ir_.CreateAnd(old, ir_.CreateNot(exec_)) : old);
      }
    }
    for (const auto [vgpr, copy] : saved) scope_.store(scope_.load(row, vgpr), copy);

    const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
    ir_.SetInsertPoint(give_up_ = scope_.new_block());
    for (const auto [vgpr, copy] : saved) scope_.store(scope_.load(row, copy), vgpr);
    scope_.store(ir_.getInt8(kRest), rest_);
    ir_.CreateBr(otherwise);
  }

  Value* in_lane(u32 vgpr) { return ir_.CreateGEP(ir_.getInt32Ty(), scope_.vgpr(vgpr), lane_); }

  Value* initial_value(const LaneLoop::Variable& variable) {
    const u32 first = variable.registers[0];
    if (variable.kind == Kind::scalar) return scope_.load(ir_.getInt32Ty(), scope_.sgpr(first));
    if (variable.kind != Kind::vector)
      return ir_.CreateTrunc(ir_.CreateLShr(scope_.load(mask_type_, scope_.sgpr(first)), lane_), ir_.getInt1Ty());
    llvm::SmallVector<Value*, 2> words;
    for (const u32 number : variable.registers) words.push_back(scope_.load(ir_.getInt32Ty(), in_lane(number)));
    return words.size() == 1 ? words[0] : scope_.arithmetic.whole(Op::pack, words);
  }

  /// Works out what is the same in all of a lane's turns.
  void start_lane() {
    for (const ir::Node& node : turn_.nodes) {
      if (node.op == Op::write_sgpr && node.immediate != leavers_)
        carried_[node.immediate] = variable(initial_value(loop_.variables[node.immediate]));
    }
    left_ = variable(ir_.getInt64(kMostTurns));
    for (Id id = 0; id < values_.size(); ++id) {
      const ir::Node& node = turn_[id];
      if (node.op == Op::load) {
        start_load(node);
      } else if (node.op == Op::read_sgpr && !carried_.contains(node.immediate)) {
        values_[id] = node.immediate == leavers_ ? ir_.getFalse() : initial_value(loop_.variables[node.immediate]);
      } else if (node.op == Op::constant || ir::is_pure(node.op)) {
        if (std::ranges::all_of(node.arguments(), [&](Id arg) { return values_[arg]; })) value(id);
      }
    }
  }

  /// Takes the lane to its end, and returns how many turns that took.
  Value* emit_turns() {
    Value* most = get(left_);
    llvm::BasicBlock *head = scope_.new_block(), *stays = scope_.new_block(), *after = scope_.new_block();
    ir_.CreateBr(head);
    ir_.SetInsertPoint(head);
    for (Id id = 0; id < values_.size(); ++id) {
      if (turn_[id].op == Op::read_sgpr || turn_[id].op == Op::load) value(id);
    }
    for (const ir::Node& node : turn_.nodes) {
      if (node.op != Op::write_sgpr) continue;
      Value* next = value(node.args[0]);
      if (node.immediate != leavers_) ir_.CreateStore(next, carried_[node.immediate]);
    }
    Value* left = get(left_);
    ir_.CreateCondBr(value(turn_.exit.value), stays, after,
                     llvm::MDBuilder(ir_.getContext()).createBranchWeights(15, 1));
    ir_.SetInsertPoint(stays);
    ir_.CreateStore(ir_.CreateSub(left, ir_.getInt64(1)), left_);
    go_on_if(ir_.CreateIsNotNull(get(left_)));
    ir_.CreateBr(head);
    ir_.SetInsertPoint(after);
    return ir_.CreateAdd(ir_.CreateSub(most, left), ir_.getInt64(1));
  }

  /// The wave's scalars are as the lanes that stayed longest left them.
  void end_lane(Value* turns) {
    Value* longest = get(longest_);
    Value *longer = ir_.CreateICmpUGT(turns, longest), *as_long = ir_.CreateICmpUGE(turns, longest);
    ir_.CreateStore(ir_.CreateSelect(longer, turns, longest), longest_);
    ir_.CreateStore(ir_.CreateAdd(get(total_), turns), total_);
    for (const ir::Node& node : turn_.nodes) {
      if (node.op != Op::write_sgpr || !loop_.variables[node.immediate].is_result) continue;
      const Kind kind = loop_.variables[node.immediate].kind;
      const std::vector<u32>& registers = loop_.variables[node.immediate].registers;
      Value* value = node.immediate == leavers_ ? ir_.getTrue() : values_[node.args[0]];
      if (kind == Kind::vector) {
        for (u32 i = 0; i < registers.size(); ++i)
          scope_.store(ir_.CreateTrunc(ir_.CreateLShr(value, 32 * i), ir_.getInt32Ty()), in_lane(registers[i]));
        continue;
      }
      Value* result = get(results_[node.immediate]);
      if (kind == Kind::cleared_bit) {
        result = ir_.CreateSelect(longer, llvm::Constant::getNullValue(mask_type_), result);
        value = ir_.CreateAnd(value, as_long);
      }
      ir_.CreateStore(kind == Kind::scalar
                          ? ir_.CreateSelect(longer, value, result)
                          : ir_.CreateOr(result, ir_.CreateShl(ir_.CreateZExt(value, mask_type_), lane_)),
                      results_[node.immediate]);
    }
  }

  /// Short rows, and rows of even length, suit a wave.
  void rest_if_slower() {
    const auto times = [&](Value* count, u64 cost) { return ir_.CreateMul(count, ir_.getInt64(cost)); };
    Value* lanes = ir_.CreateZExt(ir_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, exec_), ir_.getInt64Ty());
    Value* alone = ir_.CreateAdd(times(lanes, kLaneStartCost), times(get(total_), loop_.cost_alone));
    Value* in_wave = times(ir_.CreateMul(lanes, get(longest_)), loop_.cost_in_wave);
    scope_.store(ir_.CreateSelect(ir_.CreateICmpUGT(alone, in_wave), ir_.getInt8(kRest), ir_.getInt8(0)), rest_);
  }

  void go_on_if(Value* condition) {
    llvm::BasicBlock* onwards = scope_.new_block();
    ir_.CreateCondBr(condition, onwards, give_up_, llvm::MDBuilder(ir_.getContext()).createLikelyBranchWeights());
    ir_.SetInsertPoint(onwards);
  }

  /// Each value is worked out where it is first needed.
  Value* value(Id id) { return values_[id] ? values_[id] : values_[id] = compute(turn_[id]); }

  Value* compute(const ir::Node& node) {
    switch (node.op) {
      case Op::constant: return ir_.getIntN(ir::bit_count(node.type), node.immediate);
      case Op::read_sgpr: return get(carried_[node.immediate]);
      case Op::word: {
        const ir::Access& access = turn_.access(turn_[node.args[0]]);
        if (access.bytes != 8) return scope_.loaded_word(access, value(node.args[0]), node.immediate);
        return scope_.arithmetic.whole(node.immediate == 0 ? Op::low : Op::high, std::array{value(node.args[0])});
      }
      case Op::load: {
        const Load& load = loads_[node.immediate];
        Value* moved = scaled(load, value(load.moving));
        if (!load.is_checked) check(node, moved);
        Value* bytes = ir_.CreatePtrAdd(get(load.host), load.is_checked ? moved : ir_.CreateAdd(moved, get(load.bias)));
        // Another thread's store of eight bytes is seen whole.
        return turn_.access(node).bytes == 8 ? scope_.load(ir_.getInt64Ty(), bytes) : bytes;
      }
      default: break;
    }
    llvm::SmallVector<Value*, 3> args;
    for (const Id arg : node.arguments()) args.push_back(value(arg));
    return scope_.arithmetic.whole(node.op, args);
  }

  Value* scaled(const Load& load, Value* number) {
    return ir_.CreateMul(ir_.CreateZExt(number, ir_.getInt64Ty()), ir_.getInt64(load.scale));
  }

  void split_address(const ir::Node& node, Load& load) {
    load.fixed = ir_.getInt64(i64{turn_.access(node).offset});
    const auto add = [&](Value* number) { load.fixed = ir_.CreateAdd(load.fixed, scaled(load, number)); };
    for (load.moving = node.args[0]; turn_[load.moving].type == ir::Type::b64 && turn_[load.moving].arity == 2;) {
      const Op op = turn_[load.moving].op;
      auto [moving, other] = std::pair(turn_[load.moving].args[0], turn_[load.moving].args[1]);
      if (op == Op::add && values_[moving]) std::swap(moving, other);
      if (op == Op::add && values_[other]) {
        add(values_[other]);
      } else if (op == Op::pack && values_[other]) {
        add(ir_.CreateShl(ir_.CreateZExt(values_[other], ir_.getInt64Ty()), 32));
      } else if (op == Op::shift_left && turn_[other].op == Op::constant) {
        load.scale <<= turn_[other].immediate % 64;
      } else {
        return;
      }
      load.moving = moving;
    }
  }

  /// A load that goes forwards in even steps is checked once, and limits the lane's turns to those that fit its window.
  void start_load(const ir::Node& node) {
    Load& load = loads_[node.immediate];
    split_address(node, load);
    for (Value** made : {&load.bias, &load.starts}) *made = scope_.variable(ir_.getInt64Ty());
    load.host = scope_.variable(ir_.getPtrTy());
    read_window(node);

    const ir::Node& moving = turn_[load.moving];
    const u64 step = moving.op == Op::read_sgpr ? loop_.variables[moving.immediate].step.value_or(0) : 0;
    if (step - 1 >= kLongestStep || load.scale - 1 >= kLongestStep) return;
    load.is_checked = true;
    Value *first = get(carried_[moving.immediate]), *moved = scaled(load, first);
    check(node, moved);
    const auto limit_turns = [&](Value* room, u64 each) {
      Value* turns = ir_.CreateAdd(ir_.CreateUDiv(room, ir_.getInt64(each)), ir_.getInt64(1));
      ir_.CreateStore(ir_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, get(left_), turns), left_);
    };
    limit_turns(ir_.CreateAdd(get(load.starts), ir_.CreateNot(ir_.CreateAdd(moved, get(load.bias)))),
                step * load.scale);
    if (moving.type == ir::Type::b32) limit_turns(ir_.CreateZExt(ir_.CreateNot(first), ir_.getInt64Ty()), step);
    ir_.CreateStore(ir_.CreatePtrAdd(get(load.host), get(load.bias)), load.host);
  }

  u32 site(const ir::Node& load) const { return block_.first_site + loop_.loads[load.immediate]; }

  void read_window(const ir::Node& node) {
    const Load& load = loads_[node.immediate];
    const auto field = [&](u64 offset) { return scope_.window(region_.window(site(node)), offset); };
    ir_.CreateStore(ir_.CreateSub(load.fixed, field(offsetof(Window, address))), load.bias);
    ir_.CreateStore(field(offsetof(Window, host)), load.host);
    ir_.CreateStore(ir_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, field(offsetof(Window, size)),
                                              ir_.getInt64(turn_.access(node).bytes - 1)),
                    load.starts);
  }

  /// Moves the window, if the load misses it.
  void check(const ir::Node& node, Value* moved) {
    const Load& load = loads_[node.immediate];
    llvm::BasicBlock* found = scope_.new_block();
    Value* fits = ir_.CreateICmpULT(ir_.CreateAdd(moved, get(load.bias)), get(load.starts));
    ir_.SetInsertPoint(scope_.branch_rarely_elsewhere(fits, found));
    go_on_if(ir_.CreateIsNotNull(scope_.locate(site(node), region_.window(site(node)), ir_.CreateAdd(load.fixed, moved),
                                               ir_.getInt64(turn_.access(node).bytes))));
    read_window(node);
    ir_.CreateBr(found);
    ir_.SetInsertPoint(found);
  }

  Scope& scope_;
  Ir& ir_;
  const Region& region_;
  const Block& block_;
  const LaneLoop& loop_;
  const ir::Program& turn_;
  llvm::IntegerType* mask_type_;
  std::optional<u64> leavers_;

  std::vector<Value*> values_;     // by the turn's nodes
  std::map<u64, Load> loads_;      // by access
  std::map<u64, Value*> carried_;  // by place, variables for what changes
  std::map<u64, Value*> results_;  // by place, variables for the scalar registers that change
  Value *exec_ = nullptr, *lane_ = nullptr, *rest_ = nullptr;
  // Variables that count turns: the most that a lane has made, those of all, and those that this lane may yet make.
  Value *longest_ = nullptr, *total_ = nullptr, *left_ = nullptr;
  llvm::BasicBlock* give_up_ = nullptr;
};

}  // namespace

Value* emit_lane_by_lane(Scope& scope, const Region& region, const Block& block, llvm::BasicBlock* otherwise) {
  return LaneEmitter(scope, region, block).emit(otherwise);
}

}  // namespace lanewise::jit
