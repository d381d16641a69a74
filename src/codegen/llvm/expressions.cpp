#include "codegen/llvm/expressions.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

#include "codegen/llvm/dot.h"
#include "codegen/llvm/halves.h"
#include "codegen/llvm/lookup.h"
#include "codegen/llvm/saturate.h"
#include "loop/strides.h"
#include "loop/uses.h"
#include "support/error.h"
#include "te/linear.h"
#include "te/narrow.h"
#include "te/simplify.h"
#include "te/symbols.h"
#include "te/visit.h"

namespace sureshot::codegen {

using llvm::Value;
using te::Expr;
using te::Op;

llvm::Type* stored_type_of(Builder& builder, DType type) {
  return type_of(builder, type == DType::Bool ? DType::U8 : type);
}

llvm::BasicBlock* new_block(Builder& builder) {
  return llvm::BasicBlock::Create(builder.getContext(), "", builder.GetInsertBlock()->getParent());
}

ExpressionEmitter::ExpressionEmitter(Builder& builder, const Target& target, const loop::Function& function,
                                     std::vector<Value*> buffers, Value* status)
    : b_(builder), target_(target), function_(function), buffers_(std::move(buffers)), status_(status) {}

void ExpressionEmitter::bind_symbols(Value* symbols) {
  constexpr int kLoaded = -2;
  for (const Expr& symbol : loop::symbols_in(function_)) {
    Value* value = emit(te::expand(*symbol.atom(), [&](int index) {
      bind(kLoaded, b_.CreateLoad(b_.getInt64Ty(), b_.CreateConstGEP1_64(b_.getInt64Ty(), symbols, index)));
      return te::var(kLoaded);
    }));
    symbols_[symbol] = b_.CreateFreeze(value);
  }
}

void ExpressionEmitter::enter_vector(const loop::Vector& vector) {
  Value* count = vector.active ? b_.CreateTrunc(emit(*vector.active), b_.getInt32Ty()) : nullptr;
  lane_ = vector.variable;
  lanes_ = vector.lanes;
  active_ = count == nullptr
                ? nullptr
                : b_.CreateICmpSLT(b_.CreateTrunc(lane_numbers(1), widen(count)->getType()), widen(count));
}

Value* ExpressionEmitter::emit(const Expr& expr) {
  known_.clear();
  return value_of(expr);
}

Value* ExpressionEmitter::opaque(Value* index) { return symbols_.empty() ? index : b_.CreateFreeze(index); }

Value* ExpressionEmitter::address(int buffer, const Expr& index) {
  known_.clear();
  return pointer(buffer, index);
}

void ExpressionEmitter::store(const loop::Store& store) {
  Value* value = widen(emit(store.value));
  const Access to = access(store.buffer, store.index);
  value = b_.CreateZExtOrBitCast(value, value->getType()->getWithNewType(to.element));
  if (active_ != nullptr && function_.buffers[store.buffer].place == loop::Buffer::Place::Registers) {
    value = b_.CreateSelect(active_, value, b_.CreateAlignedLoad(value->getType(), to.first, to.alignment));
  } else if (active_ != nullptr) {
    to.stride == 1 ? b_.CreateMaskedStore(value, to.first, to.alignment, active_)
                   : b_.CreateMaskedScatter(value, lane_pointers(to), to.alignment, active_);
    return;
  }
  if (lanes_ == 1 || to.stride == 1) {
    b_.CreateAlignedStore(value, to.first, to.alignment);
    return;
  }
  for (int64_t lane = 0; lane < lanes_; ++lane) {
    b_.CreateAlignedStore(b_.CreateExtractElement(value, lane), lane_pointer(to, lane), to.alignment);
  }
}

Value* ExpressionEmitter::value_of(const Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  Value* value = compute(expr);
  known_.emplace(expr, value);
  return value;
}

Value* ExpressionEmitter::compute(const Expr& expr) {
  switch (expr.op()) {
    case Op::Const: return emit_constant(b_, expr.value());
    case Op::Var: return expr.id() == lane_ ? lane_numbers(1) : variables_.at(expr.id());
    case Op::Symbol: return symbols_.at(expr);
    case Op::Load: return emit_load(expr);
    case Op::Guard: return emit_guard(expr);
    case Op::Checked: return emit_checked(expr);
    case Op::Dot: {
      Value* total = widen(value_of(expr.arg(0)));
      Value* left = emit_factor(expr.arg(1), expr);
      return emit_dot(b_, target_, expr, total, left, emit_factor(expr.arg(2), expr));
    }
    default: break;
  }
  if (expr.op() == Op::Cast && (is_half(expr.type()) || is_half(expr.arg(0).type())))
    return emit_half_cast(b_, target_, expr, [&](const Expr& part) { return value_of(part); });
  if (expr.op() == Op::Cast && expr.arg(0).type() == DType::F32 && expr.type() != DType::Bool &&
      size_of(expr.type()) < 4)
    return emit_saturating_cast(b_, target_, expr, [&](std::span<const Expr> parts) { return alike(parts); });

  if (Value* test = expr.op() == Op::Less || expr.op() == Op::LessEqual ? emit_lane_test(expr) : nullptr)
    return test;

  // Only sums are fused. In `x * s - max(x * s)`, a product that is not rounded would miss its own maximum.
  for (const int side : {1, 0}) {
    if (expr.op() != Op::Add || !is_float(expr.type()) || expr.arg(side).op() != Op::Mul) continue;
    const std::vector<Value*> args =
        alike(std::array{expr.arg(side).arg(0), expr.arg(side).arg(1), expr.arg(1 - side)});
    return b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {args[0]->getType()}, args);
  }

  const std::vector<Value*> args = alike(expr.args());
  if (expr.op() == Op::FloorDiv || expr.op() == Op::Mod) {
    const auto range = te::bounds_of(expr.arg(0), function_.ranges);
    const auto divisor = te::bounds_of(expr.arg(1), function_.ranges);
    if (range && range->min >= 0 && divisor && divisor->min > 0) {
      // Only lanes of 32 bits can be divided by a multiplication.
      llvm::Type* type = args[0]->getType();
      const bool fits = type->isVectorTy() && std::max(range->max, divisor->max) <= INT32_MAX;
      llvm::Type* narrow = fits ? type->getWithNewBitWidth(32) : type;
      Value* a = b_.CreateTrunc(args[0], narrow);
      Value* b = b_.CreateTrunc(args[1], narrow);
      Value* result = b_.CreateZExt(expr.op() == Op::Mod ? b_.CreateURem(a, b) : b_.CreateUDiv(a, b), type);
      return divisor->min == divisor->max ? result : opaque(result);
    }
  }
  return emit_operation(b_, expr, args);
}

Value* ExpressionEmitter::emit_load(const Expr& load) {
  if (te::is_lookup(load) && function_.buffers[load.id()].elements > UINT8_MAX) {
    if (Value* found = emit_lookup(b_, target_, buffers_[load.id()], value_of(load.arg(0).arg(0))))
      return found;
  }

  const loop::Buffer& buffer = function_.buffers[load.id()];
  const bool has_whole_vectors = buffer.place == loop::Buffer::Place::Registers &&
                                 buffer.type == DType::F32 && buffer.elements % lanes_ == 0;
  if (has_whole_vectors && te::stride_along(load.arg(0), lane_).value_or(2) == 2) return emit_shuffle(load);

  const Access from = access(load.id(), load.arg(0));
  llvm::Type* vector = llvm::FixedVectorType::get(from.element, lanes_);
  Value* zeros = llvm::Constant::getNullValue(vector);
  Value* value = zeros;
  const bool in_registers = buffer.place == loop::Buffer::Place::Registers;
  Value* mask = in_registers ? nullptr : from.stride == 0 ? mask_ : both(mask_, active_);
  if (mask != nullptr && from.stride == 0) {
    value = b_.CreateAlignedLoad(from.element, if_wanted(load, from.first, mask), from.alignment);
  } else if (mask != nullptr && from.stride == 1) {
    value = b_.CreateMaskedLoad(vector, from.first, from.alignment, mask, zeros);
  } else if (loop::is_near(from.stride) && (mask != nullptr || from.stride != 2)) {
    value = emit_near(from, mask);
  } else if (mask != nullptr) {
    value = b_.CreateMaskedGather(vector, lane_pointers(from), from.alignment, mask, zeros);
  } else if (from.stride == 1 && in_registers) {
    value = emit_registers(from, size_of(load.type()));
  } else if (from.stride == 0 || from.stride == 1) {
    value = b_.CreateAlignedLoad(from.stride == 0 ? from.element : vector, from.first, from.alignment);
  } else if (from.stride == 2) {
    value = emit_every_other(from);
  } else {
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      value = b_.CreateInsertElement(
          value, b_.CreateAlignedLoad(from.element, lane_pointer(from, lane), from.alignment), lane);
    }
  }
  return load.type() == DType::Bool ? b_.CreateIsNotNull(value) : value;
}

/// The address of a load that all lanes share. If none wants it, and it may be out of range, that of the
/// kernel's first argument, which is always there to read.
Value* ExpressionEmitter::if_wanted(const Expr& load, Value* address, Value* mask) {
  const loop::Buffer& buffer = function_.buffers[load.id()];
  const std::optional<Interval> range = te::bounds_of(load.arg(0), function_.ranges);
  if (buffer.constant && range && range->min >= 0 && range->max < buffer.elements) return address;
  return b_.CreateSelect(b_.CreateOrReduce(mask), address, b_.GetInsertBlock()->getParent()->getArg(0));
}

/// Each is read as it was written, so that it stays a value of its own.
Value* ExpressionEmitter::emit_registers(const Access& from, int64_t element_bytes) {
  const int64_t own_lanes = target_.vector_bytes / element_bytes;
  std::vector<Value*> registers;
  for (int64_t lane = 0; lane < lanes_; lane += own_lanes) {
    llvm::Type* vector = llvm::FixedVectorType::get(from.element, std::min(own_lanes, lanes_ - lane));
    registers.push_back(
        b_.CreateAlignedLoad(vector, lane == 0 ? from.first : lane_pointer(from, lane), from.alignment));
  }
  return registers.size() == 1 ? registers.front() : llvm::concatenateVectors(b_, registers);
}

/// Lanes of some registers, in any order.
Value* ExpressionEmitter::emit_shuffle(const Expr& load) {
  std::vector<int> picks;
  for (int64_t lane = 0; lane < lanes_; ++lane) {
    const Expr slot = te::simplify(te::substitute(load.arg(0), {{lane_, lane}}), {});
    picks.push_back(static_cast<int>(slot.as_integer().value()));
  }
  std::vector<int64_t> starts;  // of the registers that have any
  for (const int pick : picks) starts.push_back(pick - pick % lanes_);
  std::ranges::sort(starts);
  starts.erase(std::ranges::unique(starts).begin(), starts.end());
  llvm::Type* vector = llvm::FixedVectorType::get(b_.getFloatTy(), lanes_);
  std::vector<Value*> registers;
  for (const int64_t slot : starts)
    registers.push_back(b_.CreateAlignedLoad(vector, pointer(load.id(), slot), llvm::Align(sizeof(float))));
  for (int& pick : picks)
    pick = static_cast<int>((std::ranges::find(starts, pick - pick % lanes_) - starts.begin()) * lanes_ +
                            pick % lanes_);
  return b_.CreateShuffleVector(
      registers.size() == 1 ? registers.front() : llvm::concatenateVectors(b_, registers), picks);
}

/// From two vectors, which overlap by one element so that they end with the last lane's.
Value* ExpressionEmitter::emit_every_other(const Access& from) {
  llvm::Type* vector = llvm::FixedVectorType::get(from.element, lanes_);
  Value* low = b_.CreateAlignedLoad(vector, from.first, from.alignment);
  Value* high = b_.CreateAlignedLoad(vector, b_.CreateConstGEP1_64(from.element, from.first, lanes_ - 1),
                                     from.alignment);
  std::vector<int> picks;
  for (int position = 0; position < 2 * lanes_; position += 2)
    picks.push_back(position + (position < lanes_ ? 0 : 1));
  return b_.CreateShuffleVector(low, high, picks);
}

/// From all that lies between the first lane's element and the last's.
Value* ExpressionEmitter::emit_near(const Access& from, Value* mask) {
  const int64_t stride = from.stride.value();
  const int64_t lowest = std::min<int64_t>(stride * (lanes_ - 1), 0);
  const int64_t span = std::abs(stride) * (lanes_ - 1) + 1;
  std::vector<int> picks;
  std::vector<int> lane_of(mask == nullptr ? span : std::abs(stride) * lanes_,
                           static_cast<int>(lanes_));  // or none
  for (int lane = 0; lane < lanes_; ++lane) lane_of[picks.emplace_back(lane * stride - lowest)] = lane;

  llvm::Type* all = llvm::FixedVectorType::get(from.element, lane_of.size());
  Value* first = b_.CreateConstGEP1_64(from.element, from.first, lowest);
  if (mask == nullptr) return b_.CreateShuffleVector(b_.CreateAlignedLoad(all, first, from.alignment), picks);
  Value* wanted = b_.CreateShuffleVector(mask, llvm::Constant::getNullValue(mask->getType()), lane_of);
  return b_.CreateShuffleVector(
      b_.CreateMaskedLoad(all, first, from.alignment, wanted, llvm::Constant::getNullValue(all)), picks);
}

/// `first + stride * lane < 0` takes one comparison of 32-bit lanes. Null for any other condition.
Value* ExpressionEmitter::emit_lane_test(const Expr& test) {
  constexpr int64_t kFar = 1 << 30;
  if (lanes_ == 1 || test.arg(0).type() != DType::I64) return nullptr;
  const Expr gap = test.arg(0) - test.arg(1) - (test.op() == Op::LessEqual ? 1 : 0);
  const int64_t stride = te::stride_along(gap, lane_).value_or(0);
  if (stride == 0 || std::abs(stride) > kFar / lanes_ || !te::bounds_of(gap, function_.ranges))
    return nullptr;
  const Expr limit = te::linearize(te::var(lane_) * stride - gap).to_expr();
  Value* scalar = value_of(te::simplify(clamp(limit, -kFar, kFar), function_.ranges));
  llvm::Type* narrow = llvm::FixedVectorType::get(b_.getInt32Ty(), lanes_);
  return b_.CreateICmpSLT(b_.CreateTrunc(value_of(te::var(lane_) * stride), narrow),
                          widen(b_.CreateTrunc(scalar, scalar->getType()->getWithNewBitWidth(32))));
}

/// A dot's factor, in a vector that has an element for each step of each lane.
Value* ExpressionEmitter::emit_factor(const Expr& factor, const Expr& dot) {
  std::unordered_map<Expr, Value*> grouped;
  for (const Expr& load : te::find_all(factor, Op::Load)) grouped[load] = emit_groups(load, dot);
  std::vector<llvm::Constant*> lanes;
  std::vector<llvm::Constant*> steps;
  for (int64_t i = 0; i < lanes_ * dot.id(); ++i) {
    lanes.push_back(b_.getInt64(i / dot.id()));
    steps.push_back(b_.getInt64(i % dot.id()));
  }
  grouped[te::var(lane_)] = llvm::ConstantVector::get(lanes);
  grouped[dot.arg(3)] = llvm::ConstantVector::get(steps);

  auto known = std::exchange(known_, std::move(grouped));
  const int64_t own_lanes = std::exchange(lanes_, lanes_ * dot.id());
  Value* value = widen(value_of(factor));
  lanes_ = own_lanes;
  known_ = std::move(known);
  return value;
}

/// Likewise, a load in such a factor. Its elements lie together, and lanes or steps may share them. Lanes may
/// also go in pairs, where each takes half of a group.
Value* ExpressionEmitter::emit_groups(const Expr& load, const Expr& dot) {
  te::Linear index = te::linearize(load.arg(0));
  const auto take_stride = [&](const Expr& atom) {
    const int64_t stride = index.coefficient_of(atom);
    index.add(atom, -stride);
    return stride;
  };
  const Expr lane = te::var(lane_);
  const int64_t by_lane = take_stride(lane);
  const int64_t by_pair = take_stride(floor_div(lane, 2));
  const int64_t by_half = take_stride(mod(lane, 2));
  const int64_t by_step = take_stride(dot.arg(3));
  const Expr start = index.to_expr();
  CHECK(!te::depends_on(start, lane_) && !te::depends_on(start, dot.arg(3).id())) << to_string(load);

  std::vector<int> picks;
  for (int64_t i = 0; i < lanes_; ++i) {
    for (int64_t step = 0; step < dot.id(); ++step)
      picks.push_back(static_cast<int>(i * by_lane + i / 2 * by_pair + i % 2 * by_half + step * by_step));
  }
  const int64_t span = std::ranges::max(picks) + 1;
  Value* first = pointer(load.id(), start);
  llvm::Type* element = stored_type_of(b_, load.type());
  const llvm::Align alignment(size_of(load.type()));
  // As one word, a broadcast is no more than a load.
  if (by_lane == 0 && by_pair == 0 && by_step == 1 && (by_half == 0 || by_half == dot.id())) {
    Value* word = b_.CreateAlignedLoad(b_.getIntNTy(8 * size_of(load.type()) * span), first, alignment);
    const int64_t words = std::ssize(picks) / span;
    return b_.CreateBitCast(words == 1 ? word : b_.CreateVectorSplat(words, word),
                            llvm::FixedVectorType::get(element, picks.size()));
  }
  return b_.CreateShuffleVector(
      b_.CreateAlignedLoad(llvm::FixedVectorType::get(element, span), first, alignment), picks);
}

/// What an arm computes is not known outside it.
Value* ExpressionEmitter::emit_arm(const Expr& arm, Value* mask) {
  auto known = known_;
  Value* outer = std::exchange(mask_, mask);
  Value* value = widen(value_of(arm));
  mask_ = outer;
  known_ = std::move(known);
  return value;
}

/// Likewise, but a long computation is skipped if no lane wants it.
Value* ExpressionEmitter::emit_if_wanted(const Expr& arm, Value* mask) {
  constexpr int kLong = 40;
  int operations = 0;
  te::visit(arm,
            [&](const Expr& node) { operations += is_float(node.type()) && !known_.contains(node) ? 1 : 0; });
  if (operations < kLong) return emit_arm(arm, mask);

  llvm::BasicBlock* before = b_.GetInsertBlock();
  llvm::BasicBlock* wanted = new_block(b_);
  llvm::BasicBlock* after = new_block(b_);
  b_.CreateCondBr(b_.CreateOrReduce(mask), wanted, after);
  b_.SetInsertPoint(wanted);
  Value* value = emit_arm(arm, mask);
  wanted = b_.GetInsertBlock();
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
  llvm::PHINode* result = b_.CreatePHI(value->getType(), 2);
  result->addIncoming(llvm::Constant::getNullValue(value->getType()), before);
  result->addIncoming(value, wanted);
  return result;
}

Value* ExpressionEmitter::emit_guard(const Expr& guard) {
  Value* condition = value_of(guard.arg(0));
  if (condition->getType()->isVectorTy()) {
    const auto within = [&](Value* lanes) { return both(both(mask_, active_), lanes); };
    Value* then = emit_arm(guard.arg(1), within(condition));
    return b_.CreateSelect(condition, then, emit_if_wanted(guard.arg(2), within(b_.CreateNot(condition))));
  }

  const std::array blocks{new_block(b_), new_block(b_), new_block(b_)};
  b_.CreateCondBr(condition, blocks[0], blocks[1]);
  std::vector<std::pair<Value*, llvm::BasicBlock*>> arms;
  for (const int arm : {0, 1}) {
    b_.SetInsertPoint(blocks.at(arm));
    Value* value = emit_arm(guard.arg(1 + arm), mask_);
    arms.emplace_back(value, b_.GetInsertBlock());
    b_.CreateBr(blocks[2]);
  }
  b_.SetInsertPoint(blocks[2]);
  llvm::PHINode* result = b_.CreatePHI(arms[0].first->getType(), 2);
  for (const auto& [value, block] : arms) result->addIncoming(value, block);
  return result;
}

Value* ExpressionEmitter::emit_checked(const Expr& checked) {
  const std::vector<Value*> args = alike(checked.args());
  Value* outside = b_.CreateICmpUGE(args[0], args[1]);
  Value* mask = both(mask_, active_);
  Value* failed = mask == nullptr ? outside : b_.CreateAnd(mask, widen(outside));

  llvm::BasicBlock* report = new_block(b_);
  llvm::BasicBlock* after = new_block(b_);
  b_.CreateCondBr(failed->getType()->isVectorTy() ? b_.CreateOrReduce(failed) : failed, report, after);
  b_.SetInsertPoint(report);
  // The word's other bits may be counting arrivals.
  b_.CreateAtomicRMW(llvm::AtomicRMWInst::Or, status_, b_.getInt32(1), {}, llvm::AtomicOrdering::Monotonic);
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
  return b_.CreateSelect(outside, llvm::Constant::getNullValue(args[0]->getType()), args[0]);
}

/// The constant part goes last, so that neighbouring accesses share the rest.
Value* ExpressionEmitter::pointer(int buffer, const Expr& index) {
  te::Linear sum = te::linearize(index);
  const int64_t displacement = std::exchange(sum.constant, 0);
  llvm::Type* element = stored_type_of(b_, function_.buffers[buffer].type);
  return b_.CreateConstGEP1_64(element, b_.CreateGEP(element, buffers_[buffer], value_of(sum.to_expr())),
                               displacement);
}

ExpressionEmitter::Access ExpressionEmitter::access(int buffer, const Expr& index) {
  const DType type = function_.buffers[buffer].type;
  std::optional<int64_t> stride = lanes_ == 1 ? 0 : te::stride_along(index, lane_);
  Value* first = pointer(buffer, stride ? index - te::var(lane_) * *stride : index);
  // What an arm computes is a vector even if it does not depend on the lane.
  if (first->getType()->isVectorTy()) {
    first = pointer(buffer, index);
    stride.reset();
  } else if (!stride) {
    stride = 0;
  }
  return {first, stride, stored_type_of(b_, type), llvm::Align(size_of(type))};
}

Value* ExpressionEmitter::lane_pointer(const Access& access, int64_t lane) {
  return access.stride ? b_.CreateConstGEP1_64(access.element, access.first, lane * *access.stride)
                       : b_.CreateExtractElement(access.first, lane);
}

Value* ExpressionEmitter::lane_pointers(const Access& access) {
  return access.stride ? b_.CreateGEP(access.element, access.first, lane_numbers(*access.stride))
                       : access.first;
}

Value* ExpressionEmitter::both(Value* mask, Value* other) {
  return mask == nullptr ? other : other == nullptr ? mask : b_.CreateAnd(mask, other);
}

Value* ExpressionEmitter::lane_numbers(int64_t stride) {
  std::vector<llvm::Constant*> numbers;
  for (int64_t lane = 0; lane < lanes_; ++lane) numbers.push_back(b_.getInt64(lane * stride));
  return llvm::ConstantVector::get(numbers);
}

Value* ExpressionEmitter::widen(Value* value) {
  return lanes_ == 1 || value->getType()->isVectorTy() ? value : b_.CreateVectorSplat(lanes_, value);
}

/// The values, all as vectors if any is one.
std::vector<Value*> ExpressionEmitter::alike(std::span<const Expr> exprs) {
  std::vector<Value*> values;
  for (const Expr& expr : exprs) values.push_back(value_of(expr));
  if (std::ranges::any_of(values, [](Value* value) { return value->getType()->isVectorTy(); })) {
    for (Value*& value : values) value = widen(value);
  }
  return values;
}

}  // namespace sureshot::codegen
