// Loads and stores. Each tries a quick way, behind checks of its addresses, and otherwise calls machine::Port.

#include "jit/lower/block.h"

namespace lanewise::jit {

using ir::Id;
using ir::Op;
using llvm::Value;

/// Leaves a pointer to the words as the node's value.
void BlockEmitter::scalar_load(Id id) {
  const ir::Node& node = program_[id];
  const ir::Access& access = program_.access(node);
  Value* address = scalars_[node.args[0]];
  const Reach within = reach(id, access.bytes);
  Value* offset = ir_.CreateSub(ir_.CreateAdd(address, ir_.getInt64(i64{access.offset})), within.address);
  Value* quick = ir_.CreatePtrAdd(within.host, offset);

  llvm::BasicBlock *start = ir_.GetInsertBlock(), *call = scope_.new_block(), *done = scope_.new_block();
  llvm::BasicBlock* missed = scope_.branch_rarely_elsewhere(ir_.CreateICmpULT(offset, within.starts), done);
  ir_.SetInsertPoint(missed);
  Value* slow = scope_.at(scope_.frame, offsetof(Frame, words));
  ir_.CreateCondBr(scalars_[node.args[1]], call, done);
  ir_.SetInsertPoint(call);
  scope_.store(address, scope_.at(scope_.frame, offsetof(Frame, base)));
  scope_.call(kScalarLoadHelper, true, site(id), nullptr, window(id));
  ir_.CreateBr(done);

  ir_.SetInsertPoint(done);
  llvm::PHINode* words = ir_.CreatePHI(ir_.getPtrTy(), 3);
  words->addIncoming(quick, start);
  words->addIncoming(slow, missed);
  words->addIncoming(slow, call);
  scalars_[id] = words;
}

Parts BlockEmitter::slow_access(Id id, Slice index, const Parts& data, Value* bits) {
  const ir::Access& access = program_.access(program_[id]);
  const Plan::Group& group = plan_.groups[plan_.steps[id].group];
  const auto field = [&](u64 offset) { return scope_.at(scope_.frame, offset); };
  const auto word = [&](u32 w) { return field(offsetof(Frame, words) + w * sizeof(Frame::words[0])); };
  scope_.store(index.low, field(offsetof(Frame, low)));
  if (access.has_wide_address()) {
    scope_.store(index.high, field(offsetof(Frame, high)));
    scope_.store(scalar_part(group.address), field(offsetof(Frame, base)));
    scope_.store(ir_.getInt64(group.address.varying.scale), field(offsetof(Frame, scale)));
  }
  Parts words = words_of(scope_.arithmetic, access, data);
  for (u32 w = 0; w < words.size(); ++w) scope_.store(words[w], word(w));
  Value* first_lane = ir_.CreateShl(ir_.CreateTrunc(loop_.first_lane, ir_.getInt32Ty()), 16);
  scope_.call(kSliceHelper, true, site(id), ir_.CreateOr(ir_.CreateZExt(bits, ir_.getInt32Ty()), first_lane), window(group.first));
  words.clear();
  for (u32 w = 0; w < access.words() && program_[id].op != Op::store; ++w) words.push_back(scope_.load(scope_.slice_type, word(w)));
  return parts_of(scope_.arithmetic, access, words);
}

void BlockEmitter::vector_access(Id id) {
  const ir::Node& node = program_[id];
  const ir::Access& access = program_.access(node);
  const Plan::Group& group = plan_.groups[plan_.steps[id].group];

  // Everything that later nodes may share is worked out before the ways part.
  const Checked checked = check(plan_.steps[id].group);
  const Slice index{slice_word(group.address.varying.low), slice_word(group.address.varying.high)};
  Value* bits = slice_bits(node.args[1]);
  QuickMove move(scope_, access, group, checked, slice(node.args[1]).low, bits);
  Parts data;
  for (const Id word : node.arguments().subspan(2)) data.push_back(slice(word).low);
  data = parts_of(scope_.arithmetic, access, data);
  Value* condition = node.op == Op::store ? move.store_condition() : nullptr;

  llvm::BasicBlock *quick = scope_.new_block(), *done = scope_.new_block();
  llvm::BasicBlock* slow = scope_.branch_rarely_elsewhere(condition ? ir_.CreateAnd(checked.ok, condition) : checked.ok, quick);
  std::vector<std::pair<Parts, llvm::BasicBlock*>> ways;
  const auto arrive = [&](Parts parts) {
    ways.emplace_back(std::move(parts), ir_.GetInsertBlock());
    ir_.CreateBr(done);
  };
  ir_.SetInsertPoint(quick);
  if (node.op == Op::store) move.store(data);
  arrive(node.op == Op::store ? Parts{} : node.op == Op::load ? move.load() : move.atomic(data[0]));

  ir_.SetInsertPoint(slow);
  if (node.args[1] != plan_.stages[loop_.stage].guard) {
    llvm::BasicBlock *nobody = scope_.new_block(), *somebody = scope_.new_block();
    ir_.CreateCondBr(ir_.CreateIsNull(bits), nobody, somebody);
    ir_.SetInsertPoint(nobody);
    Parts zeros = ways[0].first;
    for (Value*& part : zeros) part = llvm::Constant::getNullValue(part->getType());
    arrive(zeros);
    ir_.SetInsertPoint(somebody);
  }
  arrive(slow_access(id, index, data, bits));

  ir_.SetInsertPoint(done);
  Parts result;
  for (u32 i = 0; i < ways[0].first.size(); ++i) {
    llvm::PHINode* part = ir_.CreatePHI(ways[0].first[i]->getType(), ways.size());
    for (const auto& [parts, from] : ways) part->addIncoming(parts[i], from);
    result.push_back(part);
  }
  loop_.loaded[id] = words_of(scope_.arithmetic, access, result);
}

}  // namespace lanewise::jit
