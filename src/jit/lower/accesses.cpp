// Loads and stores. Each tries a quick way, behind checks of its addresses, and otherwise calls machine::Port.

#include <llvm/Analysis/VectorUtils.h>

#include "jit/lower/block.h"

namespace lanewise::jit {
namespace {

using ir::Id;
using ir::Op;
using ir::Space;
using llvm::Value;
using machine::Window;

constexpr u64 kPrefetchBytes = 1024;

/// An access's data travels as one vector of i64 if it has 8 bytes, since those are mostly f64; else as its words.
llvm::Type* part_type(Ir& ir, u32 bytes) { return bytes == 8 ? ir.getInt64Ty() : ir.getInt32Ty(); }
llvm::Type* memory_type(Ir& ir, u32 bytes) { return bytes < 4 ? ir.getIntNTy(8 * bytes) : part_type(ir, bytes); }
u32 part_count(u32 bytes) { return bytes <= 8 ? 1 : bytes / 4; }

}  // namespace

Value* BlockEmitter::wave_field(llvm::Type* type, u64 offset) {
  const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
  ir_.SetInsertPoint(loop_.before);
  return scope_.load(type, scope_.at(scope_.wave, offset));
}

Value* BlockEmitter::scalar_word(Word word) {
  if (word.id == ir::kNone) return ir_.getInt32(0);
  return ir_.CreateTrunc(word.high ? ir_.CreateLShr(scalars_[word.id], 32) : scalars_[word.id], ir_.getInt32Ty());
}

Value* BlockEmitter::slice_word(Word word) {
  if (word.id == ir::kNone) return llvm::Constant::getNullValue(scope_.slice_type);
  return word.high ? slice(word.id).high : slice(word.id).low;
}

Value* BlockEmitter::scalar_part(const Address& address) {
  const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
  ir_.SetInsertPoint(loop_.before);
  Value* sum = ir_.getInt64(0);
  for (const Term& term : address.scalars) {
    Value* number = scope_.arithmetic.whole(Op::pack, std::array{scalar_word(term.low), scalar_word(term.high)});
    sum = ir_.CreateAdd(sum, ir_.CreateMul(number, ir_.getInt64(term.scale)));
  }
  return sum;
}

/// Leaves a pointer to the words as the node's value.
void BlockEmitter::scalar_load(Id id) {
  const ir::Node& node = program_[id];
  const ir::Access& access = program_.access(node);
  Value* address = scalars_[node.args[0]];
  Value* wanted = scalars_[node.args[1]];
  Value* offset = ir_.CreateSub(ir_.CreateAdd(address, ir_.getInt64(i64{access.offset})),
                                scope_.window(window(id), offsetof(Window, address)));
  Value* size = scope_.window(window(id), offsetof(Window, size));
  Value* quick = ir_.CreatePtrAdd(scope_.window(window(id), offsetof(Window, host)), offset);
  Value* inside =
      ir_.CreateICmpULE(ir_.CreateBinaryIntrinsic(llvm::Intrinsic::uadd_sat, offset, ir_.getInt64(access.bytes)), size);

  llvm::BasicBlock *start = ir_.GetInsertBlock(), *call = scope_.new_block(), *done = scope_.new_block();
  llvm::BasicBlock* missed = scope_.branch_rarely_elsewhere(inside, done);
  ir_.SetInsertPoint(missed);
  Value* slow = scope_.at(scope_.frame, offsetof(Frame, words));
  ir_.CreateCondBr(wanted, call, done);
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

/// Whether the slice's addresses go up by the stride, and lie in the window from the first lane's to the last's.
BlockEmitter::Checked BlockEmitter::check_regular(const Plan::Group& group) {
  const ir::Node& node = program_[group.first];
  const Space space = program_.access(node).space;
  const Address& address = group.address;
  llvm::Type* i64 = ir_.getInt64Ty();

  Value* differs = nullptr;
  const auto first_of = [&](Word word, Stride stride) -> Value* {
    if (word.id == ir::kNone || !program_[word.id].varying) return scalar_word(word);
    Value* lanes = slice_word(word);
    Value* first = ir_.CreateExtractElement(lanes, u64{0});
    Value* expected = ir_.CreateVectorSplat(width_, first);
    Value* wrong = ir_.CreateICmpNE(lanes, stride == 0 ? expected : ir_.CreateAdd(expected, lane_numbers(stride)));
    differs = differs ? ir_.CreateOr(differs, wrong) : wrong;
    return first;
  };
  Value* low = first_of(address.varying.low, address.stride);
  Value* high = first_of(address.varying.high, 0);
  Value* ok = differs ? ir_.CreateIsNull(ir_.CreateAnd(bits_of(differs), slice_bits(node.args[1]))) : ir_.getTrue();
  Value* span = ir_.getInt64(group.end - group.begin + (width_ - 1) * address.byte_stride());

  if (program_.access(node).has_wide_address()) {
    if (address.stride != 0)
      ok = ir_.CreateAnd(ok, ir_.CreateICmpULE(low, ir_.getInt32(~0u - (width_ - 1) * address.stride)));
    Value* index = scope_.arithmetic.whole(Op::pack, std::array{low, high});
    Value* start = ir_.CreateAdd(ir_.CreateAdd(scalar_part(address), ir_.getInt64(group.begin)),
                                 ir_.CreateMul(index, ir_.getInt64(address.varying.scale)));
    const u32 which = window(group.first);
    Value* offset = ir_.CreateSub(start, scope_.window(which, offsetof(Window, address)));
    Value* end = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::uadd_sat, offset, span);
    return {ir_.CreateAnd(ok, ir_.CreateICmpULE(end, scope_.window(which, offsetof(Window, size)))),
            ir_.CreatePtrAdd(scope_.window(which, offsetof(Window, host)), offset)};
  }

  const bool lds = space == Space::lds;
  Value* offset = ir_.CreateZExt(ir_.CreateAdd(low, ir_.getInt32(group.begin)), i64);
  Value* size =
      wave_field(ir_.getInt32Ty(), lds ? offsetof(machine::Wave, lds_bytes) : offsetof(machine::Wave, scratch_bytes));
  ok = ir_.CreateAnd(ok, ir_.CreateICmpULE(ir_.CreateAdd(offset, span), ir_.CreateZExt(size, i64)));
  Value* base = wave_field(ir_.getPtrTy(), lds ? offsetof(machine::Wave, lds) : offsetof(machine::Wave, scratch));
  if (lds) return {ok, ir_.CreatePtrAdd(base, offset)};
  return {ir_.CreateAnd(ok, ir_.CreateIsNull(ir_.CreateAnd(offset, 3))),
          in_slice(ir_.CreatePtrAdd(base, ir_.CreateMul(offset, ir_.getInt64(scope_.lanes))))};
}

/// Whether every lane in the mask lies in the window. The others are given the window's start.
BlockEmitter::Checked BlockEmitter::check_irregular(const Plan::Group& group) {
  const ir::Node& node = program_[group.first];
  const ir::Access& access = program_.access(node);
  const Term& address = group.address.varying;
  llvm::Type* i32 = ir_.getInt32Ty();
  const auto spread = [&](Value* scalar) { return ir_.CreateVectorSplat(width_, ir_.CreateTrunc(scalar, i32)); };
  const u32 span = group.end - group.begin;

  Value *base = nullptr, *size = nullptr, *offsets = nullptr, *wrong = nullptr, *ok = ir_.getTrue();
  if (access.has_wide_address()) {
    const u32 which = window(group.first);
    Value* start = ir_.CreateSub(scope_.window(which, offsetof(Window, address)), ir_.getInt64(group.begin));
    base = scope_.window(which, offsetof(Window, host));
    size = ir_.CreateTrunc(scope_.window(which, offsetof(Window, size)), i32);
    Value* low = slice_word(address.low);
    offsets = ir_.CreateSub(low, spread(start));
    Value* high = slice_word(address.high);
    // The window keeps to one high word, but need not once it is moved by the group's offset.
    if (group.begin != 0) high = ir_.CreateAdd(high, scope_.arithmetic.as_mask(ir_.CreateICmpULT(low, spread(start))));
    wrong = ir_.CreateICmpNE(high, spread(ir_.CreateLShr(start, 32)));
  } else {
    const bool lds = access.space == Space::lds;
    base = wave_field(ir_.getPtrTy(), lds ? offsetof(machine::Wave, lds) : offsetof(machine::Wave, scratch));
    size = wave_field(i32, lds ? offsetof(machine::Wave, lds_bytes) : offsetof(machine::Wave, scratch_bytes));
    offsets = ir_.CreateAdd(slice_word(address.low), spread(ir_.getInt32(group.begin)));
    if (!lds) wrong = ir_.CreateIsNotNull(ir_.CreateAnd(offsets, std::min<u32>(access.bytes, 4) - 1));
  }
  ok = ir_.CreateICmpUGE(size, ir_.getInt32(span));
  Value* last = spread(ir_.CreateSub(size, ir_.getInt32(span)));
  Value* beyond = ir_.CreateICmpUGT(offsets, last);
  wrong = wrong ? ir_.CreateOr(wrong, beyond) : beyond;
  ok = ir_.CreateAnd(ok, ir_.CreateIsNull(ir_.CreateAnd(bits_of(wrong), slice_bits(node.args[1]))));

  offsets = ir_.CreateAnd(offsets, slice(node.args[1]).low);
  if (access.space != Space::scratch) return {ok, base, offsets};
  Value* words = ir_.CreateMul(ir_.CreateAnd(offsets, ~3u), spread(ir_.getInt32(scope_.lanes)));
  return {ok, in_slice(base), ir_.CreateAdd(ir_.CreateOr(words, ir_.CreateAnd(offsets, 3)), lane_numbers(4))};
}

const BlockEmitter::Checked& BlockEmitter::check(u32 number) {
  Checked& checked = loop_.checked[number];
  const Plan::Group& group = plan_.groups[number];
  if (!checked.ok) checked = group.address.regular() ? check_regular(group) : check_irregular(group);
  return checked;
}

std::vector<Value*> BlockEmitter::lane_pointers(const Checked& checked, const Address& address, u64 offset) {
  std::vector<Value*> pointers;
  for (u32 lane = 0; lane < width_; ++lane) {
    Value* own = checked.offsets ? ir_.CreateZExt(ir_.CreateExtractElement(checked.offsets, lane), ir_.getInt64Ty())
                                 : ir_.getInt64(lane * address.byte_stride());
    pointers.push_back(scope_.at(ir_.CreatePtrAdd(checked.pointer, own), offset));
  }
  return pointers;
}

std::vector<Value*> BlockEmitter::quick_load(Id id, const Checked& checked) {
  const ir::Access& access = program_.access(program_[id]);
  const Plan::Group& group = plan_.groups[plan_.steps[id].group];
  const Address& address = group.address;
  const u64 offset = access.offset - group.begin;
  const u32 count = part_count(access.bytes);
  llvm::Type* element = memory_type(ir_, access.bytes);
  const auto vector_of = [](llvm::Type* type, u32 n) { return llvm::FixedVectorType::get(type, n); };
  const auto gather = [&](llvm::Type* type, u64 from) {
    Value* lanes = llvm::PoisonValue::get(vector_of(type, width_));
    u32 lane = 0;
    for (Value* pointer : lane_pointers(checked, address, from))
      lanes = ir_.CreateInsertElement(lanes, scope_.load(type, pointer), lane++);
    return lanes;
  };

  std::vector<Value*> parts;
  if (access.space == Space::scratch) {
    for (u32 w = 0; w < access.words(); ++w) {
      const u64 from = w * scope_.lanes * 4;
      parts.push_back(address.regular() ? scope_.load(scope_.slice_type, scope_.at(checked.pointer, from))
                                        : gather(access.bytes < 4 ? element : ir_.getInt32Ty(), from));
    }
    if (access.bytes == 8) parts = {scope_.arithmetic.join({parts[0], parts[1]})};
  } else if (address.regular() && address.byte_stride() == 0) {
    for (u32 i = 0; i < count; ++i)
      parts.push_back(ir_.CreateVectorSplat(width_, scope_.load(element, scope_.at(checked.pointer, offset + 4 * i))));
  } else if (address.regular() && address.byte_stride() == access.bytes) {
    if (access.has_wide_address()) {
      for (u64 line = 0; line < width_ * access.bytes; line += 64)
        ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                            {scope_.at(checked.pointer, offset + line + kPrefetchBytes), ir_.getInt32(0),
                             ir_.getInt32(3), ir_.getInt32(1)});
    }
    Value* all = scope_.load(vector_of(element, width_ * count), scope_.at(checked.pointer, offset));
    for (u32 i = 0; i < count; ++i)
      parts.push_back(count == 1 ? all : ir_.CreateShuffleVector(all, llvm::createStrideMask(i, count, width_)));
  } else if (count == 4) {
    std::vector<Value*> lanes = lane_pointers(checked, address, offset);
    for (Value*& lane : lanes) lane = scope_.load(vector_of(element, count), lane);
    Value* all = llvm::concatenateVectors(ir_, lanes);
    for (u32 i = 0; i < count; ++i)
      parts.push_back(ir_.CreateShuffleVector(all, llvm::createStrideMask(i, count, width_)));
  } else {
    for (u32 i = 0; i < count; ++i) parts.push_back(gather(element, offset + 4 * i));
  }
  if (access.bytes < 4) parts[0] = ir_.CreateZExt(parts[0], scope_.slice_type);
  return parts;
}

void BlockEmitter::quick_store(Id id, const Checked& checked, const std::vector<Value*>& data, Value* mask,
                               Value* bits) {
  const ir::Access& access = program_.access(program_[id]);
  const Plan::Group& group = plan_.groups[plan_.steps[id].group];
  const Address& address = group.address;
  const u64 offset = access.offset - group.begin;
  std::vector<Value*> parts = data;
  if (access.bytes < 4)
    parts[0] = ir_.CreateTrunc(parts[0], parts[0]->getType()->getWithNewType(memory_type(ir_, access.bytes)));
  const auto scatter = [&](Value* lanes, u64 to) {
    u32 lane = 0;
    for (Value* pointer : lane_pointers(checked, address, to))
      scope_.store(ir_.CreateExtractElement(lanes, lane++), pointer);
  };
  // Only this thread can reach LDS and scratch, so the lanes outside the mask can be given what they held.
  const auto blend = [&](Value* value, Value* place) {
    scope_.store(ir_.CreateSelect(scope_.arithmetic.is_true(mask), value, scope_.load(value->getType(), place)), place);
  };

  if (access.space == Space::scratch) {
    if (access.bytes == 8) {
      const Slice halves = scope_.arithmetic.split(parts[0]);
      parts = {halves.low, halves.high};
    }
    for (u32 w = 0; w < parts.size(); ++w)
      address.regular() ? blend(parts[w], scope_.at(checked.pointer, w * scope_.lanes * 4))
                        : scatter(parts[w], w * scope_.lanes * 4);
  } else if (address.regular() && address.byte_stride() == 0) {
    Value* zeros = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, bits, ir_.getTrue());
    Value* last = ir_.CreateSub(llvm::ConstantInt::get(bits->getType(), width_ - 1), zeros);
    for (u32 i = 0; i < parts.size(); ++i)
      scope_.store(ir_.CreateExtractElement(parts[i], last), scope_.at(checked.pointer, offset + 4 * i));
  } else if (parts.size() == 1 && address.regular() && address.byte_stride() == access.bytes) {
    Value* place = scope_.at(checked.pointer, offset);
    if (access.space == Space::lds) return blend(parts[0], place);
    scope_.store(parts[0], place);
    ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                        {scope_.at(place, kPrefetchBytes), ir_.getInt32(1), ir_.getInt32(3), ir_.getInt32(1)});
  } else if (parts.size() == 1) {
    scatter(parts[0], offset);
  } else {
    const u32 count = parts.size();
    Value* all =
        ir_.CreateShuffleVector(llvm::concatenateVectors(ir_, parts), llvm::createInterleaveMask(width_, count));
    if (address.regular() && address.byte_stride() == access.bytes)
      return scope_.store(all, scope_.at(checked.pointer, offset));
    u32 lane = 0;
    for (Value* pointer : lane_pointers(checked, address, offset))
      scope_.store(ir_.CreateShuffleVector(all, llvm::createSequentialMask(count * lane++, count, 0)), pointer);
  }
}

std::vector<Value*> BlockEmitter::slow_access(Id id, Slice index, const std::vector<Value*>& data, Value* bits) {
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
  std::vector<Value*> words = data;
  if (access.bytes == 8 && !data.empty()) {
    const Slice halves = scope_.arithmetic.split(data[0]);
    words = {halves.low, halves.high};
  }
  for (u32 w = 0; w < words.size(); ++w) scope_.store(words[w], word(w));
  Value* first_lane = ir_.CreateShl(ir_.CreateTrunc(loop_.first_lane, ir_.getInt32Ty()), 16);
  scope_.call(kSliceHelper, true, site(id), ir_.CreateOr(ir_.CreateZExt(bits, ir_.getInt32Ty()), first_lane),
              window(group.first));
  if (!data.empty()) return {};
  for (u32 w = 0; w < access.words(); ++w) words.push_back(scope_.load(scope_.slice_type, word(w)));
  return access.bytes == 8 ? std::vector{scope_.arithmetic.join({words[0], words[1]})} : words;
}

void BlockEmitter::vector_access(Id id) {
  const ir::Node& node = program_[id];
  const ir::Access& access = program_.access(node);
  const Address& address = plan_.groups[plan_.steps[id].group].address;
  const bool stores = node.op == Op::store;

  // Everything that later nodes may share is worked out before the ways part.
  const Checked checked = check(plan_.steps[id].group);
  const Slice index{slice_word(address.varying.low), slice_word(address.varying.high)};
  Value* mask = slice(node.args[1]).low;
  Value* bits = slice_bits(node.args[1]);
  std::vector<Value*> data;
  for (const Id word : node.arguments().subspan(2)) data.push_back(slice(word).low);
  if (stores && access.bytes == 8) data = {scope_.arithmetic.join({data[0], data[1]})};

  Value* ok = checked.ok;
  const bool uniform = address.regular() && address.byte_stride() == 0;
  const bool blends = access.space == Space::scratch ? address.regular()
                                                     : access.space == Space::lds && data.size() == 1 &&
                                                           address.regular() && address.byte_stride() == access.bytes;
  if (stores && !blends)
    ok = ir_.CreateAnd(ok, uniform ? ir_.CreateIsNotNull(bits) : ir_.CreateIsNull(ir_.CreateNot(bits)));

  llvm::BasicBlock *quick = scope_.new_block(), *done = scope_.new_block();
  llvm::BasicBlock* slow = scope_.branch_rarely_elsewhere(ok, quick);
  std::vector<std::pair<std::vector<Value*>, llvm::BasicBlock*>> ways;
  const auto arrive = [&](std::vector<Value*> parts) {
    ways.emplace_back(std::move(parts), ir_.GetInsertBlock());
    ir_.CreateBr(done);
  };
  ir_.SetInsertPoint(quick);
  if (stores) quick_store(id, checked, data, mask, bits);
  arrive(stores ? std::vector<Value*>{} : quick_load(id, checked));

  ir_.SetInsertPoint(slow);
  if (node.args[1] != plan_.stages[loop_.stage].guard) {
    llvm::BasicBlock *nobody = scope_.new_block(), *somebody = scope_.new_block();
    ir_.CreateCondBr(ir_.CreateIsNull(bits), nobody, somebody);
    ir_.SetInsertPoint(nobody);
    std::vector<Value*> zeros = ways[0].first;
    for (Value*& part : zeros) part = llvm::Constant::getNullValue(part->getType());
    arrive(zeros);
    ir_.SetInsertPoint(somebody);
  }
  arrive(slow_access(id, index, data, bits));

  ir_.SetInsertPoint(done);
  if (stores) return;
  std::array<Value*, 4>& words = loop_.loaded[id];
  for (u32 i = 0; i < ways[0].first.size(); ++i) {
    llvm::PHINode* part = ir_.CreatePHI(ways[0].first[i]->getType(), ways.size());
    for (const auto& [parts, from] : ways) part->addIncoming(parts[i], from);
    words[i] = part;
  }
  if (access.bytes != 8) return;
  const Slice halves = scope_.arithmetic.split(words[0]);
  words = {halves.low, halves.high};
}

}  // namespace lanewise::jit
