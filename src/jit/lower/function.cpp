// A region's function: its entries, and the ways from block to block and out.

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <set>

#include "jit/emit.h"
#include "jit/lower/block.h"

namespace lanewise::jit {
namespace {

using llvm::Value;
using machine::Core;
using machine::Stop;

llvm::Function& declare(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type *pointer = llvm::PointerType::get(context, 0), *word = llvm::Type::getInt32Ty(context);
  auto* type = llvm::FunctionType::get(word, {pointer, pointer, pointer, word}, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, kRegionSymbol, module);
  function->setDoesNotThrow();
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("probe-stack", "inline-asm");
  return *function;
}

class FunctionEmitter {
 public:
  FunctionEmitter(llvm::Function& function, const Region& region, const Host& host)
      : function_(function), region_(region), scope_(function, host, region.blocks[0].program.lanes), ir_(scope_.ir) {}

  void emit(const Assumptions& assumptions) {
    executed_ = scope_.variable(ir_.getInt64Ty());
    ir_.CreateStore(scope_.load(ir_.getInt64Ty(), in_core(offsetof(Core, executed))), executed_);
    for (std::size_t i = 0; i < region_.blocks.size(); ++i) starts_.push_back(scope_.new_block());
    llvm::SwitchInst* entry = ir_.CreateSwitch(function_.getArg(3), starts_[0]);
    for (u32 i = 1; i < region_.entries.size(); ++i) entry->addCase(ir_.getInt32(i), starts_[region_.entries[i]]);
    emit_return();

    const auto strides = guess_strides(region_, assumptions, scope_.host.slice_lanes);
    for (std::size_t i = 0; i < region_.blocks.size(); ++i) {
      const Block& block = region_.blocks[i];
      llvm::BasicBlock* on_fault = leaving_block(block.end(), machine::kFaulted);
      ir_.SetInsertPoint(starts_[i]);
      count(block);
      emit_exit(block, BlockEmitter(scope_, region_, block, make_plan(block.program, strides[i]), on_fault).emit());
    }
  }

 private:
  Value* in_core(u64 offset) { return scope_.at(scope_.core, offset); }
  Value* executed() { return ir_.CreateLoad(ir_.getInt64Ty(), executed_); }
  Value* limit() { return scope_.load(ir_.getInt64Ty(), in_core(offsetof(Core, limit))); }

  void emit_return() {
    ir_.SetInsertPoint(return_ = scope_.new_block());
    next_offset_ = ir_.CreatePHI(ir_.getInt64Ty(), 8);
    stop_ = ir_.CreatePHI(ir_.getInt32Ty(), 8);
    scope_.store(ir_.CreateAdd(scope_.code_address(0), next_offset_),
                 scope_.at(scope_.wave, offsetof(machine::Wave, pc)));
    scope_.store(executed(), in_core(offsetof(Core, executed)));
    ir_.CreateRet(stop_);
  }

  void leave(Value* offset, Stop stop) {
    next_offset_->addIncoming(offset, ir_.GetInsertBlock());
    stop_->addIncoming(ir_.getInt32(static_cast<u32>(stop)), ir_.GetInsertBlock());
    ir_.CreateBr(return_);
  }

  llvm::BasicBlock* leaving_block(u64 pc, Stop stop) {
    const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
    ir_.SetInsertPoint(scope_.new_block());
    leave(ir_.getInt64(pc - region_.base), stop);
    return ir_.GetInsertBlock();
  }

  void count(const Block& block) {
    ir_.CreateStore(ir_.CreateAdd(executed(), ir_.getInt64(block.instructions.size())), executed_);
    if (machine::may_poll(block.program))
      scope_.store(ir_.CreateSub(limit(), ir_.getInt64(Core::kPollCost)), in_core(offsetof(Core, limit)));
    if (block.counter != kOutside) {
      Value* counter = scope_.at(scope_.load(ir_.getPtrTy(), in_core(offsetof(Core, executions))), 8 * block.counter);
      scope_.store(ir_.CreateAdd(scope_.load(ir_.getInt64Ty(), counter), ir_.getInt64(1)), counter);
    }
    std::set<u8> met;
    for (const machine::Translation* translation : block.instructions) {
      if (translation->program.approximate) met.insert(translation->approximation);
    }
    for (const u8 index : met) scope_.store(ir_.getInt8(1), in_core(offsetof(Core, approximations_met) + index));
  }

  llvm::BasicBlock* way_to(u32 number, u64 pc) {
    return number == kOutside ? leaving_block(pc, machine::kLeft) : starts_[number];
  }

  /// Every loop has a backward edge, and there a wave that has used its budget yields.
  llvm::BasicBlock* way_to_target(const Block& block, u64 pc) {
    if (block.taken == kOutside || pc >= block.end()) return way_to(block.taken, pc);
    const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
    ir_.SetInsertPoint(scope_.new_block());
    ir_.CreateCondBr(ir_.CreateICmpSLT(executed(), limit()), starts_[block.taken], leaving_block(pc, machine::kYielded),
                     llvm::MDBuilder(ir_.getContext()).createLikelyBranchWeights());
    return ir_.GetInsertBlock();
  }

  void emit_exit(const Block& block, Value* value) {
    const ir::Exit& exit = block.program.exit;
    switch (exit.kind) {
      case Stop::next: ir_.CreateBr(way_to(block.next, block.end())); return;
      case Stop::branch:
        ir_.CreateCondBr(value, way_to_target(block, exit.target), way_to(block.next, block.end()));
        return;
      case Stop::jump:
      case Stop::call:
        if (block.taken == kOutside)
          return leave(ir_.CreateSub(ir_.CreateAnd(value, ~u64{3}), scope_.code_address(0)), machine::kLeft);
        ir_.CreateBr(way_to_target(block, region_.blocks[block.taken].pc));
        return;
      case Stop::end:
      case Stop::barrier:
      case Stop::barrier_wait: break;
      default:
        scope_.store(scope_.code_address(block.instructions.back()->instruction.address - region_.base),
                     in_core(offsetof(Core, exit_pc)));
        if (value) scope_.store(ir_.CreateZExt(value, ir_.getInt64Ty()), in_core(offsetof(Core, exit_value)));
    }
    leave(ir_.getInt64(block.end() - region_.base), exit.kind);
  }

  llvm::Function& function_;
  const Region& region_;
  Scope scope_;
  Ir& ir_;
  Value* executed_ = nullptr;
  std::vector<llvm::BasicBlock*> starts_;
  llvm::BasicBlock* return_ = nullptr;
  llvm::PHINode *next_offset_ = nullptr, *stop_ = nullptr;
};

}  // namespace

void emit_region(llvm::Module& module, const Region& region, const Assumptions& assumptions, const Host& host) {
  FunctionEmitter(declare(module), region, host).emit(assumptions);
}

}  // namespace lanewise::jit
