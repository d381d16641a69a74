#include "codegen/llvm/lookup.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <bit>

#include "target/extensions.h"

namespace sureshot::codegen {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr int kRow = 16;  // the bytes that a shuffle chooses among, and the rows of a table

int lanes_of(Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

/// A row of the table, repeated to fill so many lanes.
Value* load_row(Builder& b, Value* table, int row, int lanes) {
  Value* bytes = b.CreateAlignedLoad(llvm::FixedVectorType::get(b.getInt8Ty(), kRow),
                                     b.CreateConstGEP1_32(b.getInt8Ty(), table, row * kRow), llvm::Align(1));
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = lane % kRow;
  return b.CreateShuffleVector(bytes, picks);
}

/// pshufb takes an index's low four bits, and gives 0 if its highest is set. Each half of the table is the
/// union of its rows, each shuffled by indices in which that bit is set unless they fall in the row.
Value* look_up_on_x86(Builder& b, Value* table, Value* indices) {
  constexpr std::array kShuffles{Intrinsic::x86_ssse3_pshuf_b_128, Intrinsic::x86_avx2_pshuf_b,
                                 Intrinsic::x86_avx512_pshuf_b_512};
  const int lanes = lanes_of(indices);
  const auto bytes = [&](int value) { return llvm::ConstantInt::get(indices->getType(), value); };
  std::array<Value*, 2> halves{bytes(0), bytes(0)};
  Value* within = b.CreateAnd(indices, INT8_MAX);
  for (int row = 0; row < kRow / 2; ++row) {
    Value* picks = b.CreateBinaryIntrinsic(Intrinsic::uadd_sat, within, bytes(INT8_MAX + 1 - kRow));
    for (const int half : {0, 1}) {
      Value* found = b.CreateIntrinsic(kShuffles.at(std::countr_zero<unsigned>(lanes / kRow)), {},
                                       {load_row(b, table, half * kRow / 2 + row, lanes), picks});
      halves.at(half) = b.CreateOr(halves.at(half), found);
    }
    within = b.CreateSub(within, bytes(kRow));
  }
  return b.CreateSelect(b.CreateIsNeg(indices), halves[1], halves[0]);
}

/// tbx takes four rows, and leaves a lane as it was if its index lies beyond them.
Value* look_up_on_arm(Builder& b, Value* table, Value* indices) {
  Value* found = llvm::Constant::getNullValue(indices->getType());
  for (int first = 0; first < kRow; first += 4) {
    std::vector<Value*> args{found};
    for (int row = first; row < first + 4; ++row) args.push_back(load_row(b, table, row, kRow));
    args.push_back(b.CreateSub(indices, llvm::ConstantInt::get(indices->getType(), first * kRow)));
    found = b.CreateIntrinsic(Intrinsic::aarch64_neon_tbx4, {indices->getType()}, args);
  }
  return found;
}

}  // namespace

Value* emit_lookup(Builder& builder, const Target& target, Value* table, Value* indices) {
  if (!indices->getType()->isVectorTy()) return nullptr;
  const bool on_arm = has_feature(target, "neon");
  const int widest = has_feature(target, "avx512bw") ? 64 : has_feature(target, "avx2") ? 32 : 16;
  const int lanes = lanes_of(indices);
  const int filled = std::max<int>(std::bit_ceil<unsigned>(lanes), kRow);
  if (!(on_arm || has_feature(target, "ssse3")) || filled > widest) return nullptr;

  Value* all = builder.CreateShuffleVector(indices, llvm::createSequentialMask(0, lanes, filled - lanes));
  Value* found = (on_arm ? look_up_on_arm : look_up_on_x86)(builder, table, builder.CreateFreeze(all));
  return builder.CreateShuffleVector(found, llvm::createSequentialMask(0, lanes, 0));
}

}  // namespace sureshot::codegen
